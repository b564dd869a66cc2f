import contextlib
import sys

import pytest

from relusieve import _kernels
from relusieve.training import devices
from relusieve.training.cuda import card
from relusieve.training.job import Pace
from tests.support.shim import H100, T4, FakeCupy

INSTRUCTION_SETS = [f"cpu:{each.name}" for each in _kernels.instruction_sets()]
SHIMS = {"shim": T4, "tensor-shim": H100}


@pytest.fixture
def install_cupy(monkeypatch):
    """Replaces the `cupy` module for one test."""

    def forget():
        devices._cupy_failure.cache_clear()
        devices._tried_gpu.cache_clear()
        devices._warn_once.cache_clear()

    def install(module):
        monkeypatch.setitem(sys.modules, "cupy", module)
        forget()
        return module

    yield install
    forget()


@pytest.fixture
def shim(install_cupy, monkeypatch):
    """Makes `device="cuda"` run the CUDA sources on the host, as a card with the given limits."""
    monkeypatch.setattr(card, "check_agreement", lambda *both: None)  # test_devices.py runs it

    def install(*limits, **named):
        cupy = install_cupy(FakeCupy(*limits, **named))
        devices.find_gpu()
        cupy.launches.clear()
        return cupy

    return install


@pytest.fixture
def cut_calls(monkeypatch):
    """Makes each kernel call pass so many slices, on either device."""

    def cut(slices):
        monkeypatch.setattr(Pace, "call", lambda self: contextlib.nullcontext(slices))
        monkeypatch.setattr(card, "_slices_in", lambda *work: slices)

    return cut


def _device(request):
    if request.param in SHIMS:
        request.getfixturevalue("shim")(SHIMS[request.param])
        return "cuda"
    # A card that fails its trial run must fail the tests, so only a missing one skips them.
    if request.param == "cuda" and (failure := devices._cupy_failure(0)):
        pytest.skip(failure)
    return request.param


@pytest.fixture(params=[*INSTRUCTION_SETS, *SHIMS, "cuda"])
def device(request):
    """Every back end."""
    return _device(request)


@pytest.fixture(params=[*INSTRUCTION_SETS, "cuda"])
def real_device(request):
    """Every back end but the shim, for work that is too long for it."""
    return _device(request)

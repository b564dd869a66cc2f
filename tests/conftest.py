import sys

import pytest

from relusieve import _kernels
from relusieve.training import devices
from tests.support.shim import T4, FakeCupy

INSTRUCTION_SETS = [f"cpu:{each.name}" for each in _kernels.instruction_sets()]


@pytest.fixture
def install_cupy(monkeypatch):
    """Replaces the `cupy` module for one test."""

    def forget():
        devices._cupy_failure.cache_clear()
        devices._tried_gpu.cache_clear()

    def install(module):
        monkeypatch.setitem(sys.modules, "cupy", module)
        forget()
        return module

    yield install
    forget()


@pytest.fixture
def shim(install_cupy, monkeypatch):
    """Makes `device="cuda"` run the CUDA sources on the host, as a card with the given limits."""
    monkeypatch.setattr(devices, "check_agreement", lambda *both: None)  # test_devices.py runs it
    return lambda *limits, **named: install_cupy(FakeCupy(*limits, **named))


def _device(request):
    if request.param == "shim":
        request.getfixturevalue("shim")(T4)
        return "cuda"
    # A card that fails its trial run must fail the tests, so only a missing one skips them.
    if request.param == "cuda" and (failure := devices._cupy_failure(0)):
        pytest.skip(failure)
    return request.param


@pytest.fixture(params=[*INSTRUCTION_SETS, "shim", "cuda"])
def device(request):
    """Every back end."""
    return _device(request)


@pytest.fixture(params=[*INSTRUCTION_SETS, "cuda"])
def real_device(request):
    """Every back end but the shim, for work that is too long for it."""
    return _device(request)

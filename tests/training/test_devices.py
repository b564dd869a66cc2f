"""`device="auto"` takes a working GPU and nothing else. `device="cuda"` never falls back."""

import platform
import sys
from pathlib import Path

import pytest

import relusieve as rs
from relusieve import _kernels
from relusieve.training import describe_devices
from tests.support import cases
from tests.support.shim import CardArray, FakeCupy

PROBLEM = rs.Sieve((3,)), [0, 1], [0, 1], rs.Nadam(epochs=1)


def failing(message):
    def fail(*arguments, **named):
        raise OSError(message)

    return fail


def without_a_driver():
    cupy = FakeCupy()
    cupy.cuda.Device = failing("cudaErrorInsufficientDriver")
    return cupy


def without_nvrtc():
    cupy = FakeCupy()
    cupy.RawKernel = failing("libnvrtc.so is missing")
    return cupy


def with_wrong_answers(wherever=""):
    """In programs whose source holds `wherever`, a launch spoils the state that it leaves."""
    cupy = FakeCupy()
    compile_kernel = cupy.RawKernel

    def spoilt(source, name, options):
        kernel = compile_kernel(source, name, options)
        kernel.max_dynamic_shared_size_bytes = cupy.shared_limit

        def launch(grid, block, arguments, shared_mem):
            kernel(grid, block, arguments, shared_mem)
            states = arguments[1].values
            if wherever in source and name == "train_networks":
                states[-400:] *= 4  # second moments, which only a resumed launch reads

        return launch

    cupy.RawKernel = spoilt
    return cupy


def test_auto_takes_a_working_gpu(install_cupy):
    cupy = install_cupy(FakeCupy())
    nets = rs.train(*PROBLEM)
    nets.predict([0.5])
    assert nets.device == "cuda"
    assert cupy.launches[-1][0] == "evaluate_networks"
    assert describe_devices()["GPU"].startswith("Host shim, 2 multiprocessors, 227 KiB")


def test_the_cpu_never_touches_cupy(install_cupy):
    cupy = install_cupy(FakeCupy())
    rs.train(*PROBLEM, device="cpu").predict([0.5])
    assert cupy.launches == []


@pytest.mark.parametrize(
    ("cupy", "reason", "is_present"),
    [
        (lambda: None, "CuPy is not installed", False),
        (without_a_driver, "cudaErrorInsufficientDriver", False),
        (without_nvrtc, "libnvrtc.so is missing", True),
        (with_wrong_answers, "differ from the CPU's", True),
    ],
)
def test_without_a_working_gpu(cupy, reason, is_present, install_cupy, recwarn):
    install_cupy(cupy())
    rs.train(*PROBLEM)
    nets = rs.train(*PROBLEM)
    assert nets.device.startswith("cpu")
    assert [reason in str(each.message) for each in recwarn] == [True] * is_present
    assert reason in describe_devices()["GPU"]
    with pytest.raises(RuntimeError, match=reason):
        rs.train(*PROBLEM, device="cuda")
    with pytest.raises(RuntimeError, match=reason):
        nets.predict([0.5], device="cuda")


def test_each_program_is_tried_when_it_is_first_used(install_cupy):
    cupy = install_cupy(with_wrong_answers(wherever="ACTIVATION 3"))
    tanh = rs.Sieve((30, 30), "tanh"), *PROBLEM[1:]
    assert rs.train(*PROBLEM).device == "cuda"
    cupy.launches.clear()
    rs.train(*PROBLEM)
    assert len(cupy.launches) == 1
    with pytest.raises(RuntimeError, match="differ from the CPU's"):
        rs.train(*tanh, device="cuda")
    with pytest.warns(RuntimeWarning, match="using the CPU.*differ from the CPU's"):
        nets = rs.train(*tanh)
    assert nets.device.startswith("cpu")
    cases.assert_identical(nets, rs.train(*tanh, device="cpu"))
    cases.assert_identical(nets, rs.train(*tanh))  # with no second warning


def test_wrong_predictions_are_caught_too(install_cupy, monkeypatch):
    def spoilt(array, out):
        get(array, out)
        if out.ndim == 4:  # gradients
            out *= 1.01

    install_cupy(FakeCupy())
    get = CardArray.get
    monkeypatch.setattr(CardArray, "get", spoilt)
    nets = rs.train(*PROBLEM)
    nets.predict([0.5], "cuda")
    with pytest.raises(RuntimeError, match="differ from the CPU's"):
        nets.gradient([0.5], "cuda")


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("scale", [1e-12, 1e6, 1e30])
@pytest.mark.filterwarnings("ignore::relusieve.DivergenceWarning")
def test_a_users_wild_data_fail_no_trial(activation, scale, install_cupy):
    install_cupy(FakeCupy())
    x, y = cases.sample(40, 9)
    nets = rs.train(rs.Sieve((20, 20), activation), scale * x, scale * y, rs.Nadam(epochs=1))
    assert nets.device == "cuda"


@pytest.mark.parametrize(
    "error", [MemoryError("allocating"), OSError("cudaErrorMemoryAllocation: out of memory")]
)
def test_a_passing_shortage_of_memory_is_not_remembered(error, install_cupy, monkeypatch):
    def refuse(*arguments):
        raise error

    cupy = install_cupy(FakeCupy())
    with monkeypatch.context() as short:
        short.setattr(cupy, "empty", refuse)
        with pytest.warns(RuntimeWarning, match="short of memory"):
            assert rs.train(*PROBLEM).device.startswith("cpu")
    assert rs.train(*PROBLEM).device == "cuda"

    other = rs.Sieve((5, 5)), *PROBLEM[1:]
    with monkeypatch.context() as short:
        short.setattr(cupy, "empty", refuse)
        with pytest.raises(type(error)):
            rs.train(*other)
    assert rs.train(*other).device == "cuda"


@pytest.mark.skipif(platform.machine() != "x86_64" or sys.platform != "linux", reason="reads /proc")
def test_the_instruction_sets_are_those_that_linux_reports():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"v4": "avx512f avx512dq avx512bw avx512vl", "v3": "avx2 fma", "v2": "sse4_2"}
    wanted = [f"x86-64-{level}" for level, names in needs.items() if set(names.split()) <= flags]
    assert [each.name for each in _kernels.instruction_sets()] == wanted

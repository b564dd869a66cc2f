"""`device="auto"` takes a working GPU and nothing else. `device="cuda"` never falls back."""

import pytest

import relusieve as rs
from relusieve.training import describe_devices
from tests.support.shim import FakeCupy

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


def with_wrong_answers():
    cupy = FakeCupy()
    upload = cupy.asarray
    cupy.asarray = lambda array: upload(1.01 * array if array.dtype == "float32" else array)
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
    ("cupy", "reason"),
    [
        (lambda: None, "CuPy is not installed"),
        (without_a_driver, "cudaErrorInsufficientDriver"),
        (without_nvrtc, "libnvrtc.so is missing"),
        (with_wrong_answers, "differ from the CPU's"),
    ],
)
def test_without_a_working_gpu(cupy, reason, install_cupy):
    install_cupy(cupy())
    nets = rs.train(*PROBLEM)
    assert nets.device.startswith("cpu")
    assert reason in describe_devices()["GPU"]
    with pytest.raises(RuntimeError, match=reason):
        rs.train(*PROBLEM, device="cuda")
    with pytest.raises(RuntimeError, match=reason):
        nets.predict([0.5], device="cuda")

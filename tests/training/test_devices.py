"""`device="auto"` takes a working GPU and nothing else. `device="cuda"` never falls back."""

import platform
import sys
from pathlib import Path

import pytest

import relusieve as rs
from relusieve import _kernels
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


@pytest.mark.skipif(platform.machine() != "x86_64" or sys.platform != "linux", reason="reads /proc")
def test_the_instruction_sets_are_those_that_linux_reports():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"v4": "avx512f avx512dq avx512bw avx512vl", "v3": "avx2 fma", "v2": "sse4_2"}
    wanted = [f"x86-64-{level}" for level, names in needs.items() if set(names.split()) <= flags]
    assert [each.name for each in _kernels.instruction_sets()] == wanted

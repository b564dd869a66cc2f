"""Choosing a device. The choice looks at the machine alone, so results never depend on R."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from relusieve import _kernels, checks
from relusieve.sieve import Sieve, UnitL1
from relusieve.training import memory, threads
from relusieve.training.cpu import Cpu
from relusieve.training.cuda import CardFailureError, Cuda, brief
from relusieve.training.job import Device, Job, evaluation_job
from relusieve.training.nadam import Nadam
from relusieve.training.request import training_job

_INSTRUCTION_SETS = {f"cpu:{each.name}": each for each in _kernels.instruction_sets()}
_NAMES = ["auto", "cpu", "cuda", *_INSTRUCTION_SETS]


def choose_device(device: str, n_jobs: int | None) -> Device:
    cpu = _cpu(checks.choice("device", device, _NAMES), threads.check_jobs(n_jobs))
    if device not in ("auto", "cuda"):
        return cpu
    gpu = find_gpu()
    if isinstance(gpu, Cuda):
        return gpu if device == "cuda" else _GpuOrCpu(gpu, cpu)
    if device == "cuda":
        raise RuntimeError(f"device='cuda' needs a working GPU, but {gpu}")
    if not _cupy_failure(os.getpid()):
        _warn_once(gpu)
    return cpu


@cache
def _cpu(device: str, n_jobs: int) -> Cpu:
    return Cpu(_INSTRUCTION_SETS.get(device) or _widest(), n_jobs)


@dataclass(frozen=True)
class _GpuOrCpu:
    """The card, until one of its programs fails its trial run."""

    gpu: Cuda
    cpu: Cpu

    @property
    def name(self) -> str:
        return (self.cpu if self.gpu.failures else self.gpu).name

    @property
    def capacity(self) -> int:
        return (self.cpu if self.gpu.failures else self.gpu).capacity

    def run(self, jobs: Sequence[Job], tick: Callable[[], object]) -> None:
        if not self.gpu.failures:
            try:
                return self.gpu.run(jobs, tick)
            except CardFailureError:
                pass
        _warn_once(self.gpu.failures[0])
        return self.cpu.run(jobs, tick)


@cache
def _warn_once(reason: str) -> None:
    warnings.warn(f"device='auto' is using the CPU, because {reason}", RuntimeWarning, stacklevel=4)


def device_name(device: str) -> str:
    """The back end that `device` means on this machine."""
    return choose_device(device, 1).name


def device_capacity(device: str) -> int:
    """How many networks one thread must train at once to keep it busy."""
    return choose_device(device, 1).capacity


def device_adoption(device: str) -> Callable[[], object]:
    """What a new thread must call for `device` to mean the same there: each has a current card."""
    gpu = find_gpu() if device_name(device) == "cuda" else None
    return gpu.card.use if isinstance(gpu, Cuda) else lambda: None


def nearest_device(name: str) -> str:
    """The device to evaluate on, for networks that were trained on `name`, perhaps elsewhere."""
    return name if name in _INSTRUCTION_SETS else "auto" if name == "cuda" else "cpu"


def describe_devices() -> dict[str, str]:
    """What `device="auto"` and `n_jobs=-1` find on this machine."""
    gpu = find_gpu()
    return {
        "instruction set": _widest().name,
        "threads": str(threads.count_workers(-1)),
        "GPU": gpu.describe() if isinstance(gpu, Cuda) else f"none, because {gpu}",
    }


def find_gpu() -> Cuda | str:
    """CuPy's current device if it works, or else the reason."""
    # CUDA does not survive a fork, so each process asks for itself.
    failure = _cupy_failure(os.getpid())
    if failure:
        return failure
    import cupy

    try:
        return _tried_gpu(os.getpid(), cupy.cuda.Device().id)
    except Exception:  # which `_tried_gpu` does not remember, so the next call tries again
        return "the card is short of memory"


@cache
def _cupy_failure(process: int) -> str | None:
    try:
        import cupy

        cupy.cuda.Device()
    except Exception as error:  # a broken installation or driver can raise anything
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return "CuPy is not installed (relusieve's extras cuda12 and cuda13 bring it)"
        return f"CuPy finds no usable card ({brief(error)})"
    return None


@cache
def _tried_gpu(process: int, card: int) -> Cuda | str:
    import cupy

    sieve, x = Sieve((40, 24), bound=UnitL1(1.0)), [0.0, 1.0]  # for several warps
    job = training_job(sieve, x, x, Nadam(epochs=1), "squared", "normal", 0, workers=1)
    try:
        gpu = Cuda(cupy, reference=Cpu(_widest(), 1))
        gpu.run([job], lambda: None)
        reads = {"x": job.reads["x"], "parameters": job.writes["parameters"]}
        gpu.run([evaluation_job(sieve, reads, False)], lambda: None)
    except CardFailureError as error:
        return str(error)
    except Exception as error:
        if memory.is_shortage(error):
            raise
        return f"the card cannot be used ({brief(error)})"
    return gpu


def _widest() -> _kernels.InstructionSet:
    if not _INSTRUCTION_SETS:
        raise RuntimeError("this processor lacks SSE4.2, which relusieve's kernels need")
    return next(iter(_INSTRUCTION_SETS.values()))

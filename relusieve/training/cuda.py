"""The GPU: one thread block per network, through CuPy and NVRTC."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from relusieve import _kernels
from relusieve.training import memory, threads
from relusieve.training.job import Job, Pace

SOURCES = Path(_kernels.__file__).with_name("csrc")

_WAVE_PER_MULTIPROCESSOR = 64  # networks: enough to fill the card several times over
_SPARE_FLOATS = 2**26  # for more copies of one network, which share out its rows
_LAUNCH_COST = 200_000_000  # per multiprocessor: some milliseconds


@cache
def program(residence: int, tile_rows: int) -> tuple[str, tuple[str, ...]]:
    """The source and the NVRTC options of one plan's kernels."""
    # CuPy's cache on disk is keyed on these two, and does not look inside the headers.
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SOURCES.glob("*/*"))))
    source = (
        f"// {digest.hexdigest()}\n#define ON_CHIP {residence}\n#define TILE_ROWS {tile_rows}\n"
        '#include "kernels.cu"\n'
    )
    # CuPy adds -ftz=true and --device-as-default-execution-space. NVRTC 12 refuses a repeat.
    arithmetic = ("--prec-sqrt=false", "--prec-div=false")  # each within 2 ulps
    return source, ("--std=c++17", *arithmetic, f"-I{SOURCES}", f"-I{SOURCES / 'cuda'}")


@dataclass(frozen=True)
class _Wave:
    """Some of a job's networks, with their arrays on the card."""

    networks: slice
    size: int
    arrays: dict[str, Any]
    argument: Any


class Cuda:
    """CuPy's current device."""

    name = "cuda"

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy
        self.card = cupy.cuda.Device()
        self._shared_limit: int = self.card.attributes["MaxSharedMemoryPerBlockOptin"]
        self._multiprocessors: int = self.card.attributes["MultiProcessorCount"]
        self.capacity = 2 * self._multiprocessors
        self._turn = Lock()  # another thread's launches would upset the pace, and the memory's sums
        self._compiled: dict[tuple[str, int, int], Any] = {}

    def describe(self) -> str:
        name = self._cupy.cuda.runtime.getDeviceProperties(self.card.id)["name"].decode()
        return (
            f"{name}, {self._multiprocessors} multiprocessors, "
            f"{self._shared_limit // 1024} KiB of shared memory a block"
        )

    def train(self, job: Job, tick: Callable[[], object]) -> None:
        with self._turn:
            self._train(job, tick)

    def _train(self, job: Job, tick: Callable[[], object]) -> None:
        plan = _kernels.plan_cuda(job.shape, self._shared_limit)
        progress = job.writes["progress"]
        for wave in self._waves(job, plan, _kernels.Training):
            states = self._states(plan, wave.size)
            pace = Pace(_LAUNCH_COST // (job.cost(plan.blueprint.slice) * self._rounds(wave.size)))
            while progress[wave.networks].min() < 1:
                with pace.call() as slices:
                    self._launch("train_networks", plan, wave, wave.size, states, slices)
                    progress[wave.networks] = wave.arrays["progress"].get()
                tick()

    def evaluate(self, job: Job) -> None:
        plan = _kernels.plan_cuda(job.shape, self._shared_limit)
        n, step = job.settings["n"], plan.blueprint.slice
        for wave in self._waves(job, plan, _kernels.Evaluation):
            # Few networks share their rows out between blocks, to fill the card.
            pieces = min(-(-self._multiprocessors // wave.size), -(-n // step))
            pieces = max(1, min(pieces, _SPARE_FLOATS // plan.blueprint.floats))
            states = self._states(plan, wave.size * pieces)
            most = 8 * _LAUNCH_COST // (job.cost(step) * self._rounds(wave.size))
            rows = step * max(1, min(most, -(-n // (step * pieces))))
            for first in range(0, n, rows * pieces):
                blocks = wave.size * pieces
                self._launch("evaluate_networks", plan, wave, blocks, states, first, pieces, rows)
                self._cupy.cuda.get_current_stream().synchronize()

    def _rounds(self, blocks: int) -> int:
        return -(-blocks // self._multiprocessors)

    def _states(self, plan: _kernels.CudaPlan, blocks: int) -> Any:
        return self._cupy.empty(blocks * plan.blueprint.floats, np.float32)

    def _waves(
        self, job: Job, plan: _kernels.CudaPlan, bind: type[_kernels.Training | _kernels.Evaluation]
    ) -> Iterator[_Wave]:
        """Uploads as many networks as fit, and fetches their results when the caller is done."""
        arrays = job.reads | job.writes
        own = {name: a for name, a in arrays.items() if name in job.writes or len(a) > 1}
        shared = {name: a for name, a in arrays.items() if name not in own}
        each = 4 * plan.blueprint.floats + sum(a[:1].nbytes for a in own.values())
        common = sum(a.nbytes for a in shared.values())
        pool = self._cupy.get_default_memory_pool()
        free = self.card.mem_info[0] + pool.free_bytes()
        if limit := pool.get_limit():
            free = min(free, limit - pool.used_bytes())
        memory.require("on the GPU, the data and one network", common + each, free)

        kept = {name: self._cupy.asarray(a) for name, a in shared.items()}
        layers = self._cupy.asarray(plan.blueprint.layers)
        # A wave is uploaded while the one before it is still held.
        size = min((free - common) // (3 * each), _WAVE_PER_MULTIPROCESSOR * self._multiprocessors)
        for first, last in threads.spans(job.networks, size):
            on_card = kept | {name: self._cupy.asarray(a[first:last]) for name, a in own.items()}
            packed = bind(plan.blueprint, last - first, job.settings | on_card).argument(
                layers.data.ptr
            )
            # CuPy passes a NumPy array of one element by value.
            argument = np.frombuffer(packed, f"V{len(packed)}").copy()
            yield _Wave(slice(first, last), last - first, on_card, argument)
            for name, array in job.writes.items():
                on_card[name].get(out=array[first:last])

    def _launch(
        self,
        name: str,
        plan: _kernels.CudaPlan,
        wave: _Wave,
        blocks: int,
        states: Any,
        *counts: int,
    ) -> None:
        key = (name, plan.residence, plan.tile_rows)
        if key not in self._compiled:
            source, options = program(plan.residence, plan.tile_rows)
            kernel = self._cupy.RawKernel(source, name, options)
            kernel.max_dynamic_shared_size_bytes = self._shared_limit
            self._compiled[key] = kernel
        arguments = (wave.argument, states, *map(np.int32, counts))
        self._compiled[key]((blocks,), (plan.threads,), arguments, shared_mem=plan.shared_bytes)

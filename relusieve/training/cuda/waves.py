"""A job on the card: as many of its networks at a time as there is memory for."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relusieve import _kernels
from relusieve.training import memory, threads
from relusieve.training.job import Job


class Wave:
    """Some of a job's networks, with their arrays on the card. It works on the current stream."""

    def __init__(
        self, cupy: Any, job: Job, plan: _kernels.CudaPlan, networks: slice, arrays: dict[str, Any]
    ) -> None:
        self.networks, self.size = networks, networks.stop - networks.start
        self._cupy, self._job, self._plan, self._arrays = cupy, job, plan, arrays
        bind = _kernels.Training if job.trains else _kernels.Evaluation
        bound = bind(plan.blueprint, self.size, job.settings | arrays)
        packed = bound.argument(arrays["layers"].data.ptr)
        # CuPy passes a NumPy array of one element by value.
        self._argument = np.frombuffer(packed, f"V{len(packed)}").copy()

    def launch(self, kernel: Any, blocks: int, *counts: int) -> None:
        """Returns when the kernel has ended. Every launch of a wave has the same blocks."""
        plan = self._plan
        if "states" not in self._arrays:
            self._arrays["states"] = self._cupy.empty(blocks * plan.blueprint.floats, np.float32)
        arguments = (self._argument, self._arrays["states"], *map(np.int32, counts))
        kernel((blocks,), (plan.threads,), arguments, shared_mem=plan.shared_bytes)
        self._cupy.cuda.get_current_stream().synchronize()

    def download(self, name: str) -> NDArray[Any]:
        own = self._job.writes[name][self.networks]
        self._arrays[name].get(out=own)
        return own


def bytes_needed(job: Job, plan: _kernels.CudaPlan) -> tuple[int, int]:
    """For what the networks share, and for each of them."""
    own, shared = _split(job)
    each = 4 * plan.blueprint.floats + sum(array[:1].nbytes for array in own.values())
    return sum(array.nbytes for array in shared.values()), each


def waves(cupy: Any, job: Job, plan: _kernels.CudaPlan, most: int) -> Iterator[Wave]:
    """Uploads up to `most` networks at a time, and fetches their results afterwards."""
    common, each = bytes_needed(job, plan)
    pool = cupy.get_default_memory_pool()
    free = cupy.cuda.Device().mem_info[0] + pool.free_bytes()
    if limit := pool.get_limit():
        free = min(free, limit - pool.used_bytes())
    if _address(job.reads["x"]) in job.kept:
        free += job.reads["x"].nbytes
    memory.require("on the GPU, the data and one network", common + each, free)

    def upload(name: str, array: NDArray[Any]) -> Any:
        if name == "x" and array.size == job.reads["x"].size:
            return _kept_upload(cupy, array, job.kept)
        return _empty(cupy, array) if name == "out" else _upload(cupy, array)

    own, shared = _split(job)
    shared["layers"] = plan.blueprint.layers
    for_all = {name: upload(name, array) for name, array in shared.items()}
    # A wave is uploaded while the one before it is still held, and other jobs need room too.
    for first, last in threads.spans(job.networks, min((free - common) // (3 * each), most)):
        arrays = for_all | {name: upload(name, array[first:last]) for name, array in own.items()}
        wave = Wave(cupy, job, plan, slice(first, last), arrays)
        yield wave
        for name in job.writes.keys() - {"progress"}:
            wave.download(name)


def _split(job: Job) -> tuple[dict[str, NDArray[Any]], dict[str, NDArray[Any]]]:
    """The arrays that have an entry for each network, and those that all share."""
    shared = {name: array for name, array in job.reads.items() if len(array) == 1}
    own = {name: array for name, array in job.reads.items() if name not in shared}
    return own | job.writes, shared


def _empty(cupy: Any, like: NDArray[Any]) -> Any:
    return cupy.empty(like.shape, like.dtype)


def _upload(cupy: Any, array: NDArray[Any]) -> Any:
    # `cupy.asarray` would copy it to a pinned buffer on the host first, which its pool then keeps.
    copy = _empty(cupy, array)
    copy.set(array)
    return copy


def _kept_upload(cupy: Any, array: NDArray[Any], kept: dict[Any, Any]) -> Any:
    if _address(array) not in kept:
        copy = _upload(cupy, array)
        cupy.cuda.get_current_stream().synchronize()  # another stream may be the next to read it
        kept[_address(array)] = array, copy  # while the array lives, no other has its address
    return kept[_address(array)][1].reshape(array.shape)


def _address(array: NDArray[Any]) -> tuple[int, int]:
    return array.ctypes.data, array.nbytes

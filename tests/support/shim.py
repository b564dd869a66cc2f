"""As much of CuPy as relusieve calls, with the kernels run on the host by shim.cpp."""

import ctypes
import os
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

T4, CONSUMER, A100, H100 = (1024 * size for size in (64, 99, 163, 227))
FLAGS = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-strict-aliasing", "-D_XOPEN_SOURCE=700"]


@cache
def _build(source, options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program.cu").write_text(source)
        includes = [option for option in options if option.startswith("-I")]
        shim, library = Path(__file__).with_suffix(".cpp"), f"{folder}/shim.so"
        compiler = os.environ.get("CXX", "c++")
        subprocess.run(
            [compiler, *FLAGS, *includes, f"-I{folder}", shim, "-o", library], check=True
        )
        launch = ctypes.PyDLL(
            library
        ).launch  # it keeps the GIL: the shim runs one launch at a time
    launch.restype = ctypes.c_char_p
    return launch


class CardArray:
    """Like CuPy's array, it is no NumPy array. A guard after it catches writes beyond its end."""

    GUARD = 256

    def __init__(self, shape, dtype):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        self._bytes = np.full(size + self.GUARD, 0xFF, np.uint8)
        self.values = self._bytes[:size].view(dtype).reshape(shape)
        self.__cuda_array_interface__ = self.values.__array_interface__
        self.data = SimpleNamespace(ptr=self.values.ctypes.data)

    def check(self):
        assert (self._bytes[-self.GUARD :] == 0xFF).all(), "a kernel wrote beyond an array"

    def get(self, out=None):
        self.check()
        out = np.empty_like(self.values) if out is None else out
        assert (out.shape, out.dtype) == (self.values.shape, self.values.dtype)
        out[...] = self.values
        return out


class FakeCupy:
    def __init__(
        self, shared_limit=H100, memory=2**30, multiprocessors=2, backwards=False, pool_limit=0
    ):
        self.pool_limit, self.users = pool_limit, set()
        self.shared_limit, self.backwards, self.launches = shared_limit, backwards, []
        card = SimpleNamespace(
            id=0,
            use=lambda: self.users.add(threading.current_thread()),
            mem_info=(memory, memory),
            attributes={
                "MaxSharedMemoryPerBlockOptin": shared_limit,
                "MultiProcessorCount": multiprocessors,
            },
        )
        self.cuda = SimpleNamespace(
            Device=lambda: card,
            get_current_stream=lambda: SimpleNamespace(synchronize=lambda: None),
            runtime=SimpleNamespace(getDeviceProperties=lambda card: {"name": b"Host shim"}),
        )

    empty = CardArray

    def asarray(self, values):
        array = CardArray(values.shape, values.dtype)
        array.values[...] = values
        return array

    def get_default_memory_pool(self):
        return SimpleNamespace(
            free_bytes=lambda: 0, used_bytes=lambda: 0, get_limit=lambda: self.pool_limit
        )

    def RawKernel(self, source, name, options):
        def kernel(grid, block, arguments, shared_mem):
            job, states, *counts = arguments
            assert job.size == 1
            assert all(type(count) is np.int32 for count in counts)
            assert shared_mem <= kernel.max_dynamic_shared_size_bytes <= self.shared_limit
            self.launches.append((name, source, grid[0]))
            failure = _build(source, options)(
                name == "train_networks", job.ctypes, ctypes.c_size_t(job.nbytes),
                states.values.ctypes, np.array(counts).ctypes, *grid, *block,
                ctypes.c_size_t(shared_mem), self.backwards,
            )  # fmt: skip
            assert failure is None, failure
            states.check()

        kernel.max_dynamic_shared_size_bytes = min(48 * 1024, self.shared_limit)
        return kernel

"""As much of CuPy as relusieve calls, with the kernels run on the host by shim.cpp."""

import copy
import ctypes
import os
import re
import subprocess
import tempfile
import threading
from collections import Counter
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

T4, CONSUMER, A100, H100 = (1024 * size for size in (64, 99, 163, 227))
FLAGS = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-strict-aliasing", "-D_XOPEN_SOURCE=700"]
FLAGS += ["-U_FORTIFY_SOURCE"]  # which refuses a jump to another stack
# One build serves every program: it takes the plan as a variable, and the rest from the job.
ANY_PROGRAM = '#define TRAINS 1\n#define EVALUATES 1\n#include "kernels.cu"\n'
BUILDING = threading.Lock()


@cache
def _build(source, options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program.cu").write_text(source)
        includes = [option for option in options if option.startswith("-I")]
        shim, library = Path(__file__).with_suffix(".cpp"), f"{folder}/shim.so"
        compiler = os.environ.get("CXX", "c++")
        flags = FLAGS + ["-DPROGRAM_IS_COMPILED"] * (source != ANY_PROGRAM)
        subprocess.run(
            [compiler, *flags, *includes, f"-I{folder}", shim, "-o", library], check=True
        )
        launch = ctypes.PyDLL(
            library
        ).launch  # it keeps the GIL: the shim runs one launch at a time
    launch.restype = ctypes.c_char_p
    return launch


class CardArray:
    """Like CuPy's array, it is no NumPy array. A guard after it catches writes beyond its end."""

    GUARD = 256

    def __init__(self, shape, dtype, calls):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        self._bytes, self._calls = np.full(size + self.GUARD, 0xFF, np.uint8), calls
        self.values = self._bytes[:size].view(dtype).reshape(shape)
        self.data = SimpleNamespace(ptr=self.values.ctypes.data)

    @property
    def __cuda_array_interface__(self):
        return self.values.__array_interface__

    def check(self):
        assert (self._bytes[-self.GUARD :] == 0xFF).all(), "a kernel wrote beyond an array"

    def reshape(self, shape):
        view = copy.copy(self)
        view.values = self.values.reshape(shape)
        return view

    def set(self, values):
        assert (values.shape, values.dtype) == (self.values.shape, self.values.dtype)
        self._calls.update(uploads=1, bytes_uploaded=values.nbytes)
        self.values[...] = values

    def get(self, out):
        self.check()
        assert (out.shape, out.dtype) == (self.values.shape, self.values.dtype)
        self._calls.update(downloads=1)
        out[...] = self.values


class Stream:
    current = threading.local()

    def __init__(self, calls):
        self._calls = calls

    def __enter__(self):
        self.current.stream = self

    def __exit__(self, *error):
        assert self.current.stream is self, "a stream was left in another thread"
        self.current.stream = None

    def synchronize(self):
        self._calls.update(waits=1)


class Launch(NamedTuple):
    kernel: str
    stream: Stream
    blocks: int


class FakeCupy:
    """Once `compiles` is set, each program is built as NVRTC would build it, in some seconds."""

    def __init__(
        self,
        shared_limit=H100,
        memory=2**30,
        multiprocessors=2,
        backwards=False,
        pool_limit=0,
    ):
        self.pool_limit, self.users, self.calls = pool_limit, set(), Counter()
        self.shared_limit, self.backwards, self.launches = shared_limit, backwards, []
        self.compiles, self.before_launch = False, lambda: None
        card = SimpleNamespace(
            id=0,
            use=lambda: self.users.add(threading.current_thread()),
            mem_info=(memory, memory),
            compute_capability="75" if shared_limit == T4 else "90",
            attributes={
                "MaxSharedMemoryPerBlockOptin": shared_limit,
                "MultiProcessorCount": multiprocessors,
            },
        )
        self.cuda = SimpleNamespace(
            Device=lambda: card,
            Stream=lambda non_blocking: Stream(self.calls),
            get_current_stream=lambda: Stream.current.stream,
            runtime=SimpleNamespace(getDeviceProperties=lambda card: {"name": b"Host shim"}),
        )

    def empty(self, shape, dtype):
        return CardArray(shape, dtype, self.calls)

    def get_default_memory_pool(self):
        return SimpleNamespace(
            free_bytes=lambda: 0, used_bytes=lambda: 0, get_limit=lambda: self.pool_limit
        )

    def RawKernel(self, source, name, options):
        program = np.array(re.search(r"PROGRAM_WORDS (.*)", source)[1].split(","), np.int32)

        def kernel(grid, block, arguments, shared_mem):
            job, states, *counts = arguments
            assert job.size == 1
            assert all(type(count) is np.int32 for count in counts)
            assert shared_mem <= kernel.max_dynamic_shared_size_bytes <= self.shared_limit
            self.before_launch()
            self.launches.append(Launch(name, Stream.current.stream, grid[0]))
            with BUILDING:
                launch = _build(source if self.compiles else ANY_PROGRAM, options)
            failure = launch(
                name == "train_networks", job.ctypes, ctypes.c_size_t(job.nbytes),
                states.values.ctypes, program.ctypes, np.array(counts).ctypes, *grid, *block,
                ctypes.c_size_t(shared_mem), self.backwards,
            )  # fmt: skip
            assert failure is None, failure
            states.check()

        kernel.max_dynamic_shared_size_bytes = min(48 * 1024, self.shared_limit)
        return kernel

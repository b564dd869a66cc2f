"""Sharing work between threads. The kernels release the GIL; OpenMP would hang after fork."""

import os
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from queue import Empty, SimpleQueue
from threading import Event, local

import joblib

from relusieve import checks

_TICK_SECONDS = 0.1
_this_thread = local()


def interrupt_on(event: Event) -> None:
    """Ctrl-C reaches only the main thread. From now on, `event` stops this one's training too."""
    _this_thread.interruption = event


def check_interruption() -> None:
    if (event := getattr(_this_thread, "interruption", None)) and event.is_set():
        raise KeyboardInterrupt


def check_jobs(n_jobs: int | None) -> int:
    """As in joblib, -1 is every core that the process may use, -2 all but one, and None is 1."""
    if n_jobs is None:
        return 1
    if not checks.is_integer(n_jobs) or n_jobs == 0:
        checks.refuse("n_jobs", "a positive number of threads, or -1 for all cores", n_jobs)
    return int(n_jobs)


def count_workers(n_jobs: int | None) -> int:
    n_jobs = check_jobs(n_jobs)
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


def _cores() -> int:
    return _cores_given(frozenset(os.sched_getaffinity(0)) if sys.platform == "linux" else None)


@cache
def _cores_given(affinity: frozenset[int] | None) -> int:
    """joblib also reads the container's quota, which takes longer than a small prediction."""
    return int(joblib.cpu_count())


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Cuts range(total) into the fewest near-equal (first, last) of at most `size`, or 1."""
    pieces = -(-total // max(size, 1))
    return [(total * i // pieces, total * (i + 1) // pieces) for i in range(pieces)]


def run(
    tasks: Sequence[Generator[None]], workers: int, tick: Callable[[], object] = lambda: None
) -> None:
    """Exhausts each task, and calls `tick` from this thread as they go.

    A task yields after each short piece of work. An error or Ctrl-C stops all at their next yield.
    """
    if workers <= 1 or len(tasks) <= 1:
        for task in tasks:
            _exhaust(task, tick)
        return
    workers = min(workers, len(tasks))
    queue: SimpleQueue[Generator[None]] = SimpleQueue()
    for task in tasks:
        queue.put(task)
    stopped = Event()

    def check() -> None:
        if stopped.is_set():
            raise CancelledError

    def work() -> None:
        with suppress(Empty):
            while True:
                _exhaust(queue.get_nowait(), check)

    with ThreadPoolExecutor(workers, "relusieve") as pool:
        try:
            running = {pool.submit(work) for _ in range(workers)}
            while running:
                done, running = wait(running, _TICK_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                tick()
        finally:
            stopped.set()


def _exhaust(task: Generator[None], between: Callable[[], object]) -> None:
    try:
        for _ in task:
            between()
    finally:
        task.close()  # so that it tidies up in its own thread

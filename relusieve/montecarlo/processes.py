"""Other processes for a study whose threads wait for the GIL.

A thread hands its batch to a free process, or else runs it itself. An experiment goes there only
while nobody could tell: a stored replication must come out the same, and no batch may change what
the user's code holds, since the change would be lost. After any error, too, it stays here.
"""

import os
import signal
import sys
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import islice
from threading import Lock, Semaphore, Thread
from typing import Any

import cloudpickle
import joblib
import psutil
from joblib.externals.loky import ProcessPoolExecutor

from relusieve.montecarlo.columns import MACHINE, Row
from relusieve.montecarlo.definitions import is_users
from relusieve.montecarlo.experiment import Experiment, Experiments, Key
from relusieve.montecarlo.replication import Outcome, run
from relusieve.training import check_interruption

_WATCH_SECONDS = 0.25  # before the use of the cores is judged
_START_SECONDS = 1.5  # that a process takes to import the libraries
_WORKER_BYTES = 2**29  # its libraries and a batch, with room to spare
_BUSY = 0.85  # of the cores, above which threads do well enough
_SWITCH_SECONDS = 5e-4  # at Python's 5 ms, a process would wait 50 ms for its next batch

_packing = Lock()
_packed: dict[Key, bytes] = {}  # in a worker


class Processes:
    """One fewer than the cores, since this process keeps working."""

    def __init__(self, experiments: Experiments, cores: int) -> None:
        self._experiments, self._cores = dict(experiments), cores  # those that may go
        self._known: dict[Key, tuple[int, int, list[Row]]] = {}  # n, an index, and its rows
        self._tried: set[Key] = set()
        self._free = Semaphore(0)
        self._pool: Any = None
        self._out: set[Future[Any]] = set()
        self._submitting, self._held = Lock(), ExitStack()
        self._since = time.perf_counter(), time.process_time()

    def attend(self, seconds_left: dict[Key, float]) -> None:
        """Starts them once the cores' idle time, at its rate so far, would exceed the cost."""
        if self._pool or not self._experiments or self._cores == 1:
            return
        elapsed = time.perf_counter() - self._since[0]
        busy = (time.process_time() - self._since[1]) / (elapsed * self._cores + 1e-9)
        left = sum(seconds_left.get(key, 0) for key in list(self._experiments)) / self._cores
        if elapsed > _WATCH_SECONDS and busy < _BUSY and left * (1 - busy) > _START_SECONDS:
            try:
                self._start()
            except Exception:  # there is no memory for one, or this is a daemon
                self._experiments.clear()

    def run(self, job: Experiment, n: int, batch: list[int], n_jobs: int) -> Outcome:
        """From any thread."""
        may_go = job.key in self._experiments and job.key in self._known
        if may_go and self._free.acquire(blocking=False):
            try:
                return self._hand_over(job.key, n, batch)
            except Exception:
                self._experiments.pop(job.key, None)
            finally:
                self._free.release()
        check_interruption()
        outcome = run(job, n, batch, n_jobs)
        if job.key not in self._known:
            good = (index for index, rows in outcome.rows.items() if rows[0]["status"] == "ok")
            for index in islice(good, 1):
                self._known[job.key] = n, index, outcome.rows[index]
        return outcome

    def close(self) -> None:
        with self._submitting:
            # loky's own thread raises if it is told to kill while a call is still in its queue.
            while not all(each.running() or each.done() for each in list(self._out)):
                time.sleep(0.001)
            self._held.close()

    def _hand_over(self, key: Key, n: int, batch: list[int]) -> Outcome:
        if key not in self._tried:
            self._submit(_check_agreement, key, *self._known[key]).result()
            self._tried.add(key)
        outcome: Outcome = self._submit(_run_unchanged, key, n, batch).result()
        return outcome

    def _submit(self, *call: Any) -> Future[Any]:
        with self._submitting:
            future: Future[Any] = self._pool.submit(*call)
            self._out.add(future)
        future.add_done_callback(self._out.discard)
        return future

    def _start(self) -> None:
        packed = {}
        with _users_code_by_value():
            for key, job in list(self._experiments.items()):
                try:
                    packed[key] = cloudpickle.dumps(job)
                except Exception:
                    del self._experiments[key]
        each = _WORKER_BYTES + 3 * sum(map(len, packed.values()))
        count = min(self._cores - 1, psutil.virtual_memory().available // each) if packed else 0
        self._pool = ProcessPoolExecutor(count, initializer=_begin, initargs=(packed, os.getpid()))
        self._held.callback(self._pool.shutdown, kill_workers=True)
        self._held.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._submit(int).add_done_callback(lambda ready: self._free.release(count))


@contextmanager
def _users_code_by_value() -> Iterator[None]:
    """Imported afresh, a user's module would lack what the script has set in it."""
    with _packing, ExitStack() as registered:
        for module in list(sys.modules.values()):
            with suppress(Exception):  # not every entry is a plain module
                is_new = module.__name__ not in cloudpickle.list_registry_pickle_by_value()
                if is_new and "__file__" in vars(module) and is_users(module):
                    cloudpickle.register_pickle_by_value(module)
                    registered.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _begin(packed: dict[Key, bytes], driver: int) -> None:
    """Ctrl-C is the driver's to hear, and a worker ends with it."""

    def follow() -> None:
        # An orphan gets another parent, except on Windows.
        while psutil.pid_exists(driver) and (os.name == "nt" or os.getppid() == driver):
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=follow, daemon=True).start()
    _packed.update(packed)


@cache
def _job(key: Key) -> Any:
    return cloudpickle.loads(_packed.pop(key))


def _run(key: Key, n: int, batch: list[int]) -> Outcome:
    with joblib.parallel_config("sequential"):  # the cores are already taken
        return run(_job(key), n, batch, 1)


def _check_agreement(key: Key, n: int, index: int, known: list[Row]) -> None:
    """Apart from what differs between any two runs, as a time does."""
    first = _run(key, n, [index]).rows[index]
    changed = _changed(known, first)
    if changed and changed - _changed(first, _run(key, n, [index]).rows[index]):
        raise RuntimeError("a replication comes out differently here")


def _changed(old: list[Row], new: list[Row]) -> set[str]:
    """The columns. A process's own id is bound to differ."""
    if len(old) != len(new):
        return {"feature"}
    pairs = [(k, a.get(k), b.get(k)) for a, b in zip(old, new, strict=True) for k in a | b]
    return {k for k, a, b in pairs if repr(a) != repr(b) and b != os.getpid()} - {MACHINE}


def _run_unchanged(key: Key, n: int, batch: list[int]) -> Outcome:
    before, outcome = _first_state(key), _run(key, n, batch)
    if _state(key) != before:
        raise RuntimeError("the study's code keeps state")
    return outcome


def _state(key: Key) -> int:
    return zlib.crc32(cloudpickle.dumps(_job(key)))


@cache
def _first_state(key: Key) -> int:
    _state(key)  # pickling leaves notes of its own in a class
    return _state(key)

"""Where batches run: on this machine's threads and processes, or on the user's executor."""

import math
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import count
from pathlib import Path
from threading import Event
from typing import Any

import cloudpickle

from relusieve.montecarlo.experiment import Experiments, Key
from relusieve.montecarlo.interruption import StopFile, watching
from relusieve.montecarlo.methods import devices_of, is_batched
from relusieve.montecarlo.processes import Processes
from relusieve.montecarlo.replication import Outcome, run
from relusieve.training import count_workers, device_adoption, device_capacity, interrupt_on


class LocalWorkers:
    """While one thread is in a kernel, on either device, the others draw samples and score fits."""

    def __init__(self, experiments: Experiments, n_jobs: int | None, tasks: int) -> None:
        self._experiments, self._stopped = experiments, Event()
        methods = {key.method: each.method for key, each in experiments.items()}
        devices = {name: devices_of(method) for name, method in methods.items()}
        self._capacities = {
            method: max(map(device_capacity, own), default=1) for method, own in devices.items()
        }
        on_cpu = {k: each for k, each in experiments.items() if self._capacities[k.method] == 1}
        fewest = 1 if len(on_cpu) == len(experiments) else 2  # or a card would wait for the host
        self.count = min(max(count_workers(n_jobs), fewest), tasks)
        self._jobs_each = math.ceil(count_workers(n_jobs) / self.count)
        self._processes = Processes(on_cpu, min(count_workers(n_jobs), count_workers(-1), tasks))
        adoptions = [device_adoption(device) for device in set().union(*devices.values())]

        def start() -> None:
            interrupt_on(self._stopped)
            for adopt in adoptions:
                adopt()

        self._threads = ThreadPoolExecutor(self.count, "relusieve-study", start)

    def min_batch_size(self, key: Key) -> int:
        return self._capacities[key.method] if is_batched(self._experiments[key].method) else 1

    def call(self, task: Callable[..., Any], key: Key, *arguments: Any) -> Future[Any]:
        return self._threads.submit(task, self._experiments[key], *arguments)

    def submit(self, key: Key, n: int, batch: list[int]) -> Future[Outcome]:
        return self.call(self._processes.run, key, n, batch, self._jobs_each)

    def attend(self, seconds_left: dict[Key, float]) -> None:
        self._processes.attend(seconds_left)

    def close(self) -> None:
        self._stopped.set()
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._processes.close()


class ExecutorWorkers:
    """This process leaves the card alone: CUDA would be of no use to workers forked later."""

    def __init__(
        self, experiments: Experiments, n_jobs: int | None, tasks: int, executor: Executor
    ) -> None:
        # Unlike pickle, cloudpickle can carry lambdas to another process.
        self._packed = {key: cloudpickle.dumps(each) for key, each in experiments.items()}
        self._executor, self._n_jobs = executor, n_jobs
        self._stop_file, self._calls = StopFile(), count()
        self.count = min(count_workers(n_jobs), tasks)  # to begin with

    def min_batch_size(self, key: Key) -> int:
        return 1

    def call(self, task: Callable[..., Any], key: Key, *arguments: Any) -> Future[Any]:
        # Dask answers a repeated call from memory, errors too. Pickle ignores the last bytes.
        job = self._packed[key] + str(next(self._calls)).encode()
        future = self._executor.submit(_call_packed, task, job, self._stop_file.name, *arguments)
        return self._stop_file.track(future)

    def submit(self, key: Key, n: int, batch: list[int]) -> Future[Outcome]:
        return self.call(run, key, n, batch, self._n_jobs)

    def attend(self, seconds_left: dict[Key, float]) -> None:
        pass

    def close(self) -> None:
        self._stop_file.stop()


Workers = LocalWorkers | ExecutorWorkers


def _call_packed(task: Callable[..., Any], job: bytes, stop: str, *arguments: Any) -> Any:
    if not Path(stop).exists():
        with watching(stop):
            return task(cloudpickle.loads(job), *arguments)
    return Outcome({}, 0.0)

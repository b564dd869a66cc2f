"""The CPU: one network, or one bundle of small ones, per core at a time."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product, starmap
from typing import ClassVar

import numpy as np

from relusieve import _kernels
from relusieve.training import memory, threads
from relusieve.training.arrays import Floats
from relusieve.training.job import Job, Pace

# A task is worth a thread's waking, and a call is worth the wait for the GIL. Both are far below
# what a person would notice.
_TASK_COST, _CALL_COST = 50_000_000, 500_000_000


@dataclass(frozen=True)
class Cpu:
    kernels: _kernels.InstructionSet
    n_jobs: int
    capacity: ClassVar[int] = 1

    @property
    def name(self) -> str:
        return f"cpu:{self.kernels.name}"

    @property
    def workers(self) -> int:
        return threads.count_workers(self.n_jobs)

    def run(self, jobs: Sequence[Job], tick: Callable[[], object]) -> None:
        tasks = []
        for job in jobs:
            tasks += self._training(job) if job.trains else self._evaluation(job)
        threads.run(tasks, self._threads(len(tasks)), tick)

    def _training(self, job: Job) -> list[Generator[None]]:
        blueprint = self._plan(job)
        bound = _kernels.Training(blueprint, job.networks, job.fields)
        progress = job.writes["progress"]
        slices = _CALL_COST // job.cost(blueprint.slice)

        def task(first: int, last: int) -> Generator[None]:
            state, pace = _state(blueprint), Pace(slices)
            while progress[last - 1] < 1:
                with pace.call() as budget:
                    self.kernels.train(bound, first, last, state, budget)
                yield

        rows = int(job.reads["training_count"].max()) * job.settings["epochs"]
        in_a_call = slices // (rows // blueprint.slice + 4)
        size = min(blueprint.bundle_size, -(-job.networks // self.workers))  # no core stays idle
        bundles = -(-job.networks // size)
        spans = threads.spans(bundles, self._share(bundles, in_a_call))
        return [task(size * first, min(size * last, job.networks)) for first, last in spans]

    def _evaluation(self, job: Job) -> list[Generator[None]]:
        blueprint = self._plan(job)
        bound = _kernels.Evaluation(blueprint, job.networks, job.fields)

        def task(first: int, last: int, begin: int, end: int) -> Generator[None]:
            self.kernels.evaluate(bound, first, last, _state(blueprint), begin, end)
            yield

        return list(starmap(task, _blocks(job.networks, job.settings["most_rows"], job.cost(0))))

    def _share(self, total: int, in_a_call: int) -> int:
        """How much of the total a task takes: less than a call's worth, if that evens the load."""
        even = total if self.workers == 1 else total // (8 * self.workers)
        return min(in_a_call, max(even, in_a_call * _TASK_COST // _CALL_COST))

    def _plan(self, job: Job) -> _kernels.Blueprint:
        blueprint = _blueprint(job.shape, self.kernels)
        memory.require("the threads' networks", 4 * blueprint.floats * self._threads(job.networks))
        return blueprint

    def _threads(self, tasks: int) -> int:
        """Counting the cores would add a seventh to a small prediction."""
        return min(self.workers, tasks) if tasks > 1 else 1


@lru_cache(maxsize=256)
def _blueprint(shape: _kernels.Shape, kernels: _kernels.InstructionSet) -> _kernels.Blueprint:
    return _kernels.plan_cpu(shape, kernels.lanes)


@lru_cache(maxsize=16)
def _blocks(networks: int, n: int, cost: int) -> list[tuple[int, int, int, int]]:
    """Each task's span of the networks, and then of the rows. `cost` is that of 8 rows.

    Loading a network costs about as much as 100 rows, so a task has many more if it can.
    """
    row_cost = cost // 8
    most_rows = max(2 * _TASK_COST // row_cost, min(4096, 100 * _TASK_COST // row_cost))
    most_networks = 2 * _TASK_COST // (row_cost * (n + 100))
    spans = product(threads.spans(networks, most_networks), threads.spans(n, most_rows))
    return [(*some, *rows) for some, rows in spans]


def _state(blueprint: _kernels.Blueprint) -> Floats:
    return np.empty(blueprint.floats + _kernels.ALIGNMENT, np.float32)

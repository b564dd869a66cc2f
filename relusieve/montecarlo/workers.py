"""Where batches run: on this process's threads, or on the user's executor."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import Any
from uuid import uuid4

import cloudpickle

from relusieve import checks
from relusieve.estimators import SieveMethod
from relusieve.montecarlo.replication import Experiment, Outcome, run
from relusieve.training import count_workers, device_adoption, device_capacity, interrupt_on

Submit = Callable[[str, int, list[int]], Future[Outcome]]


def least_batch(method: Any, executor: Executor | None, batch_size: int | None) -> int:
    """With an executor the card is left alone: CUDA would be of no use to workers forked later."""
    if batch_size is not None:
        return checks.integer("batch_size", batch_size)
    return device_capacity(method.device) if isinstance(method, SieveMethod) and not executor else 1


@contextmanager
def submitter(
    experiments: dict[str, Experiment], executor: Executor | None, n_jobs: int | None, threads: int
) -> Iterator[Submit]:
    if executor is not None:
        # Dask answers a repeated call from memory, errors too. Pickle ignores the bytes at the end.
        packed = {k: cloudpickle.dumps(each) + uuid4().bytes for k, each in experiments.items()}
        yield lambda name, n, batch: executor.submit(run, packed[name], n, batch, n_jobs)
        return
    # While one thread is in a kernel, on either device, the others draw samples and score fits.
    stopped, share = Event(), -(-count_workers(n_jobs) // threads)
    methods = [each.method for each in experiments.values() if isinstance(each.method, SieveMethod)]
    adoptions = [device_adoption(method.device) for method in methods]

    def start() -> None:
        interrupt_on(stopped)
        for adopt in adoptions:
            adopt()

    pool = ThreadPoolExecutor(threads, "relusieve-study", start)
    try:
        yield lambda name, n, batch: pool.submit(run, experiments[name], n, batch, share)
    finally:
        stopped.set()
        pool.shutdown(wait=False, cancel_futures=True)

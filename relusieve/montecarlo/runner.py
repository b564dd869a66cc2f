"""`simulate`."""

import os
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import closing
from itertools import product
from typing import Any

from relusieve import checks
from relusieve.montecarlo.batches import Cell, Unfinished
from relusieve.montecarlo.checkpoint import Checkpoint
from relusieve.montecarlo.design import AnyDesign
from relusieve.montecarlo.dispatch import complete
from relusieve.montecarlo.experiment import Statistics, designs_of, experiments_of, truths_of
from relusieve.montecarlo.identity import Identity
from relusieve.montecarlo.methods import is_batched, is_function
from relusieve.montecarlo.notes import warn_of
from relusieve.montecarlo.preflight import check_designs, try_function
from relusieve.montecarlo.reading import read_tables
from relusieve.montecarlo.study import Study, study_of
from relusieve.montecarlo.workers import ExecutorWorkers, LocalWorkers, Workers
from relusieve.progress import Progress, reporter
from relusieve.training import count_workers


def simulate(
    design: AnyDesign | Mapping[str, AnyDesign],
    methods: Mapping[str, Any] | Any,
    n: Any,
    replications: int = 200,
    seed: int = 0,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    n_jobs: int | None = -1,
    *,
    statistics: Statistics | None = None,
    truth: Mapping[Any, Any] | None = None,
    batch_size: int | None = None,
    progress: Progress = True,
) -> Study:
    """Fit every method to the same samples, many times over at each size.

    A replication's numbers depend only on its design, its method, the seed, n and its index.

    Parameters
    ----------
    design : {label: design}, or one design
        A Design, or any function `f(rng, n)` that returns a Sample. It is refused if it draws from
        anything but `rng`.
    methods : {label: method}, or one method
        Anything with scikit-learn's `fit`. Each is cloned, and every `random_state` in it is set.
        One with `fit_many` is given batches. Or a function `f(sample, rng)` that returns a dict of
        numbers.
    n : int, or a list of them
    replications, seed : int
    checkpoint : path, optional
        A file that keeps finished work. The same call resumes from it, and a larger one extends it.
        An edited study is refused, and so is a second call while the first is running.
    executor : concurrent.futures.Executor, optional
        Where to run, such as a process pool or Dask's. By default, this machine's cores.
    n_jobs : int
        Cores here, or the sieve estimators' threads in each of the executor's workers.
    statistics : function, optional
        From `(sample, fitted)` to a dict of numbers, which become columns of the results. It is
        not called for a method that is a function.
    truth : {name: value}, or {design's label: {name: value}}, optional
        As in `Design`, for a design that is a function.
    batch_size : int, optional
        The fewest replications that a worker gets at once. Without an executor, the default is
        enough to fill this machine's GPU if it has one.
    progress : bool or function
        True shows a bar on a terminal. A function is called with the share of the work done.

    Returns
    -------
    Study

    References
    ----------
    Morris, T. P., White, I. R. and Crowther, M. J. (2019). Using simulation studies to
    evaluate statistical methods. *Statistics in Medicine* 38, 2074-2102.

    Examples
    --------
    >>> import numpy as np
    >>> import relusieve as rs
    >>> from sklearn.linear_model import LinearRegression
    >>> design = rs.Design(lambda x: np.sin(6 * x[:, 0]), noise=0.3)
    >>> network = rs.SieveRegressor(sieve=rs.Sieve((16, 16)), optimizer=rs.Nadam(0.02))
    >>> methods = {"network": network, "line": LinearRegression()}
    >>> study = rs.simulate(design, methods, n=200, replications=5)
    >>> study.summary("rho2")["mean"].idxmin()[0]
    'network'
    """
    experiments = experiments_of(design, methods, statistics, seed)
    sizes = sorted({checks.integer("n", each) for each in checks.listed(n)})
    if not sizes:
        checks.refuse("n", "one or more sample sizes", n)
    checks.integer("replications", replications, high=10**8)
    if not isinstance(checkpoint, str | os.PathLike | None):
        checks.refuse("checkpoint", "a path", checkpoint)
    if executor is not None and not hasattr(executor, "submit"):
        checks.refuse("executor", "a concurrent.futures.Executor", executor)
    if batch_size is not None:
        checks.integer("batch_size", batch_size)
    truths = truths_of(designs_of(experiments), truth)
    reporting = reporter("simulating", progress)
    count_workers(n_jobs)

    identity = None if checkpoint is None else Identity(experiments, sizes, truths)
    check_designs(experiments, sizes, replications)
    tasks = len(experiments) * len(sizes) * replications
    workers: Workers = (
        LocalWorkers(experiments, n_jobs, tasks)
        if executor is None
        else ExecutorWorkers(experiments, n_jobs, tasks, executor)
    )
    with closing(workers):
        functions = {
            k.method: k for k in reversed(experiments) if is_function(experiments[k].method)
        }
        for trial in [workers.call(try_function, key, sizes[0]) for key in functions.values()]:
            trial.result()
        with Checkpoint(checkpoint) as store:
            if identity:
                identity.reconcile(
                    store, lambda k, n, i: workers.submit(k, n, [i]).result().rows[i]
                )
            else:
                store.begin(list(truths), {}, [])
            cells = []
            for size, key in product(sizes, experiments):
                if left := Unfinished(replications, store.finished(key, size, replications)):
                    fewest = batch_size or workers.min_batch_size(key)
                    cells.append(Cell(key, size, left, fewest, is_batched(experiments[key].method)))
            try:
                with reporting as show:
                    complete(cells, workers, store, show)
            finally:
                if identity:
                    identity.note_working_state(store)
            study = study_of(*read_tables(store, list(experiments), sizes, replications), truths)
    warn_of(study.results, study.truth, study.warnings)
    return study

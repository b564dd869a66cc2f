"""What a worker does: draws, fits and scores some replications of one method at one size."""

import platform
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from traceback import clear_frames
from typing import Any, TypeVar
from warnings import WarningMessage

import numpy as np
import scipy
import sklearn
from threadpoolctl import threadpool_info

import relusieve
from relusieve import checks
from relusieve.estimators import SieveEstimator, can_stack, fit_stacked
from relusieve.fitting import Batch, Fitting, one_blas_thread, together
from relusieve.fitting import run as run_fit
from relusieve.montecarlo import failures
from relusieve.montecarlo.design import AnyDesign, MisuseError, Sample
from relusieve.montecarlo.draws import Draw, draw, stacked
from relusieve.montecarlo.methods import (
    check_method,
    fits_many,
    predicts_in_batch,
    seeded,
    sieve_methods,
)
from relusieve.montecarlo.recording import recorded
from relusieve.montecarlo.routing import fit
from relusieve.montecarlo.scoring import (
    DIAGNOSES,
    MACHINE,
    WARNINGS,
    Row,
    Statistics,
    score,
    score_stack,
)
from relusieve.sieve import Sieve
from relusieve.training import check_interruption, device_name

Result = TypeVar("Result")

_MOST_WARNINGS, _LONGEST_WARNING = 10, 500  # that are kept of a replication


@dataclass(frozen=True)
class Experiment:
    design: AnyDesign
    method: Any
    statistics: Statistics | None
    seed: int

    def __post_init__(self) -> None:
        if not callable(self.design):
            wanted = "a Design, or a function f(rng, n) that returns a Sample"
            checks.refuse("design", wanted, self.design)
        if self.statistics is not None and not callable(self.statistics):
            checks.refuse("statistics", "a function of (sample, fitted)", self.statistics)
        checks.settle(self, seed=checks.integer("seed", self.seed, 0))


@dataclass(frozen=True)
class Outcome:
    rows: dict[int, list[Row]]  # by replication
    seconds: float


def run(job: Experiment, n: int, replications: Sequence[int], n_jobs: int | None) -> Outcome:
    start, machine = time.perf_counter(), _machine()
    backends = sorted({device_name(each.device) for each in sieve_methods(job.method)})
    context = {"release": relusieve.__version__, "backend": " and ".join(backends) or "cpu"}
    with one_blas_thread(), recorded() as log:
        batch = _Batch(job, n, log)
        if fits_many(job.method):
            batch.run_together(replications, n_jobs)
        else:
            batch.run_in_turn(replications)
    rows = {}
    for index in replications:
        first, *others = (row | context for row in batch.rows[index])
        rows[index] = [first | {MACHINE: machine} | batch.remarks[index], *others]
    return Outcome(rows, time.perf_counter() - start)


class _Batch:
    """Some replications' rows, and the warnings of each, which it takes out of the thread's log."""

    def __init__(self, job: Experiment, n: int, log: list[WarningMessage]) -> None:
        self._job, self._n, self._log = job, n, log
        self.rows: dict[int, list[Row]] = {}
        self.remarks: dict[int, Row] = defaultdict(dict)

    def run_in_turn(self, replications: Sequence[int]) -> None:
        for index in replications:
            drawn = self._draw(index)
            if drawn is None:
                continue
            fitted = self._attempt(index, _fit, self._job.method, drawn)
            if fitted is not None:
                self._score(index, drawn, fitted)

    def run_together(self, replications: Sequence[int], n_jobs: int | None) -> None:
        attempts = {index: self._draw(index) for index in replications}
        draws = {index: drawn for index, drawn in attempts.items() if drawn is not None}
        if not draws:
            return
        try:
            if not self._run_stacked(draws, n_jobs):
                self._run_at_once(draws, n_jobs)
        except MisuseError:
            raise
        except Exception as error:  # a kernel call cannot say whose request was at fault
            clear_frames(error.__traceback__)  # they hold the batch's arrays
            for index in draws:
                self.remarks.pop(index, None)
                if drawn := self._draw(index):
                    self._attempt(index, self._run_at_once, {index: drawn}, n_jobs)
            reason = failures.reason(error)
            # A batch may lack the memory, or meet a fault of the machine, that one fit does not.
            if failures.is_from_outside(reason):
                return
            if all(self.rows[index][0]["status"] != "failed" for index in draws):
                raise RuntimeError(
                    f"a batch of replications from {min(draws)} at n = {self._n} fails, though "
                    f"each succeeds alone. That is a bug in relusieve's batching: {reason}"
                ) from error
        self._keep_warnings(min(draws), self._log)  # the kernel calls' own

    def _run_stacked(self, draws: dict[int, Draw], n_jobs: int | None) -> bool:
        """Whether they could be fitted as one array, with no warning that needs an owner."""
        method = self._job.method
        if self._job.statistics or not can_stack(method):
            return False
        if (stack := stacked(list(draws.values()))) is None:
            return False
        seeds = [drawn.random_state for drawn in draws.values()]
        with recorded() as issued:
            fitting = fit_stacked(method, stack.x, stack.y, seeds, stack.test_x)
            fits = run_fit(fitting, method.device, n_jobs)
            rows = score_stack(fits.values, stack.y, stack.f0, stack.test_f0)
        if issued:
            return False
        size = _sieve_size(fits.sieve, self._n, stack.x.shape[2])
        for index, row, warned in zip(draws, rows, fits.warnings, strict=True):
            self.rows[index] = [row | size]
            if warned:
                self.remarks[index][DIAGNOSES] = warned
        return True

    def _run_at_once(self, draws: dict[int, Draw], n_jobs: int | None) -> None:
        method, batch = self._job.method, Batch(diagnose=False)
        models = method._clones([drawn.random_state for drawn in draws.values()])
        predicts = predicts_in_batch(method)
        steps = (
            self._watched(index, self._replicate(index, drawn, model, batch, predicts))
            for (index, drawn), model in zip(draws.items(), models, strict=True)
        )
        run_fit(together(steps), method.device, n_jobs)

    def _replicate(
        self, index: int, drawn: Draw, model: Any, batch: Batch, predicts: bool
    ) -> Fitting[None]:
        outputs = yield from model._fit(batch, **_dataset(drawn.sample))
        if model._warnings:  # what its own `fit` would have warned of
            self.remarks[index][DIAGNOSES] = model._warnings
        values = None
        if predicts and drawn.sample.y.dtype.kind in "biuf":
            if outputs is None:
                outputs = yield from model._outputs(drawn.sample.x)
            if drawn.test_x is not None:
                outputs = np.concatenate([outputs, (yield from model._outputs(drawn.test_x))])
            values = np.asarray(model._values(outputs), float)
        rows = score(drawn, model, self._job.statistics, values)
        self.rows[index] = [row | _size(model, self._n) for row in rows]

    def _watched(self, index: int, steps: Fitting[None]) -> Fitting[None]:
        """The same steps, but their warnings and any error are this replication's alone."""

        def advance(reply: Any) -> Any:
            try:
                return steps.send(reply)
            except StopIteration:
                return None

        asked = self._attempt(index, advance, None)
        while asked is not None:
            asked = self._attempt(index, advance, (yield asked))

    def _draw(self, index: int) -> Draw | None:
        return self._attempt(index, draw, self._job.design, self._job.seed, self._n, index)

    def _score(self, index: int, drawn: Draw, fitted: Any) -> None:
        rows = self._attempt(index, score, drawn, fitted, self._job.statistics)
        if rows is not None:
            self.rows[index] = [row | _size(fitted, self._n) for row in rows]

    def _attempt(self, index: int, step: Callable[..., Result], *arguments: Any) -> Result | None:
        """The step's result, or None if it raises: then the replication has failed."""
        check_interruption()
        already = len(self._log)
        try:
            return step(*arguments)
        except (MisuseError, MemoryError):  # neither is this replication's own doing
            raise
        except Exception as error:
            self.rows[index] = [{"status": "failed", "reason": failures.reason(error)}]
            return None
        finally:
            self._keep_warnings(index, self._log[already:])
            del self._log[already:]

    def _keep_warnings(self, index: int, issued: list[WarningMessage]) -> None:
        if issued:
            remarks = self.remarks[index]
            remarks[WARNINGS] = _texts(remarks.get(WARNINGS, []), issued)


def rerun(
    design: AnyDesign, method: Any, n: int, replication: int = 0, seed: int = 0
) -> tuple[Sample, Any]:
    """One replication of a study again, to look into.

    Parameters
    ----------
    design, method, seed
        As they were given to `simulate`.
    n, replication : int
        As in a row of its results.

    Returns
    -------
    Sample, and the fitted method

    Examples
    --------
    The worst fit of a study:

    >>> import relusieve as rs
    >>> from sklearn.linear_model import LinearRegression
    >>> design = rs.Design(lambda x: 2 * x[:, 0])
    >>> results = rs.simulate(design, LinearRegression(), n=50, replications=20).results
    >>> worst = results.loc[results["rho2"].idxmax()]
    >>> sample, fitted = rs.rerun(design, LinearRegression(), 50, worst["replication"])
    >>> rho2 = ((fitted.predict(sample.x) - sample.f0) ** 2).mean()
    >>> print(abs(rho2 - worst["rho2"]) < 1e-12)
    True
    """
    job = Experiment(design, check_method("method", method), None, seed)
    n = checks.integer("n", n)
    replication = checks.integer("replication", replication, 0)
    with one_blas_thread():
        drawn = draw(job.design, job.seed, n, replication)
        return drawn.sample, _fit(method, drawn)


def _fit(method: Any, drawn: Draw) -> Any:
    model = seeded(method, drawn.random_state)
    if not fits_many(model):
        return fit(model, drawn.sample)
    return model.fit_many([_dataset(drawn.sample)], diagnose=False)[0]


def _dataset(sample: Sample) -> dict[str, Any]:
    return {"X": sample.x, "y": sample.y, "groups": sample.groups}


def _texts(earlier: list[str], issued: list[WarningMessage]) -> list[str]:
    texts = [f"{each.category.__name__}: {each.message}"[:_LONGEST_WARNING] for each in issued]
    return list(dict.fromkeys(earlier + texts))[:_MOST_WARNINGS]


def _size(fitted: Any, n: int) -> Row:
    if not isinstance(fitted, SieveEstimator):
        return {}
    return _sieve_size(fitted.sieve_, n, fitted.networks_.n_inputs)


@lru_cache(maxsize=64)
def _sieve_size(sieve: Sieve, n: int, d: int) -> Row:
    size = sieve.complexity(n, d)
    return {"n_parameters": float(size.W), "log_c_star": size.log_c_star}


def _machine() -> int:
    """A checksum of what else decides how a fit is rounded."""
    return zlib.crc32(f"{device_name('cpu')} {_software()}".encode())


@cache
def _software() -> str:
    kernels = sorted({str(each.get("architecture")) for each in threadpool_info()} - {"None"})
    versions = [each.__version__ for each in (np, scipy, sklearn)]
    return " ".join([platform.machine(), platform.python_version(), *versions, *kernels])

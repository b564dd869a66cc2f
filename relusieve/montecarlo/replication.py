"""What a worker does: draws, fits and scores some replications of one method at one size."""

import inspect
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import cloudpickle
from sklearn.base import clone

import relusieve
from relusieve import checks
from relusieve.estimators import SieveEstimator, SieveMethod, one_blas_thread
from relusieve.montecarlo.design import AnyDesign, MisuseError, Sample
from relusieve.montecarlo.draws import Draw, draw, seeded
from relusieve.montecarlo.scoring import Row, Statistics, score
from relusieve.sieve import Sieve
from relusieve.training import check_interruption, device_name

Result = TypeVar("Result")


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


def check_method(name: str, method: Any) -> Any:
    if isinstance(method, type) or not hasattr(method, "fit"):
        checks.refuse(name, "an object with a fit method", method)
    return method


@dataclass(frozen=True)
class Outcome:
    rows: dict[int, list[Row]]  # by replication
    seconds: float


def run(
    experiment: Experiment | bytes, n: int, replications: Sequence[int], n_jobs: int | None
) -> Outcome:
    """An experiment may come pickled by cloudpickle, which can carry lambdas to another process."""
    start = time.perf_counter()
    job: Experiment = cloudpickle.loads(experiment) if isinstance(experiment, bytes) else experiment
    sieve = isinstance(job.method, SieveMethod)
    context: Row = {
        "release": relusieve.__version__,
        "backend": device_name(job.method.device) if sieve else "cpu",
    }
    rows: dict[int, list[Row]] = {}

    def attempt(index: int, step: Callable[..., Result], *arguments: Any) -> Result | None:
        check_interruption()
        try:
            return step(*arguments)
        except (MisuseError, MemoryError):  # neither is this replication's own doing
            raise
        except Exception as error:
            rows[index] = [{"status": "failed", "reason": f"{type(error).__name__}: {error}"}]
            return None

    with one_blas_thread():
        for batch in [replications] if sieve else [[index] for index in replications]:
            draws = {
                i: each for i in batch if (each := attempt(i, draw, job.design, job.seed, n, i))
            }
            fits = _fit_together(job.method, draws, n_jobs) if sieve else {}
            for index, drawn in draws.items():
                fitted = (
                    fits.pop(index) if index in fits else attempt(index, _fit, job.method, drawn)
                )
                if fitted is not None and (
                    scored := attempt(index, score, drawn, fitted, job.statistics)
                ):
                    rows[index] = [row | _size(fitted, n) for row in scored]
    rows = {index: [row | context for row in rows[index]] for index in replications}
    return Outcome(rows, time.perf_counter() - start)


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
    """
    job = Experiment(design, check_method("method", method), None, seed)
    place = checks.integer("n", n), checks.integer("replication", replication, 0)
    with one_blas_thread():
        drawn = draw(job.design, job.seed, *place)
        return drawn.sample, _fit(method, drawn)


def _fit(method: Any, drawn: Draw) -> Any:
    model, sample = seeded(method, drawn.state), drawn.sample
    if isinstance(model, SieveMethod):
        return model.fit_many([_dataset(sample)], diagnose=False)[0]
    clustered = sample.groups is not None and "groups" in inspect.signature(model.fit).parameters
    model.fit(sample.x, sample.y, **({"groups": sample.groups} if clustered else {}))
    return model


def _fit_together(
    method: SieveMethod, draws: dict[int, Draw], n_jobs: int | None
) -> dict[int, Any]:
    """Nothing, if any fit raises: then they are fitted one by one, to find which."""
    samples = [_dataset(each.sample) for each in draws.values()]
    states = [each.state for each in draws.values()]
    try:
        fits = clone(method).set_params(n_jobs=n_jobs).fit_many(samples, states, diagnose=False)
    except Exception:
        return {}
    return dict(zip(draws, fits, strict=True))


def _dataset(sample: Sample) -> dict[str, Any]:
    return {"X": sample.x, "y": sample.y, "groups": sample.groups}


def _size(fitted: Any, n: int) -> Row:
    if not isinstance(fitted, SieveEstimator):
        return {}
    size = _complexity(fitted.sieve_, n, fitted.networks_.n_inputs)
    return {"n_parameters": float(size.W), "log_c_star": size.log_c_star}


_complexity = lru_cache(maxsize=64)(Sieve.complexity)

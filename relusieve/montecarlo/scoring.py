"""From a fitted method, or what a function returned, to its rows of the results."""

import copy
import warnings
from collections.abc import Mapping
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from relusieve.estimators import SieveEstimator, SieveModel
from relusieve.montecarlo.columns import CONTEXT, HIDDEN, LABELS, SCORES, Row, truth_column
from relusieve.montecarlo.design import Design
from relusieve.montecarlo.draws import Draw, Stack
from relusieve.montecarlo.experiment import Experiment, Key
from relusieve.montecarlo.methods import innermost, is_function
from relusieve.montecarlo.routing import reaches
from relusieve.montecarlo.sample import MisuseError, Sample, flattened
from relusieve.sieve import Sieve

_DIVERGED = {"status": "diverged", "reason": "its predictions are not finite"}
_RESERVED = frozenset([*LABELS, *CONTEXT, *HIDDEN])


def fitted_values(fitted: Any, x: Any) -> NDArray[np.float64]:
    """Its estimate of the regression function: for two classes, the second's probability."""
    if hasattr(fitted, "predict_proba") and len(getattr(fitted, "classes_", ())) == 2:
        return np.asarray(fitted.predict_proba(x), float)[:, 1]
    values = np.asarray(fitted.predict(x), float)
    return (
        values
        if values.ndim == 2 and values.size > len(values) == len(x)
        else values.reshape(len(x))
    )


def score(job: Experiment, drawn: Draw, fitted: Any, known: Any = None) -> list[Row]:
    """One row, or for an inference method one for each row of its summary.

    `known` has its values on the sample and then any new points, if a batch worked them out.
    """
    sample, predicts = drawn.sample, hasattr(fitted, "predict")
    row: Row = {"status": "ok"} | _own_truth(sample)
    if is_function(job.method):
        return [row | estimates(job.key, fitted)]
    size = {}
    if isinstance(fitted, SieveEstimator):
        size = size_of(fitted.sieve_, drawn.n, fitted.networks_.n_inputs)
    if predicts and sample.y.dtype.kind in "biuf":
        values, overwrites = _predictions(drawn, fitted) if known is None else (known, False)
        if not np.isfinite(values).all():
            return [_DIVERGED | size]
        row |= _scores(drawn, values)
        if overwrites:  # and so it would in a statistic that calls fitted.predict(sample.x)
            sample = _CopiedOnAccess(**vars(sample))
    if isinstance(model := innermost(fitted), SieveModel):
        row = {name: value for name, value in row.items() if _applies_to_model(name, job.design)}
        row |= _values(job.key, "coefficients", flattened(model.coefficients_))
    features = [Row()] if predicts else _summary_rows(job, fitted)
    if sample.time is not None and features != [{}] and not reaches(job.method, "time"):
        warnings.warn("its fit takes no `time`, so its standard errors ignore that", stacklevel=1)
    last_step = job.method if model is fitted else model
    if sample.sample_weight is not None and not reaches(last_step, "sample_weight"):
        warnings.warn("its fit takes no `sample_weight`, so it ignores that", stacklevel=1)
    if job.statistics is not None:  # last, since they may change the sample or the fit
        row |= _values(job.key, "statistics", job.statistics(sample, fitted))
    return [row | feature | size for feature in features]


def score_stack(draws: list[Draw], stack: Stack, values: list[Any], size: Row) -> list[Row]:
    """`score`'s row for each of many replications, from their values as arrays."""
    with np.errstate(invalid="ignore"):
        errors = _errors(values[0], stack.y, stack.f0, values[-1], stack.test_f0)
    finite = np.all([np.isfinite(each).all(axis=1) for each in values], axis=0).tolist()
    figures = zip(*(each.tolist() for each in errors.values()), strict=True)
    return [
        dict(zip(errors, own, strict=True), status="ok", **_own_truth(drawn.sample), **size)
        if is_finite
        else _DIVERGED | size
        for drawn, own, is_finite in zip(draws, figures, finite, strict=True)
    ]


def estimates(key: Key, returned: Any) -> Row:
    """What a method that is a function returned. It may give `rho2` and the like itself."""
    source = f"the method {key.method!r}"
    row = _values(key, source, returned, may_score=True)
    if not any(isinstance(each, float) for each in row.values()):
        raise MisuseError(f"{source} must give some numbers, if only NaN, not {returned!r}")
    return row


@lru_cache(maxsize=64)
def size_of(sieve: Sieve, n: int, d: int) -> Row:
    size = sieve.complexity(n, d)
    return {"n_parameters": float(size.W), "log_c_star": size.log_c_star}


class _CopiedOnAccess(Sample):
    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        return copy.deepcopy(value) if name in ("x", "test") else value


def _applies_to_model(name: str, design: Any) -> bool:
    """A loss's f need not be on y's scale, and for a probability it is most often a logit."""
    if isinstance(design, Design) and design.response == "bernoulli" and name in SCORES:
        return False
    return name not in ("q_n", "noise_variance")


def _own_truth(sample: Sample) -> Row:
    return {truth_column(k): value for k, value in sample.truth.items()} if sample.truth else {}


def _summary_rows(job: Experiment, fitted: Any) -> list[Row]:
    method = fitted if hasattr(fitted, "summary") else innermost(fitted)
    if not hasattr(method, "summary"):
        return [Row()]
    summary = pd.DataFrame(method.summary()).to_dict("index")
    if not summary:
        raise ValueError("its summary() has no rows")
    return [
        {"feature": str(k)} | _values(job.key, "summary()", each) for k, each in summary.items()
    ]


def _predictions(drawn: Draw, fitted: Any) -> tuple[NDArray[np.float64], bool]:
    """On the sample and then any new points, and whether predicting overwrites its input."""
    x = drawn.sample.x
    inputs = [x] if drawn.test_x is None else [x, drawn.test_x]
    if all(isinstance(each, np.ndarray) for each in inputs):  # one call is cheaper than two
        copies = [np.concatenate(inputs)]
        values = fitted_values(fitted, copies[0])
        return values, copies[0][: len(x)].tobytes() != x.tobytes()
    copies = [copy.deepcopy(each) for each in inputs]
    values = np.concatenate([fitted_values(fitted, each) for each in copies])
    return values, not (hasattr(x, "equals") and x.equals(copies[0]))


def _scores(drawn: Draw, values: NDArray[np.float64]) -> Row:
    """None for several columns, such as quantiles, since f0 is one."""
    sample, n = drawn.sample, len(drawn.sample.y)
    if values.size > len(values):
        return {}
    values = values.reshape(-1)
    errors = _errors(values[:n], sample.y, sample.f0, values[n:], drawn.test_f0)
    return {name: float(value) for name, value in errors.items()}


def _errors(values: Any, y: Any, f0: Any, test_values: Any, test_f0: Any) -> dict[str, Any]:
    """Over the last axis."""
    row = {"q_n": _mean_square(values - y)}
    if f0 is not None:
        errors = values - f0
        row["centered_sum"] = errors.sum(axis=-1) / y.shape[-1] ** 0.5
        row["rho2"] = _mean_square(errors)
        row["noise_variance"] = _mean_square(np.subtract(y, f0, dtype=float))
    if test_f0 is not None:
        row["test_rho2"] = _mean_square(test_values - test_f0)
    return row


def _mean_square(scratch: NDArray[np.float64]) -> Any:
    scratch *= scratch
    return scratch.sum(axis=-1) / scratch.shape[-1]


def _values(key: Key, source: str, named: Any, may_score: bool = False) -> Row:
    if not isinstance(named, Mapping | pd.Series):
        raise MisuseError(f"{source} must give a dict of numbers, not {type(named).__name__}")
    row: Row = {}
    for name, value in named.items():
        is_label = name in _RESERVED or (name == "design" and key.design is not None)
        if is_label or (name in SCORES and not may_score):
            raise MisuseError(f"{source} gives {name!r}, which is already a column of the results")
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if not isinstance(value, Real | str | None):
            raise MisuseError(
                f"{source} must give a number or text for {name!r}, not {type(value).__name__}"
            )
        row[str(name)] = float(value) if isinstance(value, Real) else value
    return row

"""From a fitted method to its rows of the results."""

import copy
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from relusieve.montecarlo.design import MisuseError, Sample
from relusieve.montecarlo.draws import Draw
from relusieve.montecarlo.methods import innermost

Row = dict[str, Any]
Statistics = Callable[[Sample, Any], Mapping[str, Any]]

LABELS = ("method", "n", "replication", "feature", "status", "reason")
SCORES = ("rho2", "q_n", "centered_sum", "test_rho2")
CONTEXT = ("noise_variance", "n_parameters", "log_c_star", "release", "backend")
# In a replication's first stored row, but not in the results.
WARNINGS, DIAGNOSES, MACHINE = "_warnings", "_diagnoses", "_machine"
HIDDEN = (WARNINGS, DIAGNOSES, MACHINE)
_DIVERGED = {"status": "diverged", "reason": "its predictions are not finite"}


def fitted_values(fitted: Any, x: Any) -> NDArray[np.float64]:
    """Its estimate of the regression function: for two classes, the second's probability."""
    if hasattr(fitted, "predict_proba") and len(getattr(fitted, "classes_", ())) == 2:
        return np.asarray(fitted.predict_proba(x), float)[:, 1]
    return np.asarray(fitted.predict(x), float).reshape(len(x))


def score(
    drawn: Draw, fitted: Any, statistics: Statistics | None, known: NDArray[Any] | None = None
) -> list[Row]:
    """One row, or for an inference method one for each row of its summary.

    `known` has its values on the sample and then any new points, if a batch worked them out.
    """
    sample, predicts = drawn.sample, hasattr(fitted, "predict")
    row: Row = {"status": "ok"}
    if predicts and sample.y.dtype.kind in "biuf":
        values, overwrites = _predictions(drawn, fitted) if known is None else (known, False)
        if not np.isfinite(values).all():
            return [dict(_DIVERGED)]
        n = len(sample.y)
        errors = _errors(values[:n], sample.y, sample.f0, values[n:], drawn.test_f0)
        row |= {name: float(value) for name, value in errors.items()}
        if overwrites:  # and so it would in a statistic that calls fitted.predict(sample.x)
            sample = _CopiedOnAccess(sample.x, sample.y, sample.f0, sample.groups, test=sample.test)
    features = [Row()] if predicts else _summary_rows(fitted)
    if statistics is not None:  # last, since they may change the sample or the fit
        row |= _values("statistics", statistics(sample, fitted))
    return [row | feature for feature in features]


class _CopiedOnAccess(Sample):
    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        return copy.deepcopy(value) if name in ("x", "test") else value


def _summary_rows(fitted: Any) -> list[Row]:
    method = fitted if hasattr(fitted, "summary") else innermost(fitted)
    if not hasattr(method, "summary"):
        return [Row()]
    summary = pd.DataFrame(method.summary()).to_dict("index")
    if not summary:
        raise ValueError("its summary() has no rows")
    return [{"feature": str(name)} | _values("summary()", each) for name, each in summary.items()]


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


def score_stack(values: list[Any], y: Any, f0: Any, test_f0: Any) -> list[Row]:
    """A row for each of many replications, from arrays that have a leading axis of them."""
    finite = np.all([np.isfinite(each).all(axis=1) for each in values], axis=0)
    with np.errstate(invalid="ignore"):
        errors = _errors(values[0], y, f0, values[-1], test_f0)
    figures = zip(*(each.tolist() for each in errors.values()), strict=True)
    return [
        dict(zip(errors, own, strict=True), status="ok") if is_finite else dict(_DIVERGED)
        for own, is_finite in zip(figures, finite, strict=True)
    ]


def _errors(values: Any, y: Any, f0: Any, test_values: Any, test_f0: Any) -> dict[str, Any]:
    """Over the last axis."""
    row = {"q_n": _mean_square(values - y)}
    if f0 is not None:
        errors = values - f0
        row["rho2"] = _mean_square(errors)
        row["centered_sum"] = errors.sum(axis=-1) / y.shape[-1] ** 0.5
        row["noise_variance"] = _mean_square(np.subtract(y, f0, dtype=float))
    if test_f0 is not None:
        row["test_rho2"] = _mean_square(test_values - test_f0)
    return row


def _mean_square(values: NDArray[np.float64]) -> Any:
    return (values * values).sum(axis=-1) / values.shape[-1]


def _values(source: str, named: Any) -> Row:
    if not isinstance(named, Mapping):
        raise MisuseError(f"{source} must give a dict, not {type(named).__name__}")
    row: Row = {}
    for name, value in named.items():
        if name in (*LABELS, *SCORES, *CONTEXT, *HIDDEN):
            raise MisuseError(f"{source} gives {name!r}, which is already a column of the results")
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if not isinstance(value, Real | str | None):
            raise MisuseError(
                f"{source} must give a number or text for {name!r}, not {type(value).__name__}"
            )
        row[str(name)] = float(value) if isinstance(value, Real) else value
    return row

"""From a fitted method to its rows of the results."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from relusieve.montecarlo.design import MisuseError, Sample
from relusieve.montecarlo.draws import Draw

Row = dict[str, Any]
Statistics = Callable[[Sample, Any], Mapping[str, Any]]

LABELS = ("method", "n", "replication", "feature", "status", "reason")
SCORES = ("rho2", "q_n", "centered_sum", "test_rho2")
CONTEXT = ("noise_variance", "n_parameters", "log_c_star", "release", "backend")


def fitted_values(fitted: Any, x: Any) -> NDArray[np.float64]:
    """Its estimate of the regression function: for two classes, the second's probability."""
    if hasattr(fitted, "predict_proba") and len(getattr(fitted, "classes_", ())) == 2:
        return np.asarray(fitted.predict_proba(x), float)[:, 1]
    return np.asarray(fitted.predict(x), float).reshape(len(x))


def score(drawn: Draw, fitted: Any, statistics: Statistics | None) -> list[Row]:
    """One row, or for an inference method one for each row of its summary."""
    row: Row = {"status": "ok"}
    if hasattr(fitted, "predict") and drawn.sample.y.dtype.kind in "biuf":
        if (errors := _errors(drawn, fitted)) is None:
            return [{"status": "diverged", "reason": "its predictions are not finite"}]
        row |= errors
    if statistics is not None:
        row |= _values("statistics", statistics(drawn.sample, fitted))
    if hasattr(fitted, "predict") or not hasattr(fitted, "summary"):
        return [row]
    if not (summary := pd.DataFrame(fitted.summary()).to_dict("index")):
        raise ValueError("its summary() has no rows")
    return [
        row | {"feature": str(name)} | _values("summary()", each) for name, each in summary.items()
    ]


def _errors(drawn: Draw, fitted: Any) -> Row | None:
    sample, n = drawn.sample, len(drawn.sample.y)
    if sample.f0 is None:
        values = fitted_values(fitted, sample.x)
    elif isinstance(sample.x, np.ndarray):  # one call is cheaper than two
        values = fitted_values(fitted, np.concatenate([sample.x, drawn.test_x]))
    else:
        values = np.concatenate([fitted_values(fitted, x) for x in (sample.x, drawn.test_x)])
    if not np.isfinite(values).all():
        return None
    row = {"q_n": _mean_square(values[:n] - sample.y)}
    if sample.f0 is not None:
        errors = values[:n] - sample.f0
        row["rho2"], row["centered_sum"] = _mean_square(errors), float(errors.sum()) / n**0.5
        row["test_rho2"] = _mean_square(values[n:] - drawn.test_f0)
        row["noise_variance"] = _mean_square(np.subtract(sample.y, sample.f0, dtype=float))
    return row


def _mean_square(values: NDArray[np.float64]) -> float:
    return float((values * values).sum()) / len(values)


def _values(source: str, named: Any) -> Row:
    if not isinstance(named, Mapping):
        raise MisuseError(f"{source} must give a dict, not {type(named).__name__}")
    row: Row = {}
    for name, value in named.items():
        if name in (*LABELS, *SCORES, *CONTEXT):
            raise MisuseError(f"{source} gives {name!r}, which is already a column of the results")
        value = (
            value.item()
            if isinstance(value, np.ndarray | np.generic) and value.size == 1
            else value
        )
        if not isinstance(value, Real | str | None):
            raise MisuseError(
                f"{source} must give a number or text for {name!r}, not {type(value).__name__}"
            )
        row[str(name)] = float(value) if isinstance(value, Real) else value
    return row

"""X, y, the sample weights, the clusters and a loss's data, checked against each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from relusieve import checks
from relusieve.data.clusters import Clusters
from relusieve.data.columns import (
    Columns,
    Covariates,
    Matrix,
    check_alignment,
    check_values,
    named_columns,
    quantities,
)
from relusieve.data.counts import copies, tabulation
from relusieve.data.scaling import Weights


@dataclass(frozen=True)
class Observations:
    x: Covariates
    y: NDArray[Any]
    clusters: Clusters
    weights: Weights = None  # with a mean of 1, or None if all are equal
    count: float | None = None  # of the observations that a table of counts stands for
    data: dict[str, Matrix] = field(default_factory=dict)


def read_observations(
    columns: Columns, X: Any, y: Any, sample_weight: Any, groups: Any, data: Any = None
) -> Observations:
    """The rows that have weight. A table of counts becomes the rows that it counts."""
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    check_alignment(X=X, y=y, sample_weight=sample_weight, groups=groups)
    x = columns.learn(X)
    n = len(x.numbers)
    y = per_row("y", y, n)
    clusters = None if groups is None else pd.factorize(per_row("groups", groups, n))[0]
    sample = Observations(
        x,
        y,
        clusters,
        data=read_data(data, n, X=X, y=y, sample_weight=sample_weight, groups=groups),
    )
    if sample_weight is not None:
        sample = _weighted(
            columns, sample, per_row("sample_weight", sample_weight, n).astype(float)
        )
    if len(sample.y) < 2:
        raise ValueError("a fit needs at least 2 rows, but X has 1 sample with any weight")
    return sample


def read_data(data: Any, n: int, **beside: Any) -> dict[str, Matrix]:
    """A loss's data, sorted by name, each as (n,) or (n, k). `beside` are the other arguments."""
    if data is None:
        return {}
    entries = data if isinstance(data, Mapping) else named_columns(data)
    if entries is None or not all(isinstance(name, str) for name in entries):
        checks.refuse("data", "a dict or a frame whose names are the loss's arguments", data)
    labels = {name: f"data[{name!r}]" for name in sorted(entries)}
    check_alignment(**beside, **{label: entries[name] for name, label in labels.items()})
    return {name: quantities(label, entries[name], n) for name, label in labels.items()}


def numeric(y: NDArray[Any]) -> Matrix:
    try:
        return y.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must hold numbers: {error}") from None


def per_row(name: str, values: Any, n: int) -> NDArray[Any]:
    """One value for each row of X, in its own type."""
    if checks.has_masked(values):
        raise ValueError(f"{name} contains missing values (masked)")
    array = _as_array(values)
    if name == "y" and (array.ndim != 1 or array.dtype.kind == "c"):
        array = column_or_1d(array, warn=True)
    if array.shape != (n,):
        raise ValueError(
            f"{name} must have one value for each of X's {n} rows, not shape {array.shape}"
        )
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        check_values(name, {name: array}, labels=["groups"])
    return array


def _as_array(values: Any) -> NDArray[Any]:
    """Text stays as objects. NumPy would give every row the longest label's room."""
    if isinstance(values, list | tuple) and any(isinstance(each, str) for each in values):
        return np.array(values, object)
    return np.asarray(values.to_numpy() if hasattr(values, "to_numpy") else values)


def _weighted(columns: Columns, sample: Observations, weights: Matrix) -> Observations:
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError("sample_weight must not be negative, nor zero for all rows' weight")
    rows = np.flatnonzero(weights)
    x, y, weights, count = columns.restrict(sample.x, rows), sample.y[rows], weights[rows], None
    clusters = None if sample.clusters is None else pd.factorize(sample.clusters[rows])[0]
    data = {name: values[rows] for name, values in sample.data.items()}
    given = x._replace(numbers=np.column_stack([x.numbers, *data.values()]))
    counts, clusters = tabulation(given, y, clusters, weights)
    if counts is not None:
        repeats = copies(counts)
        rows = np.arange(len(y)).repeat(repeats)
        x, y, weights, count = x.take(rows), y[rows], (counts / repeats)[rows], float(counts.sum())
        clusters = None if clusters is None else clusters[rows]
        data = {name: values[rows] for name, values in data.items()}
    weights = weights / weights.max()
    return Observations(
        x, y, clusters, None if weights.min() == 1 else weights / weights.mean(), count, data
    )

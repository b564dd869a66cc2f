"""X, y, the sample weights, their dependence and a loss's data, checked against each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relusieve import checks
from relusieve.data.columns import (
    Columns,
    Covariates,
    Matrix,
    check_alignment,
    named_columns,
    quantities,
)
from relusieve.data.counts import copies, tabulation
from relusieve.data.dependence import Clustered, Dependence
from relusieve.data.scaling import Weights
from relusieve.data.structure import read_dependence
from relusieve.data.vectors import per_row


@dataclass(frozen=True)
class Observations:
    x: Covariates
    y: NDArray[Any]
    dependence: Dependence
    weights: Weights = None  # with a mean of 1, or None if all are equal
    count: float | None = None  # of the observations that a table of counts stands for
    data: dict[str, Matrix] = field(default_factory=dict)


def read_observations(
    columns: Columns, X: Any, y: Any, sample_weight: Any, groups: Any,
    data: Any = None, time: Any = None, tabulate: bool = True,
) -> Observations:  # fmt: skip
    """The rows that have weight. A table of counts becomes the rows that it counts, unless
    `tabulate` is False."""
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    given = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups, "time": time}
    check_alignment(**given)
    x = columns.learn(X)
    n = len(x.numbers)
    y = per_row("y", y, n)
    sample = Observations(
        x, y, read_dependence(X, n, groups, time), data=read_data(data, n, **given)
    )
    if sample_weight is not None:
        sample = _weighted(
            columns, sample, per_row("sample_weight", sample_weight, n).astype(float), tabulate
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


def _weighted(
    columns: Columns, sample: Observations, weights: Matrix, tabulate: bool
) -> Observations:
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError("sample_weight must not be negative, nor zero for all rows' weight")
    rows = np.flatnonzero(weights)
    x, y, weights, count = columns.restrict(sample.x, rows), sample.y[rows], weights[rows], None
    dependence = sample.dependence.take(rows)
    data = {name: values[rows] for name, values in sample.data.items()}
    given = x._replace(numbers=np.column_stack([x.numbers, *data.values()]))
    counts, cells = tabulation(given, y, dependence.labels, weights) if tabulate else (None, None)
    if dependence.labels is None and cells is not None:
        dependence = Clustered(cells)
    if counts is not None:
        repeats = copies(counts)
        rows = np.arange(len(y)).repeat(repeats)
        x, y, weights, count = x.take(rows), y[rows], (counts / repeats)[rows], float(counts.sum())
        dependence = dependence.take(rows)
        data = {name: values[rows] for name, values in data.items()}
    weights = weights / weights.max()
    return Observations(
        x, y, dependence, None if weights.min() == 1 else weights / weights.mean(), count, data
    )

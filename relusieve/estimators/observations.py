"""X, y, the sample weights and the clusters, checked against each other."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from relusieve import checks
from relusieve.estimators.columns import Columns, Matrix, check_alignment, check_values
from relusieve.estimators.scaling import Weights
from relusieve.estimators.uncertainty import Clusters


def observations(
    columns: Columns, X: Any, y: Any, sample_weight: Any, groups: Any
) -> tuple[Matrix, NDArray[Any], Weights, Clusters]:
    """The rows that have weight. Their weights have a mean of 1, or are None if all are equal."""
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    check_alignment(X=X, y=y, sample_weight=sample_weight, groups=groups)
    x = columns.learn(X)
    y, weights = per_row("y", y, len(x)), None
    labels = None if groups is None else per_row("groups", groups, len(x))
    if sample_weight is not None:
        weights = per_row("sample_weight", sample_weight, len(x)).astype(float)
        if weights.min() < 0 or weights.max() == 0:
            raise ValueError("sample_weight must not be negative, nor zero for all rows' weight")
        kept = weights > 0
        x, y, weights = x[kept], y[kept], weights[kept] / weights.max()
        labels = None if labels is None else labels[kept]
        weights = None if weights.min() == 1 else weights / weights.mean()
    if len(y) < 2:
        raise ValueError("a fit needs at least 2 rows, but X has 1 sample with any weight")
    return x, y, weights, None if labels is None else pd.factorize(labels)[0]


def numeric(y: NDArray[Any]) -> Matrix:
    try:
        return y.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must hold numbers: {error}") from None


def per_row(name: str, values: Any, n: int) -> NDArray[Any]:
    """One value for each row of X, in its own type."""
    if checks.has_masked(values):
        raise ValueError(f"{name} contains missing values (masked)")
    array = np.asarray(values)
    if name == "y" and (array.ndim != 1 or array.dtype.kind == "c"):
        array = column_or_1d(array, warn=True)
    if array.shape != (n,):
        raise ValueError(
            f"{name} must have one value for each of X's {n} rows, not shape {array.shape}"
        )
    # Clusters may well be dates.
    check_values(name, {name: np.where(pd.isna(array), np.nan, 0) if name == "groups" else array})
    return array

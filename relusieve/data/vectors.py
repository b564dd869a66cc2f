"""An argument that has one value for each row, checked."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from relusieve import checks
from relusieve.data.columns import check_values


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
        check_values(name, {name: array}, labels=["groups", "time"])
    return array


def _as_array(values: Any) -> NDArray[Any]:
    """Text stays as objects. NumPy would give every row the longest label's room."""
    if isinstance(values, list | tuple) and any(isinstance(each, str) for each in values):
        return np.array(values, object)
    return np.asarray(values.to_numpy() if hasattr(values, "to_numpy") else values)

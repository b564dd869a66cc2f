"""A column's few values that lie far beyond all the rest, and what y says of them."""

from enum import Enum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from relusieve.data.columns import Matrix
from relusieve.data.folds import FEW_VALUES
from relusieve.data.scaling import moments

Mask = NDArray[np.bool_]

GAP = 2.0  # widths of the rest of a column, beyond which a value may be a stray
_MOST_STRAYS = 20  # distinct values. More are a population of their own.
_NEIGHBOURS = 10  # the fewest rows that show what y is like at the end of a column's range
_EVIDENCE = 1.0  # the log of the likelihood ratio that settles a doubt
_TAIL = 2.0  # widths of the middle 90%, by which a long tail passes the median
_FARTHEST = 1e6  # standard deviations, so that no square overflows


class Verdict(Enum):
    """Which rows' y the strays' y is like."""

    UNKNOWN = "any row's, as a typing error leaves it"
    AT_END = "that at the end of the column's range, where its effect has levelled off"
    AS_GIVEN = "that of the column's trend, continued to the strays"


def ceiling_of(column: Matrix, y: NDArray[Any], most: int, own_share: float) -> float:
    """Where the strays start: at most so many values, beyond a gap that is twice as wide as
    all the rest. A long tail has wide gaps of its own, so it takes a wider one."""
    values = np.sort(column[~np.isnan(column)])
    twentieth = len(values) // 20
    if not (bulk := values[-1 - twentieth] - values[twentieth]):
        return np.inf
    last, following = values[-1 - most : -1], values[-most:]
    width = last - values[most]
    limits = last + GAP * width * np.maximum(own_share * width / (2 * bulk), 1)
    gaps = np.flatnonzero(following > limits)
    if not len(gaps) or len(np.unique(following[gaps[0] :])) > _MOST_STRAYS:
        return np.inf
    # A giant firm has giant sales too, while a slip of the finger leaves y ordinary.
    far, amounts = column > limits[gaps[0]], pd.to_numeric(y, errors="coerce")
    is_giant = (amounts[far] > amounts[~far].max()) | (amounts[far] < amounts[~far].min())
    return np.inf if is_giant.mean() >= 0.5 else float(limits[gaps[0]])


class Witness:
    """A ridge regression of y, or of its classes' dummies, on the `clean` rows, without strays.

    `filled` has its strays and holes predicted from the other columns, and its tails clipped.
    """

    def __init__(self, filled: Matrix, y: NDArray[Any], clean: Mask) -> None:
        from sklearn.linear_model import ridge_regression  # few samples need it

        self._centre, deviation = moments(filled, None)
        self._scale = np.where(deviation > 0, deviation, np.inf)
        self._z = (filled - self._centre) / self._scale
        self._clean = clean if clean.mean() > 0.5 else np.ones_like(clean)
        targets = _as_numbers(y)
        targets -= targets[self._clean].mean(axis=0)
        d = filled.shape[1]
        slopes = ridge_regression(self._z[self._clean], targets[self._clean], alpha=d)
        self._slopes = slopes.reshape(-1, d).T
        self._residuals = targets - self._z @ self._slopes
        self._noise = self._residuals[self._clean].var(axis=0).sum() + 1e-30

    def verdict(self, column: Matrix, j: int, far: Mask, own_share: float) -> Verdict:
        """Each verdict gives the mean residual of the `far` rows a normal distribution, and the
        likeliest wins. `own_share` is the part of column j's deviation that is its own."""
        slope, count = self._slopes[j], far.sum()
        rest = np.flatnonzero(~far & ~np.isnan(column))
        towards = -1 if column[far][0] > column[rest[0]] else 1
        nearest = rest[(towards * column[rest]).argsort()[: max(_NEIGHBOURS, len(rest) // 100)]]
        assumed = self._z[far, j].mean()
        to_end = self._z[nearest, j].mean() - assumed
        reach = _FARTHEST * self._scale[j]
        given = (column[far] - self._centre[j]).clip(-reach, reach) / self._scale[j]
        to_given = given.mean() - assumed
        noise, slope_variance = self._noise / count, self._noise / (len(rest) * own_share**2)
        seen = self._residuals[far].mean(axis=0)

        def log_likelihood(mean: Matrix | float, variance: float) -> float:
            return float(-np.square(seen - mean).sum() / variance - np.log(variance)) / 2

        unknown = log_likelihood(0, noise + slope @ slope * own_share**2 / count)
        at_end = log_likelihood(to_end * slope + self._residuals[nearest].mean(axis=0), noise)
        as_given = log_likelihood(to_given * slope, noise + to_given**2 * slope_variance)
        # In a long tail a far value is no surprise, so there the doubt counts for it.
        has_tail = _has_long_tail(-towards * column[rest])
        if max(at_end, as_given) < unknown + (-_EVIDENCE if has_tail else _EVIDENCE):
            return Verdict.UNKNOWN
        return Verdict.AT_END if as_given < at_end + _EVIDENCE else Verdict.AS_GIVEN


def _has_long_tail(values: Matrix) -> bool:
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    return bool(values.max() - middle > _TAIL * (high - low))


def _as_numbers(y: NDArray[Any]) -> Matrix:
    codes, levels = pd.factorize(y)
    amounts = np.asarray(pd.to_numeric(y, errors="coerce"), float)
    if len(levels) > FEW_VALUES and np.isfinite(amounts).all():
        return np.asarray(amounts[:, None] / np.abs(amounts).max())
    return np.asarray(codes[:, None] == np.arange(len(levels)), float)

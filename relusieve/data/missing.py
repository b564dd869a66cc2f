"""Missing numbers, filled with their best linear prediction from the rest of the row."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from relusieve.data.columns import Matrix

MOST_RELATED = 300  # columns. More are taken as unrelated, since the cost grows as their square.
_ROWS = 20_000  # spread over the sample, which are enough for correlations
_ROUNDS = 3  # of filling the holes and measuring the correlations again
_STEPS = 25  # of conjugate gradients, which are exact for a row with no more holes than this
_LEAST_SHRINKAGE = 0.002


@dataclass(frozen=True)
class Imputer:
    """A normal model of the columns, whose correlations are shrunk a little towards 0."""

    mean: Matrix
    deviation: Matrix
    precision: Matrix | None  # the inverse of the correlations, or None for unrelated columns

    @classmethod
    def fit(cls, x: Matrix, low: Matrix, high: Matrix) -> Self:
        """NaN is missing. Values are clipped to `low` and `high`, so that no outlier has a say."""
        x = x[:: 1 + len(x) // _ROWS]
        (n, d), holes = x.shape, np.isnan(x)
        span = np.where(high > low, high - low, np.inf)
        unit = np.where(holes, 0, (x.clip(low, high) - low) / span)  # so that no square overflows
        seen = np.maximum(n - holes.sum(axis=0), 1)
        mean = unit.sum(axis=0) / seen
        centred = np.where(holes, 0, unit - mean)
        deviation = np.sqrt(np.square(centred).sum(axis=0) / seen)
        z, precision = centred / np.where(deviation > 0, deviation, 1), None
        if 1 < d <= MOST_RELATED:
            shrinkage = max(d / (n + d), _LEAST_SHRINKAGE)
            precision = _precision(z, shrinkage)
            for _ in range(_ROUNDS if holes.any() else 0):
                precision = _precision(_expected(z, holes, precision), shrinkage)
        return cls(low + (high - low) * mean, (high - low) * deviation, precision)

    @property
    def own_shares(self) -> Matrix:
        """Of each column's deviation, the share sqrt(1 - R^2) that the others do not explain."""
        if self.precision is None:
            return np.ones(len(self.mean))
        return np.asarray(self.precision.diagonal() ** -0.5)

    def fill(self, x: Matrix) -> Matrix:
        rows = np.flatnonzero(np.isnan(x).any(axis=1))
        if not len(rows):
            return x
        x, holes = x.copy(), np.isnan(x[rows])
        z = (x[rows] - self.mean) / np.where(self.deviation > 0, self.deviation, np.inf)
        z[holes] = 0
        if self.precision is not None:
            z = _expected(z, holes, self.precision)
        x[rows] = np.where(holes, self.mean + self.deviation * z, x[rows])
        return x


def _precision(z: Matrix, shrinkage: float) -> Matrix:
    correlations = (1 - shrinkage) * (z.T @ z) / len(z)
    np.fill_diagonal(correlations, np.maximum(correlations.diagonal() + shrinkage, 1))
    return np.asarray(np.linalg.inv(correlations), float)


def _expected(z: Matrix, holes: NDArray[np.bool_], precision: Matrix) -> Matrix:
    """z, which is 0 in its holes, with their conditional means: they minimise z' precision z.

    Each row has its own system, and conjugate gradients solve them all in the same products.
    """
    residual = -(z @ precision) * holes
    direction, size = residual, np.square(residual).sum(axis=1, keepdims=True)
    for _ in range(min(holes.sum(axis=1).max(), _STEPS)):
        pushed = (direction @ precision) * holes
        step = size / ((direction * pushed).sum(axis=1, keepdims=True) + 1e-30)
        z, residual = z + step * direction, residual - step * pushed
        before, size = size, np.square(residual).sum(axis=1, keepdims=True)
        direction = residual + size / (before + 1e-30) * direction
    return z

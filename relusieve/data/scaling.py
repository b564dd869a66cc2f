"""Centring and scaling in float64, so that units and offsets do not reach the float32 kernels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from relusieve.data.columns import Matrix

Weights = NDArray[np.float64] | None


def moments(x: Matrix, weights: Weights) -> tuple[Matrix, Matrix]:
    """Each column's mean and standard deviation. That is 0 if it is constant up to rounding."""
    if not x.size:  # every column was a category of many levels
        return np.empty(0), np.empty(0)
    low, high = x.min(axis=0), x.max(axis=0)
    varies = high - low > 4 * np.spacing(np.maximum(high, -low))
    span = np.where(varies, high - low, 1)
    unit = (x - low) / span  # so that no square overflows
    mean = _mean(unit, weights)
    unit -= mean
    deviation = np.sqrt(_mean(np.square(unit, out=unit), weights))
    return low + span * mean, span * deviation * varies


def _mean(x: Matrix, weights: Weights) -> Matrix:
    """`np.average`, at a third of its cost on the small samples of a study."""
    mean: Matrix = x.sum(axis=0) / len(x) if weights is None else np.average(x, 0, weights)
    return mean


def _deciles(x: Matrix) -> Matrix:
    """`np.quantile`'s, from the least value to the greatest. Sorting is quicker."""
    ordered = np.sort(x, axis=0)
    below, tenths = np.divmod(np.arange(11) * (len(x) - 1), 10)
    share = tenths[:, None] / 10
    return np.asarray(ordered[below] + share * (ordered[below + (tenths > 0)] - ordered[below]))


def _long_tails(deciles: Matrix, deviation: Matrix) -> tuple[NDArray[np.intp], Matrix, Matrix]:
    """The columns whose deviation far exceeds their bulk's, and the centre and width of the
    densest tenth of each."""
    bulk = (deciles[8] - deciles[2]) / 1.683  # a normal column's standard deviation
    tailed = np.flatnonzero((bulk > 0) & (deviation > 1.6 * bulk))
    widths = np.diff(deciles[:, tailed], axis=0)
    densest = np.where(widths > 0, widths, np.inf).argmin(axis=0)
    width = widths[densest, np.arange(len(tailed))]
    return tailed, deciles[densest, tailed] + width / 2, width


def centre_and_spread(y: Matrix, weights: Weights, robust: bool) -> tuple[float, float]:
    """The mean and standard deviation, or estimates of a normal's that outliers do not move."""
    mean, deviation = moments(y, weights)
    if not robust:
        return float(mean), float(deviation) or 1.0
    median = np.median(y)
    return float(median), float(np.quantile(np.abs(y - median), 0.9) / 1.645 or deviation or 1.0)


@dataclass(frozen=True)
class Scaler:
    """Standardises each column, and adds a compressed copy of any with a long tail."""

    centre: Matrix
    scale: Matrix
    tailed: NDArray[np.intp]
    tail_centre: Matrix
    tail_scale: Matrix

    @classmethod
    def fit(cls, x: Matrix, weights: Weights) -> Self:
        centre, deviation = moments(x, weights)
        tails = _long_tails(_deciles(x), deviation)
        if len(tails[0]):
            x = _extend(x, *tails)
            centre, deviation = moments(x, weights)
        # A rare dummy would stand many deviations from its mean, and drown the other columns.
        low, high = x.min(axis=0), x.max(axis=0)
        scale = np.where(((x == low) | (x == high)).all(axis=0), (high - low) / 2, deviation)
        return cls(centre, np.where(deviation > 0, scale, np.inf), *tails)

    def __call__(self, x: Matrix) -> Matrix:
        z = _extend(x, self.tailed, self.tail_centre, self.tail_scale) - self.centre
        z /= self.scale
        return z


def _extend(x: Matrix, tailed: NDArray[np.intp], centre: Matrix, scale: Matrix) -> Matrix:
    return np.hstack([x, np.arcsinh((x[:, tailed] - centre) / scale)]) if len(tailed) else x

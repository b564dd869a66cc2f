"""The splines and products that the last stages regress on."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import BSpline

from relusieve.estimators.columns import Matrix
from relusieve.estimators.uncertainty import Clusters
from relusieve.inference.least_squares import LeastSquares

Basis = Callable[[Matrix], Matrix]

_PIECES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
_ROWS_PER_PIECE = 15
_ROWS_PER_CONTROL, _MOST_CONTROLS = 10, 100  # beyond the columns themselves
_CLUSTERS_PER_COLUMN = 5


def spline_basis(x: Matrix, pieces: int) -> Basis:
    """Cubic, and flat beyond the sample."""
    knots = np.unique(np.quantile(x, np.linspace(0, 1, pieces + 1), method="inverted_cdf"))
    padded = np.pad(knots, 3, mode="edge")
    spline = BSpline(padded, np.eye(len(padded) - 4), 3)
    return lambda at: spline(at.clip(knots[0], knots[-1]))


def controls(z: Matrix, clusters: Clusters) -> Matrix:
    """The columns, and as far as there is room, a spline in each and the products of pairs.

    Two nuisance fits shrink the same bends, and so err alike. That would be a bias, and least
    squares takes it out without shrinking.
    """
    room = min(len(z) // _ROWS_PER_CONTROL, _MOST_CONTROLS)
    while not _has_room(z, series := _series(z, room), clusters):
        room = 2 * room // 3
    return np.asarray(series - series.mean(axis=0))


def undersmoothed_basis(x: Matrix, y: Matrix, beside: Matrix, clusters: Clusters) -> Basis:
    """More pieces than would fit y best, so that the bias is small beside the standard error."""
    most = max(len(x) // _ROWS_PER_PIECE, 1)

    def loss(pieces: int) -> float:
        fit = LeastSquares(spline_basis(x, pieces)(x), beside)
        return float(len(x) * np.log(np.square(fit.residuals(y)).sum() + 1e-12) + 3 * pieces)

    best = min((each for each in _PIECES if each <= most), key=loss)
    pieces = min(round(2 * best + len(x) ** 0.25 / 1.5), most)
    while pieces > 1 and not _has_room(np.ones(len(x)), spline_basis(x, pieces)(x), clusters):
        pieces = 4 * pieces // 5
    return spline_basis(x, pieces)


def _series(z: Matrix, room: int) -> Matrix:
    curved = [column for column in z.T if len(np.unique(column)) > 2]
    parts = [z]
    if curved and (pieces := min(room // len(curved) - 1, 4)) > 0:
        parts += [spline_basis(column, pieces)(column) for column in curved]
        room -= (pieces + 1) * len(curved)
    if z.shape[1] * (z.shape[1] - 1) <= 2 * room:
        first, second = np.triu_indices(z.shape[1], 1)
        parts.append(z[:, first] * z[:, second])
    return np.column_stack(parts)


def _has_room(before: Matrix, after: Matrix, clusters: Clusters) -> bool:
    """Columns that vary mostly between clusters could fit their means, and hide their errors."""
    if clusters is None:
        return True
    spent, now = (LeastSquares(each).spent_between(clusters) for each in (before, after))
    return _CLUSTERS_PER_COLUMN * (now - spent) <= int(clusters.max()) + 1

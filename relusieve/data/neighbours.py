"""The signs, in a fit's residuals, that rows depend on their neighbours though nobody said so."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from relusieve.data.columns import Matrix
from relusieve.data.dependence import Dependence

_CLEAR_EVIDENCE = 4.5  # in standard errors
_CLEAR_CORRELATION, _CLEAR_IN_RANKS, _CLEAR_IN_STEPS = 0.2, 0.25, 0.35
_SORTED = 0.02  # y is sorted, perhaps within a few groups, if so few of its steps go against it
_LITTLE_NOISE, _ROUNDING = 0.05, 1e-10  # as shares of a constant's squared residuals
_SHORT_STEP, _FEWEST_RUNS = 0.05, 10  # that is a share of the distance between any two rows
_FEWEST_STEPS = 15  # that hold the steps' variance, by Kish's formula
_TINY = 1e-300


def undeclared_dependence(
    residuals: Matrix, of_constant: Matrix, z: Matrix, y: NDArray[Any], dependence: Dependence
) -> str | None:
    """A warning, if the noise clearly follows that of the row before, in a way that `dependence`
    does not allow for. `residuals` are a fit's of y on z, out of fold, with a column for each
    output; and `of_constant` are a constant's."""
    if dependence.has_time or not np.isfinite(residuals).all():
        return None
    is_new = np.r_[True, (y[1:] != y[:-1]) | (z[1:] != z[:-1]).any(axis=1)]
    rows = np.flatnonzero(is_new)  # the folds already keep a row's copies together
    if _is_sorted(y[rows]):  # such rows have similar residuals without depending
        return None
    apart = np.ones(len(rows) - 1, bool)
    for clusters in dependence.partitions:
        apart &= np.diff(clusters[rows]) != 0
    # Along a sorted column, what a fit leaves of a curve without noise is smooth too.
    is_along = any(np.all(c[1:] >= c[:-1]) != np.all(c[1:] <= c[:-1]) for c in z.T)
    least = _LITTLE_NOISE if is_along else _ROUNDING
    for left, whole in zip(residuals[rows].T, of_constant[rows].T, strict=True):
        if left.var() <= least * whole.var():
            continue
        correlation = _in_levels(left, apart)
        if not correlation and dependence.labels is None:
            correlation = _in_steps(left, whole)
        if correlation:
            return (
                f"The residuals of neighbouring rows are correlated ({correlation:.2f}), so "
                "validation and standard errors are too hopeful. If the rows are in time, pass "
                "each one's period as `time`; if they come in clusters, pass `groups`."
            )
    follows = any(_autocorrelation(whole) >= _CLEAR_CORRELATION for whole in of_constant[rows].T)
    if follows and dependence.labels is None and (count := _count_runs(z[rows])):
        return (
            f"X all but repeats within {count:,} runs of rows, so a fit can learn what noise a run "
            "shares, and validation would not show it. If they are clusters, pass `groups`."
        )
    return None


def _count_runs(z: Matrix) -> int:
    """Of rows that lie together, at a point of their own and far from the run before; or else 0.

    The cells of a designed experiment share each column's values, and a path or a sorted column
    makes no long jumps.
    """
    steps = np.square(np.diff(z, axis=0)).sum(axis=1) / (2 * z.var(axis=0).sum() + _TINY)
    starts = np.flatnonzero(steps > _SHORT_STEP**2) + 1
    if not _FEWEST_RUNS <= len(starts) <= len(z) / 2 or np.median(steps[starts - 1]) < 0.25:
        return 0
    has_own_values = any(len(np.unique(column)) > 0.9 * len(starts) for column in z[starts].T)
    return len(starts) + 1 if has_own_values else 0


def _is_sorted(y: NDArray[Any]) -> bool:
    rises, falls = np.count_nonzero(y[1:] > y[:-1]), np.count_nonzero(y[1:] < y[:-1])
    return bool(min(rises, falls) <= _SORTED * len(y))


def _in_levels(residuals: Matrix, apart: NDArray[np.bool_]) -> float | None:
    """The rank correlation of the neighbours that are `apart`, if it is clear.

    In ranks a few outliers count little. But the ranks of a rare event's residuals follow the fit,
    and so each other wherever z does, so the residuals themselves must be correlated too.
    """
    if not apart.any() or _autocorrelation(residuals) < _CLEAR_CORRELATION:
        return None
    ranks = stats.zscore(stats.rankdata(residuals))
    products = (ranks[1:] * ranks[:-1])[apart]
    correlation, evidence = products.mean(), products.sum() / (np.linalg.norm(products) + _TINY)
    return correlation if correlation >= _CLEAR_IN_RANKS and evidence >= _CLEAR_EVIDENCE else None


def _in_steps(residuals: Matrix, of_constant: Matrix) -> float | None:
    """The noise's autocorrelation rho, from the steps between rows, if it is clear.

    From inputs that move slowly, networks can learn when a row was, and so its neighbours' noise.
    Their residuals then look independent. But they cannot learn the noise's steps, so those are
    what the fit's steps leave of y's. Their autocorrelation is (rho - 1) / 2, which gives rho with
    the standard error sqrt(2 / n) if it is 0.
    """
    if _autocorrelation(of_constant) < _CLEAR_CORRELATION:
        return None
    of_y, of_fit = np.diff(of_constant), np.diff(of_constant - residuals)
    of_noise = of_y - of_fit * (of_fit @ of_y) / (of_fit @ of_fit + _TINY)
    squares = np.square(of_noise)
    if squares.sum() ** 2 < _FEWEST_STEPS * squares @ squares:  # the jumps between sorted sets
        return None
    rho = 1 + 2 * _autocorrelation(of_noise)
    is_clear = rho >= max(_CLEAR_IN_STEPS, _CLEAR_EVIDENCE * np.sqrt(2 / len(of_y)))
    return min(rho, 1) if is_clear else None


def _autocorrelation(series: Matrix) -> float:
    series = series - series.mean()
    return float(series[1:] @ series[:-1] / (series @ series + _TINY))

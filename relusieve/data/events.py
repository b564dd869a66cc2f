"""What a robust variance misses when y's variation comes in rare jumps.

An arm without events has residuals of 0, and so a variance of 0. But one more event, of size s in a
row of weight w, would move the estimate by w s. As in Wilson's interval for a proportion, the
variance at a true value that lies d away is therefore V + b d, with b = sum(w^3 s) / sum(w^2).
"""

from typing import NamedTuple, Self

import numpy as np

from relusieve.data.clusters import Clusters, by_cluster
from relusieve.data.columns import Matrix
from relusieve.data.scaling import Weights

_MASS = 0.05  # of the rows, at y's least or greatest value, which then is a bound


class Events(NamedTuple):
    skew: Matrix  # b, for each estimate
    size: Matrix  # the root mean square of w s, weighted likewise

    @classmethod
    def of(cls, weights: Matrix, sizes: Matrix) -> Self:
        squares = np.square(weights)
        total = squares.sum(axis=0) + np.finfo(float).tiny
        return cls(sizes @ (squares * weights) / total, np.sqrt(sizes**2 @ squares**2 / total))


def bounds(y: Matrix) -> tuple[float, float]:
    """Values that y cannot pass, as the 0 of a count does; or infinities."""
    at_least, at_most = y == y.min(), y == y.max()
    binary = (at_least | at_most).all()
    least = max(_MASS * len(y), 5)
    return (
        y.min() if binary or at_least.sum() >= least else -np.inf,
        y.max() if binary or at_most.sum() >= least else np.inf,
    )


def event_sizes(
    y: Matrix, residuals: Matrix, clusters: Clusters, weights: Weights = None
) -> Matrix:
    """Each row's s = E[e^3] / E[e^2], which for a 0 or 1 of chance p is 1 - 2p.

    The expectations are in the population that any weights describe.
    """
    tiny, weighted = np.finfo(float).tiny, residuals if weights is None else weights * residuals
    low, high = bounds(y)
    if np.isinf([low, high]).all():
        cubes = weighted * residuals**2
        # James and Stein's shrinkage: one outlier from a symmetric heavy tail shows no skew.
        kept = max(1 - cubes @ cubes / (cubes.sum() ** 2 + tiny), 0)
        sizes = np.full(len(y), kept * cubes.sum() / (weighted @ residuals + tiny))
    else:
        sizes = _jumps(y - low, residuals, weighted) - _jumps(high - y, -residuals, -weighted)
    # Events that strike a cluster's rows together are larger by the design effect.
    design_effect = np.square(by_cluster(weighted, clusters)).sum() / (weighted @ weighted + tiny)
    return np.asarray(sizes * max(design_effect, 1))


def _jumps(distances: Matrix, residuals: Matrix, weighted: Matrix) -> Matrix:
    """Away from a bound: the typical jump, less twice the row's expected distance from it."""
    if np.isinf(distances[0]) or not distances.any():
        return np.zeros(len(distances))
    expected = np.maximum(distances - residuals, 0)
    # A row's own level of y is no jump, so it is the residuals that say how large they are.
    jump = np.maximum(weighted, 0) @ distances / (np.maximum(weighted, 0).sum() or 1)
    return np.asarray(np.maximum(jump - 2 * expected, 0))

"""Whether residuals have something in common within the levels of a many-level category."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from relusieve.data import Codes, Dependence, Matrix
from relusieve.inference.sample import clusters_by_level

_FEWEST_LEVELS = 10  # that each lie in several clusters


class LevelTest(NamedTuple):
    statistic: float
    p_value: float
    variance: float  # of the levels' effects
    df: float


def is_testable(codes: Codes, dependence: Dependence) -> bool:
    """The effect of a level that lies within a cluster cannot be told from that cluster's noise."""
    return _shared_levels(codes, dependence) >= _FEWEST_LEVELS


def level_test(
    residuals: Matrix, codes: Codes, dependence: Dependence, shares: Matrix
) -> LevelTest:
    """Where rows depend in two ways, the levels must stand out against each."""
    tests = (_one_way(residuals, codes, way, len(shares) * shares) for way in dependence.ways)
    return max(tests, key=lambda test: test.p_value)


def _one_way(residuals: Matrix, codes: Codes, dependence: Dependence, weights: Matrix) -> LevelTest:
    """T = sum of e_i e_j / n_level, over pairs of rows in one level and in different clusters.

    Without level effects it has mean 0. With U the sums of e / sqrt(n_level) by cluster and level,
    T is the sum of U U' off its diagonal, and its variance twice the sum of squares there.
    """
    units = np.arange(len(codes)) if dependence.clusters is None else dependence.clusters
    scales = weights / np.sqrt(np.bincount(codes, weights)[codes])
    sums, counts = (sparse.csr_array((v * scales, (units, codes))) for v in (residuals, 1))
    total = _off_diagonal(sums)
    # U U' and U'U have the same sum of squares, so take the one that has fewer entries.
    by_cluster, by_level = (np.square((counts > 0).sum(axis=k), dtype=float).sum() for k in (1, 0))
    gram = sums.T @ sums if by_cluster < by_level else sums @ sums.T
    variance = 2 * (gram.power(2).sum() - np.square(sums.power(2).sum(axis=1)).sum())
    statistic = float(total / np.sqrt(variance)) if variance > 1e-24 else 0.0
    # A sum of so many squares is skewed as a chi-square is.
    df = min(_shared_levels(codes, dependence), int(units.max()))
    p_value = float(stats.chi2.sf(df + statistic * np.sqrt(2 * df), df))
    return LevelTest(statistic, p_value, max(total / _off_diagonal(counts), 0), df)


def _off_diagonal(sums: sparse.csr_array) -> float:
    return float(np.square(sums.sum(axis=0)).sum() - sums.power(2).sum())


def _shared_levels(codes: Codes, dependence: Dependence) -> int:
    return int(np.count_nonzero(clusters_by_level(codes, dependence) > 1))

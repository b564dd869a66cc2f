"""Rows in time, which depend on those of the same period and of nearby ones."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse

from relusieve.data.autocorrelation import memory, reach
from relusieve.data.categories import Codes
from relusieve.data.clusters import by_cluster, shortage_of
from relusieve.data.columns import Matrix
from relusieve.data.dependence import Dependence, Folds, Rows, Variance
from relusieve.data.folds import Split, count_folds

FOR_FEW_PERIODS = (
    "In a short panel, make the period a categorical column of X, and give the units as groups. "
    "Dates in X's index count as time, unless X.reset_index(drop=True) removes them"
)
_LONGEST_GAP = 0.1  # as a share of the periods
_FEWEST_COSINES, _AMPLE_COSINES = 4, 12
_MOST_COSINES = 120  # more would narrow an interval by about 1%
_MOST_MISSED = 0.015  # of the variance, by cosines that turn too fast
_FEWEST_STRETCHES = 8
_JITTER = 0.3  # of a block's length, by which the folds' edges move from one split to the next


@dataclass(frozen=True, eq=False)
class Serial(Dependence):
    """Periods that no row has are skipped, which can only make dependence seem to reach further."""

    periods: Codes  # each row's, as a rank
    cosines: int | None = None  # in every variance; or else each column's own number

    @cached_property
    def length(self) -> int:
        return int(self.periods.max()) + 1

    @property
    def has_time(self) -> bool:
        return True

    @property
    def labels(self) -> Codes:
        return self.periods

    @cached_property
    def clusters(self) -> Codes:
        """Blocks of consecutive periods, as many as the variance can have cosines."""
        return self.periods * self._most_cosines // self.length

    @property
    def jackknife_sets(self) -> Codes:
        """Blocks of twice that length. Slow regressors fit part of a row's error from far away."""
        return self.periods * self._stretches // self.length

    @property
    def jackknife_factor(self) -> float:
        """Tukey's sqrt((G - 1) / G) for G blocks. Leaving one out also gives back what the sums'
        mean took, and the cosines never lost that."""
        return math.sqrt(1 - 1 / self._stretches)

    @property
    def counts(self) -> list[str]:
        return [f"{self.length:,} periods"]

    def take(self, rows: Rows) -> Self:
        return type(self)(np.unique(self.periods[rows], return_inverse=True)[1])

    def folds(self, z: Matrix, y: NDArray[Any], rng: np.random.Generator) -> Folds:
        return Folds.of(self.splits(z, y, rng), self)

    def splits(
        self, z: Matrix, y: NDArray[Any], rng: np.random.Generator, count: int | None = None
    ) -> list[Split]:
        """Blocks of periods, the latest first. Training leaves out a gap on each side of one."""
        count, gap = count or count_folds(len(y)), self.gap(z, y)
        inner = (np.arange(1, count) + rng.uniform(-_JITTER, _JITTER)) * self.length / count
        edges = np.unique(np.r_[0, np.rint(inner), self.length])
        return [
            Split(
                training=(self.periods < start - gap) | (self.periods >= stop + gap),
                held_out=(self.periods >= start) & (self.periods < stop),
            )
            for start, stop in zip(edges[-2::-1], edges[:0:-1], strict=True)
        ]

    def gap(self, z: Matrix, y: NDArray[Any]) -> int:
        """The memory of what a line in z leaves of y: so far off, a row gives away its noise."""
        z, y = z - z.mean(axis=0), y - y.mean()
        if 5 * z.shape[1] <= len(y):  # or else the line would take the noise too
            y = y - z @ np.linalg.lstsq(z.T @ z, z.T @ y, rcond=None)[0]
        sums = by_cluster(y[:, None], self.periods)
        return min(int(memory(sums)[0]), int(_LONGEST_GAP * self.length))

    def variance(self, terms: Matrix, centred: bool = False) -> Variance:
        """By equal-weighted cosines (Lazarus, Lewis, Stock and Watson 2018), of each period's sum
        (Driscoll and Kraay 1998). With s those T sums, it is the mean over j = 1 to v of

            2 (sum over t of s_t cos(pi j (t + 1/2) / T))^2,

        and has v degrees of freedom. No cosine sees the sums' mean, so centring costs nothing.
        """
        sums = by_cluster(terms, self.periods)
        scales = self._scales(sums)
        cosines = fft.dct(sums, axis=0, norm="ortho")[1 : 1 + len(scales)]
        return Variance(scales * cosines, np.count_nonzero(scales, axis=0).astype(float))

    def variance_within(self, terms: Matrix, groups: Codes) -> Matrix:
        """The part of the variance that comes from pairs of rows in one of these groups."""
        scales = self._scales(by_cluster(terms, self.periods))
        phases = np.pi * (np.arange(self.length) + 0.5) / self.length
        members = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
        total = np.zeros(terms.shape[1])
        for j, scale in enumerate(scales, 1):
            cosine = np.sqrt(2 / self.length) * np.cos(j * phases)
            total += np.square(scale * (members @ (cosine[self.periods, None] * terms))).sum(axis=0)
        return total

    def alike_for(self, terms: Matrix) -> Self:
        return replace(self, cosines=int(self.variance(terms).df.min()))

    @property
    def shortage(self) -> str | None:
        reason = shortage_of(np.bincount(self.periods), "time", "period")
        return reason and f"{reason}. {FOR_FEW_PERIODS}"

    @property
    def _most_cosines(self) -> int:
        """Lazarus, Lewis, Stock and Watson's 0.4 T^(2/3), or in a short series a few more."""
        theirs = min(math.floor(0.4 * self.length ** (2 / 3)), _MOST_COSINES)
        return max(theirs, min(_AMPLE_COSINES, self.length // 2), 1)

    @property
    def _stretches(self) -> int:
        return max(self._most_cosines // 2, min(_FEWEST_STRETCHES, self._most_cosines))

    def _scales(self, sums: Matrix) -> Matrix:
        """sqrt(T / v) for each column's first v cosines, and 0 for the rest.

        They average the spectrum up to the frequency pi v / T, and so fall short of its value at 0
        by the share (pi v reach / T)^2 / 6. v is as large as keeps that small.
        """
        most = self._most_cosines
        if self.cosines:
            counts = np.full(sums.shape[1], self.cosines)
        else:
            allowed = np.sqrt(6 * _MOST_MISSED) * self.length / (np.pi * reach(sums) + 1e-9)
            counts = allowed.clip(min(_FEWEST_COSINES, most), most).astype(int)
        used = np.arange(min(most, self.length - 1))[:, None] < counts
        return np.asarray(used * np.sqrt(self.length / counts))

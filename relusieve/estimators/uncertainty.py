"""Standard errors from influence values, robust to heteroskedasticity and clusters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats

from relusieve import checks
from relusieve.estimators.columns import Matrix

Clusters = NDArray[np.intp] | None  # each row's, numbered from 0

FEWEST_CLUSTERS = 20
LARGEST_SHARE = 0.4  # of the rows, in one cluster


def by_cluster(influence: Matrix, clusters: Clusters) -> Matrix:
    """The sums over each cluster's rows, which are the independent terms of an estimate's error."""
    if clusters is None:
        return influence
    n = len(clusters)
    return np.asarray(sparse.csr_array((np.ones(n), (clusters, np.arange(n)))) @ influence)


def check_clusters(sizes: NDArray[np.intp]) -> None:
    if len(sizes) < FEWEST_CLUSTERS:
        raise ValueError(
            f"groups has {len(sizes)} cluster(s), too few for a standard error: "
            f"it takes at least {FEWEST_CLUSTERS}"
        )
    if (share := sizes.max() / sizes.sum()) > LARGEST_SHARE:
        raise ValueError(
            f"one cluster in groups has {share:.0%} of the rows, which leaves too few others for "
            f"a standard error: the most is {LARGEST_SHARE:.0%}"
        )


def check_level(level: float) -> float:
    """Below one half it would be a significance level, given by mistake."""
    return checks.real("level, the chance that an interval covers,", level, 0.5, 0.9999)


@dataclass(frozen=True)
class Estimates:
    values: Matrix
    errors: Matrix
    freedom: Matrix  # the degrees of freedom of each one's t distribution

    @classmethod
    def of(cls, values: Matrix, terms: Matrix) -> Self:
        """`terms` has a column for each value, and a row for each independent term of its error.

        The freedom is Satterthwaite's, so intervals widen when a few terms hold all the variance.
        """
        size = np.abs(terms).max(axis=0) + np.finfo(float).tiny  # so that no power overflows
        squares = np.square(terms / size)
        variance = squares.sum(axis=0)
        freedom = 3 * (variance**2 + 1e-99) / (np.square(squares).sum(axis=0) + 1e-99)
        return cls(values, size * np.sqrt(variance), np.minimum(freedom, len(terms) - 1))

    @classmethod
    def of_means(cls, values: Matrix, deviations: Matrix, clusters: Clusters) -> Self:
        """For values whose errors are the means of `deviations`' columns."""
        terms = by_cluster(deviations, clusters) / len(deviations)
        return cls.of(values, terms * np.sqrt(len(terms) / max(len(terms) - 1, 1)))

    def scaled(self, factor: float, shift: float = 0.0) -> Self:
        return type(self)(shift + factor * self.values, factor * self.errors, self.freedom)

    def interval(self, level: float) -> tuple[Matrix, Matrix]:
        reach = stats.t.isf((1 - level) / 2, self.freedom) * self.errors
        return self.values - reach, self.values + reach

    def columns(self, level: float) -> dict[str, Matrix]:
        low, high = self.interval(level)
        return {"estimate": self.values, "std_error": self.errors, "ci_low": low, "ci_high": high}

    @property
    def ratios(self) -> Matrix:
        return self.values / np.maximum(self.errors, 1e-16 * np.abs(self.values) + 1e-300)

"""How rows depend on each other, as one value. It gives their folds, and the variance of a sum."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from relusieve.data.categories import Codes
from relusieve.data.clusters import Clusters, by_cluster, shortage_of
from relusieve.data.columns import Matrix
from relusieve.data.folds import Split, balanced_folds, copies_of_rows, splits_of

Rows = NDArray[np.intp]


class Variance(NamedTuple):
    """Of several sums, whose covariance matrix is terms' terms."""

    terms: Matrix  # a column for each sum
    df: Matrix  # the most degrees of freedom that each can have

    @property
    def values(self) -> Matrix:
        return np.asarray(np.square(self.terms).sum(axis=0))


@dataclass(frozen=True)
class Folds:
    """Every row is held out once, by a fold that trains on no row that it depends on."""

    training: list[Rows]
    held_out: list[Rows]
    of_all_rows: "Dependence"  # in which copies of a row count as a cluster

    @classmethod
    def of(cls, splits: list[Split], dependence: "Dependence") -> Self:
        training = [np.flatnonzero(split.training) for split in splits]
        return cls(training, [np.flatnonzero(split.held_out) for split in splits], dependence)

    @property
    def rows(self) -> Rows:
        """The rows that out-of-fold scores are for, in their order."""
        return np.concatenate(self.held_out)

    @cached_property
    def dependence(self) -> "Dependence":
        """That of `rows`."""
        return self.of_all_rows.take(self.rows)

    def enough(self, rows: int) -> Self:
        """As many of them as hold out so many rows in all, and at least two."""
        count = max(2, math.ceil(rows * len(self.held_out) / len(self.rows)))
        return type(self)(self.training[:count], self.held_out[:count], self.of_all_rows)


class Dependence(ABC):
    @property
    def has_time(self) -> bool:
        return False

    @property
    @abstractmethod
    def labels(self) -> Clusters:
        """The same for rows that it cannot tell apart, or None if all are independent."""

    @property
    def clusters(self) -> Clusters:
        """The best single partition into sets that are nearly independent, or None for the rows."""
        return self.labels

    @property
    def jackknife_sets(self) -> Clusters:
        """The sets of rows that a jackknife leaves out in turn."""
        return self.clusters

    @property
    def jackknife_factor(self) -> float:
        """By which a jackknife's errors are then scaled."""
        return 1.0

    @property
    def ways(self) -> list["Dependence"]:
        """Each way in which rows depend on each other, alone."""
        return [self]

    @property
    def partitions(self) -> list[Codes]:
        """Each way's `clusters`, and so none for independent rows."""
        return [way.clusters for way in self.ways if way.clusters is not None]

    @property
    @abstractmethod
    def counts(self) -> list[str]:
        """Its size in words, such as "30 clusters"."""

    @abstractmethod
    def take(self, rows: Rows) -> "Dependence":
        """That of these rows, in this order. They may repeat."""

    @abstractmethod
    def folds(self, z: Matrix, y: NDArray[Any], rng: np.random.Generator) -> Folds:
        """For learning y, numbers or the codes of classes, from the inputs z."""

    @abstractmethod
    def variance(self, terms: Matrix, centred: bool = False) -> Variance:
        """Of the sum of each column of `terms`, which has a row for each of the sample's.

        If the columns were `centred`, it gives back the degree of freedom that this took.
        """

    def alike_for(self, terms: Matrix) -> Self:
        """One whose `variance` treats all these columns alike, as their correlations need."""
        return self

    @property
    def shortage(self) -> str | None:
        """Why too little is independent for a standard error, if that is so."""
        return None


@dataclass(frozen=True)
class Independent(Dependence):
    @property
    def labels(self) -> None:
        return None

    @property
    def counts(self) -> list[str]:
        return []

    def take(self, rows: Rows) -> Self:
        return self

    def folds(self, z: Matrix, y: NDArray[Any], rng: np.random.Generator) -> Folds:
        """Balanced in y, and with no row's copy on the other side."""
        representatives, copies = copies_of_rows(z, y, rng)
        fold = balanced_folds(y[representatives], len(representatives), rng)
        has_copies = len(representatives) < len(y)
        return Folds.of(splits_of(fold[copies]), Clustered(copies) if has_copies else self)

    def variance(self, terms: Matrix, centred: bool = False) -> Variance:
        count = len(terms)
        if centred:
            terms = terms * np.sqrt(count / max(count - 1, 1))
        return Variance(terms, np.full(terms.shape[1], count - 1.0))


INDEPENDENT = Independent()


@dataclass(frozen=True, eq=False)
class Clustered(Dependence):
    codes: Codes  # each row's cluster

    @property
    def labels(self) -> Codes:
        return self.codes

    @property
    def clusters(self) -> Codes:
        return self.codes

    @property
    def counts(self) -> list[str]:
        return [f"{self.codes.max() + 1:,} clusters"]

    def take(self, rows: Rows) -> Self:
        return type(self)(pd.factorize(self.codes[rows])[0])

    def folds(self, z: Matrix, y: NDArray[Any], rng: np.random.Generator) -> Folds:
        if not self.codes.any():  # a lone cluster has to be split
            return INDEPENDENT.folds(z, y, rng)
        splits = self.splits(z, y, rng)
        return Folds.of(splits, self if self.codes.max() + 1 < len(y) else INDEPENDENT)

    def splits(
        self, z: Matrix, y: NDArray[Any], rng: np.random.Generator, count: int | None = None
    ) -> list[Split]:
        """Of whole clusters, balanced in their sizes."""
        return splits_of(balanced_folds(np.bincount(self.codes), len(y), rng, count)[self.codes])

    def variance(self, terms: Matrix, centred: bool = False) -> Variance:
        return INDEPENDENT.variance(by_cluster(terms, self.codes), centred)

    def variance_within(self, terms: Matrix, groups: Codes) -> Matrix:
        """The part of the variance that comes from pairs of rows in one of these groups."""
        return Clustered(crossed(self.codes, groups)).variance(terms).values

    @property
    def shortage(self) -> str | None:
        return shortage_of(np.bincount(self.codes), "groups", "cluster")


def crossed(first: Codes, second: Codes) -> Codes:
    """A code for each pair of them that occurs."""
    return pd.factorize(first * (int(second.max()) + 1) + second)[0]

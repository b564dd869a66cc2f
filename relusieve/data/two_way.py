"""Rows that depend on each other in two ways: by two sets of clusters, or by unit and in time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from relusieve.data.categories import Codes
from relusieve.data.columns import Matrix
from relusieve.data.dependence import Clustered, Dependence, Folds, Rows, Variance, crossed
from relusieve.data.folds import Split
from relusieve.data.serial import Serial

_PARTS = 3  # of each way. Nine folds that train on 4/9 of the rows cost what five on 4/5 do.


@dataclass(frozen=True, eq=False)
class TwoWay(Dependence):
    first: Clustered
    second: Clustered | Serial

    @property
    def has_time(self) -> bool:
        return self.second.has_time

    @cached_property
    def labels(self) -> Codes:
        return crossed(self.first.labels, self.second.labels)

    @property
    def clusters(self) -> Codes:
        """Those of the way that has fewer."""
        return min(self.first.clusters, self.second.clusters, key=np.max)

    @property
    def ways(self) -> list[Dependence]:
        return [self.first, self.second]

    @property
    def counts(self) -> list[str]:
        return self.first.counts + self.second.counts

    def take(self, rows: Rows) -> Self:
        return type(self)(self.first.take(rows), self.second.take(rows))

    def folds(self, z: Matrix, y: NDArray[Any], rng: np.random.Generator) -> Folds:
        """A fold holds out the rows in a part of each way, and trains on those in neither (Chiang,
        Kato, Ma and Sasaki 2022). The first folds share no part, since they may be all that count.
        """
        first, second = (way.splits(z, y, rng, _PARTS) for way in (self.first, self.second))
        splits = []
        for shift in range(len(first)):
            for k, other in enumerate(second):
                one = first[(k + shift) % len(first)]
                training = one.training & other.training
                if not training.any():  # the two ways all but coincide
                    training = other.training
                splits.append(Split(training, one.held_out & other.held_out))
        return Folds.of([split for split in splits if split.held_out.any()], self)

    def variance(self, terms: Matrix, centred: bool = False) -> Variance:
        """V = V1 + V2 - V12, where V12 is from the pairs of rows that both ways count (Cameron,
        Gelbach and Miller 2011; Thompson 2011). It is never below V1 or V2, and so is positive.

        The degrees of freedom are Satterthwaite's, V^2 / (V1^2 / v1 + V2^2 / v2), but between the
        lesser of v1 and v2 and their sum.
        """
        one, other = (way.variance(terms, centred) for way in (self.first, self.second))
        shared = self.second.variance_within(terms, self.first.codes)
        both = one.values + other.values + np.finfo(float).tiny
        kept = 1 - np.minimum(shared, np.minimum(one.values, other.values)) / both  # V / (V1 + V2)
        noise = sum((way.values / both) ** 2 / np.maximum(way.df, 1) for way in (one, other))
        df = np.clip(kept**2 / (noise + 1e-99), np.minimum(one.df, other.df), one.df + other.df)
        return Variance(np.sqrt(kept) * np.vstack([one.terms, other.terms]), df)

    def alike_for(self, terms: Matrix) -> Self:
        return type(self)(self.first, self.second.alike_for(terms))

    @property
    def shortage(self) -> str | None:
        return self.first.shortage or self.second.shortage

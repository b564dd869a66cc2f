"""A sample for inference, read as the estimators read it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from relusieve.data import (
    INDEPENDENT,
    MOST_DUMMIES,
    Clustered,
    Clusters,
    Codes,
    Columns,
    Dependence,
    Events,
    Feature,
    Matrix,
    bounds,
    event_sizes,
    moments,
    numeric,
    read_observations,
)
from relusieve.inference.fixed_effects import FixedEffects
from relusieve.inference.series import Series

FEWEST_ROWS = 50
ROWS_PER_COLUMN = 3
LEVEL_ROWS, LEVEL_CLUSTERS = 10, 5  # the fewest with which a level can be compared with another
_FEW_LEVELS = 20
_SMALL_LEVEL = 50  # rows


@dataclass(frozen=True)
class Data:
    x: Matrix  # as the user gave it, with a dummy for each level that is not absorbed
    z: Matrix  # standardised, and 0 in a constant column
    spreads: Matrix  # of x's columns
    y: Matrix  # standardised
    y_centre: float
    y_scale: float
    y_bounds: tuple[float, float]  # that its mean cannot pass, in its own units
    declared: Dependence  # by the user
    features: list[Feature]
    absorbed: dict[Any, Codes]  # the categories that are fixed effects, by name

    @classmethod
    def read(cls, X: Any, y: Any, groups: Any) -> Self:
        columns = Columns()
        sample = read_observations(columns, X, y, None, groups)
        absorbed, expanded = {}, []
        for k, (category, codes) in enumerate(zip(columns.categories, sample.x.codes, strict=True)):
            if _has_many_levels(codes, sample.dependence.clusters):
                absorbed[category.name] = codes
            else:
                expanded.append(k)
        x = columns.matrix(sample.x, expanded)
        n, width = x.shape
        if n < (least := max(FEWEST_ROWS, ROWS_PER_COLUMN * width)):
            raise ValueError(
                f"X has {n} rows, too few for inference on {width} column(s), counting each "
                f"category as one: it takes at least {least}"
            )
        if shortage := sample.dependence.shortage:
            raise ValueError(shortage)
        y = numeric(sample.y)
        centre, scale = map(float, moments(y, None))
        if not scale:
            raise ValueError("y is constant, so there is nothing to explain")
        centres, spreads = moments(x, None)
        z = (x - centres) / np.where(spreads > 0, spreads, np.inf)
        features = columns.features(sample.x, expanded)
        standard = (y - centre) / scale
        outcome = standard, centre, scale, _bounds_of_mean(y)
        data = cls(x, z, spreads, *outcome, sample.dependence, features, absorbed)
        if data.series.absorbed and (free := data.series.absorbed.free_rows) < least:
            width += sum(int(codes.max()) + 1 for codes in absorbed.values())
            raise ValueError(
                f"X has {n} rows, too few for inference on {width} column(s), counting each "
                f"category as one: the levels of {list(absorbed)} leave {free} rows free, and it "
                f"takes at least {least}. Drop any column that only labels the rows"
            )
        return data

    @cached_property
    def dependence(self) -> Dependence:
        """The user's, or else clusters of the finest fixed effect's small levels.

        Taking out a small level's mean mixes its rows' errors, which biases a variance that is only
        robust to heteroskedasticity (Stock and Watson 2008).
        """
        if self.declared.labels is not None or not self.absorbed:
            return self.declared
        codes = max(self.absorbed.values(), key=np.max)
        small = np.bincount(codes)[codes] <= min(_SMALL_LEVEL, len(codes) / _FEW_LEVELS)
        labels = np.where(small, codes, -1 - np.arange(len(codes)))
        return Clustered(np.unique(labels, return_inverse=True)[1]) if small.any() else INDEPENDENT

    @property
    def clusters(self) -> Clusters:
        return self.dependence.clusters

    @cached_property
    def series(self) -> Series:
        codes = list(self.absorbed.values())
        return Series(self.clusters, FixedEffects(codes, self.clusters) if codes else None)

    def unit_means(self, columns: list[int]) -> Matrix:
        """The fixed effects' part of these columns of z, where it is neither all nor nothing."""
        if not self.absorbed:
            return np.empty((len(self.y), 0))
        means = self.z[:, columns] - self.series.within(self.z[:, columns])
        return means[:, np.abs(means.var(axis=0) - 0.5) < 0.5 - 1e-9]

    def without(self, names: Collection[Any]) -> Self:
        """The same sample, with these categories no longer controlled for."""
        return replace(self, absorbed={k: v for k, v in self.absorbed.items() if k not in names})

    def others(self, columns: list[int]) -> list[int]:
        return [k for k in np.flatnonzero(self.spreads).tolist() if k not in columns]

    def controls(self, columns: list[int]) -> Matrix:
        """The series in all the columns but these."""
        return self.series.controls(self.z[:, self.others(columns)])

    def events(self, weights: Matrix, residuals: Matrix) -> Events:
        """For the estimates `y @ weights`, given y's residuals from a model."""
        return Events.of(weights, event_sizes(self.y, residuals, self.clusters))

    def levels(self, feature: Feature) -> list[tuple[str, Matrix]] | None:
        """For a category or a column of two values: each level's name, and its values in x."""
        if feature.levels is not None:
            return list(zip(feature.levels, np.eye(len(feature.levels)), strict=True))
        values = np.unique(self.x[:, feature.columns])
        return [(f"{each:.12g}", np.array([each])) for each in values] if len(values) == 2 else None

    def members(self, feature: Feature) -> Matrix:
        """For each row and each level, 1 if the row is at it."""
        at = [(self.x[:, feature.columns] == v).all(axis=1) for _, v in self.levels(feature) or []]
        return np.column_stack(at).astype(float)

    def with_values(self, columns: list[int], values: Any) -> Matrix:
        x = self.x.copy()
        x[:, columns] = values
        return x


def clusters_by_level(codes: Codes, clusters: Clusters) -> Codes:
    """How many clusters, or else rows, each level has."""
    if clusters is None:
        return np.bincount(codes)
    return np.bincount(np.unique(codes * len(codes) + clusters) // len(codes))


def _bounds_of_mean(y: Matrix) -> tuple[float, float]:
    """Those that y heaps at, and a proportion's."""
    low, high = bounds(y)
    return (max(low, 0), min(high, 1)) if y.min() >= 0 and y.max() <= 1 else (low, high)


def _has_many_levels(codes: Codes, clusters: Clusters) -> bool:
    """Too many for dummies, or many of which most are too small to be compared."""
    rows = np.bincount(codes)
    small = (rows < LEVEL_ROWS) | (clusters_by_level(codes, clusters) < LEVEL_CLUSTERS)
    return len(rows) > MOST_DUMMIES or (len(rows) > _FEW_LEVELS and bool(small.mean() > 0.5))

"""A sample for inference, read as the estimators read it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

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
    Weights,
    bounds,
    centre_and_spread,
    event_sizes,
    moments,
    numeric,
    read_observations,
)
from relusieve.inference.fixed_effects import FixedEffects
from relusieve.inference.series import Series

Rows = NDArray[np.intp]

FEWEST_ROWS = 50
_FEWEST_EFFECTIVE = 20  # rows, by Kish's formula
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
    weights: Weights  # with a mean of 1, or None if all are equal
    rows: Rows  # their places in the user's X
    role: str = "feature"  # what messages call the column that is asked about

    @classmethod
    def read(
        cls, X: Any, y: Any, groups: Any = None, time: Any = None, sample_weight: Any = None
    ) -> Self:
        columns = Columns()
        sample = read_observations(columns, X, y, sample_weight, groups, time=time, tabulate=False)
        absorbed, expanded = {}, []
        for k, (category, codes) in enumerate(zip(columns.categories, sample.x.codes, strict=True)):
            if _has_many_levels(codes, sample.dependence):
                absorbed[category.name] = codes
            else:
                expanded.append(k)
        x, features = columns.matrix(sample.x, expanded), columns.features(sample.x, expanded)
        weighted = np.ones(len(x)) if sample_weight is None else np.asarray(sample_weight, float)
        rows, y = np.flatnonzero(weighted), numeric(sample.y)
        return cls._of(x, y, sample.dependence, features, absorbed, sample.weights, rows)

    def take(self, rows: Rows) -> Self:
        """These rows, as a sample of their own."""
        absorbed = {name: pd.factorize(codes[rows])[0] for name, codes in self.absorbed.items()}
        weights = None if self.weights is None else self.weights[rows] / self.weights[rows].mean()
        y, dependence = self.y_centre + self.y_scale * self.y[rows], self.declared.take(rows)
        return self._of(
            self.x[rows], y, dependence, self.features, absorbed, weights, self.rows[rows]
        )

    @classmethod
    def _of(
        cls, x: Matrix, y: Matrix, dependence: Dependence, features: list[Feature],
        absorbed: dict[Any, Codes], weights: Weights, rows: Rows,
    ) -> Self:  # fmt: skip
        n, width = x.shape
        if n < (least := max(FEWEST_ROWS, ROWS_PER_COLUMN * width)):
            raise ValueError(
                f"X has {n} rows, too few for inference on {width} column(s), counting each "
                f"category as one: it takes at least {least}"
            )
        if dependence.shortage:
            raise ValueError(dependence.shortage)
        if weights is not None and (worth := n / np.square(weights).mean()) < _FEWEST_EFFECTIVE:
            raise ValueError(
                f"sample_weight is so uneven that the rows are worth only {worth:.0f} of equal "
                f"weight, too few for a standard error: it takes at least {_FEWEST_EFFECTIVE}"
            )
        centre, scale = map(float, moments(y, weights))
        if not scale:
            raise ValueError("y is constant, so there is nothing to explain")
        centres, spreads = moments(x, weights)
        z = (x - centres) / np.where(spreads > 0, spreads, np.inf)
        outcome = (y - centre) / scale, centre, scale, _bounds_of_mean(y)
        data = cls(x, z, spreads, *outcome, dependence, features, absorbed, weights, rows)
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
        absorbed = FixedEffects(codes, self.dependence, self.weights) if codes else None
        return Series(self.dependence, absorbed, self.weights)

    @cached_property
    def shares(self) -> Matrix:
        """Each row's share of the population."""
        return (np.ones(len(self.y)) if self.weights is None else self.weights) / len(self.y)

    def mean(self, values: Any) -> Any:
        """Of each column, in the population."""
        return np.average(values, axis=0, weights=self.weights)

    def unit_means(self, columns: list[int]) -> Matrix:
        """The fixed effects' part of these columns of z, where it is neither all nor nothing."""
        if not self.absorbed:
            return np.empty((len(self.y), 0))
        means = self.z[:, columns] - self.series.within(self.z[:, columns])
        return means[:, np.abs(means.var(axis=0) - 0.5) < 0.5 - 1e-9]

    def without(self, names: Collection[Any]) -> Self:
        """The same sample, with these categories no longer controlled for."""
        return replace(self, absorbed={k: v for k, v in self.absorbed.items() if k not in names})

    def without_columns(self, columns: list[int]) -> Self:
        """The same sample, as if these were constant."""
        z, spreads = self.z.copy(), self.spreads.copy()
        z[:, columns] = spreads[columns] = 0
        return replace(self, z=z, spreads=spreads)

    def with_outcome(self, y: Matrix) -> Self:
        centre, scale = centre_and_spread(y, self.weights, robust=False)
        standard, bounds = (y - centre) / scale, _bounds_of_mean(y)
        return replace(self, y=standard, y_centre=centre, y_scale=scale, y_bounds=bounds)

    def others(self, columns: list[int]) -> list[int]:
        return [k for k in np.flatnonzero(self.spreads).tolist() if k not in columns]

    def controls(self, columns: list[int]) -> Matrix:
        """The series in all the columns but these."""
        return self.series.controls(self.z[:, self.others(columns)])

    def events(self, weights: Matrix, residuals: Matrix) -> Events:
        """For the estimates `y @ weights`, given y's residuals from a model."""
        return Events.of(weights, event_sizes(self.y, residuals, self.clusters, self.weights))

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


def clusters_by_level(codes: Codes, dependence: Dependence) -> Codes:
    """How many clusters or blocks of periods each level has, whichever is fewer; or else rows."""
    pairs = (np.unique(codes * len(codes) + clusters) for clusters in dependence.partitions)
    counts = [np.bincount(codes), *(np.bincount(each // len(codes)) for each in pairs)]
    return np.asarray(np.min(counts, axis=0))


def _bounds_of_mean(y: Matrix) -> tuple[float, float]:
    """Those that y heaps at, and a proportion's."""
    low, high = bounds(y)
    return (max(low, 0), min(high, 1)) if y.min() >= 0 and y.max() <= 1 else (low, high)


def _has_many_levels(codes: Codes, dependence: Dependence) -> bool:
    """Too many for dummies, or many of which most are too small to be compared."""
    rows = np.bincount(codes)
    small = (rows < LEVEL_ROWS) | (clusters_by_level(codes, dependence) < LEVEL_CLUSTERS)
    return len(rows) > MOST_DUMMIES or (len(rows) > _FEW_LEVELS and bool(small.mean() > 0.5))

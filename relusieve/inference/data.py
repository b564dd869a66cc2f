"""A sample for inference, read as the estimators read it, and the features that are asked about."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from relusieve import checks
from relusieve.estimators.columns import Columns, Feature, Matrix
from relusieve.estimators.observations import numeric, observations
from relusieve.estimators.scaling import moments
from relusieve.estimators.uncertainty import Clusters, check_clusters
from relusieve.inference.least_squares import LeastSquares
from relusieve.inference.series import controls

FEWEST_ROWS = 50
ROWS_PER_COLUMN = 3


@dataclass(frozen=True)
class Data:
    x: Matrix  # as the user gave it, with each category as a column
    z: Matrix  # standardised, and 0 in a constant column
    spreads: Matrix  # of x's columns
    y: Matrix  # standardised
    y_centre: float
    y_scale: float
    clusters: Clusters
    features: list[Feature]

    @classmethod
    def read(cls, X: Any, y: Any, groups: Any) -> Self:
        columns = Columns()
        x, y, _, clusters = observations(columns, X, y, None, groups)
        n, width = x.shape
        if n < (least := max(FEWEST_ROWS, ROWS_PER_COLUMN * width)):
            raise ValueError(
                f"X has {n} rows, too few for inference on {width} column(s), counting each "
                f"category as one: it takes at least {least}"
            )
        if clusters is not None:
            check_clusters(np.bincount(clusters))
        centre, scale = map(float, moments(y := numeric(y), None))
        if not scale:
            raise ValueError("y is constant, so there is nothing to explain")
        centres, spreads = moments(x, None)
        z = (x - centres) / np.where(spreads > 0, spreads, np.inf)
        standard = (y - centre) / scale
        return cls(x, z, spreads, standard, centre, scale, clusters, columns.features(width))

    def feature(self, name: Any) -> Feature:
        """By its name, or else by its position."""
        for each in self.features:
            if not checks.is_sequence(name) and each.name == name:
                return each
        positional = all(isinstance(each.name, str) for each in self.features)
        if positional and isinstance(name, Integral) and 0 <= int(name) < len(self.features):
            return self.features[int(name)]
        names = [each.name for each in self.features]
        checks.refuse("a feature", f"one of X's columns, {names}", name)

    def select(self, features: Any) -> list[tuple[Any, list[Feature]]]:
        """Each label, and the one or more features that it stands for."""
        if features is None:
            return [(each.name, [each]) for each in self.features]
        named = isinstance(features, Mapping)
        chosen = []
        for entry in features if named else checks.listed(features):
            names = features[entry] if named else entry
            group = [self.feature(name) for name in checks.listed(names)]
            label = group[0].name if len(group) == 1 else ", ".join(str(f.name) for f in group)
            chosen.append((entry if named else label, group))
        if not chosen or not all(group for _, group in chosen):
            checks.refuse("features", "one or more of X's columns, or None for all", features)
        if len({label for label, _ in chosen}) < len(chosen):
            checks.refuse("features", "free of repeats", features)
        return chosen

    def others(self, columns: list[int]) -> list[int]:
        return [k for k in np.flatnonzero(self.spreads).tolist() if k not in columns]

    def controls(self, columns: list[int]) -> Matrix:
        """The series in all the columns but these."""
        return controls(self.z[:, self.others(columns)], self.clusters)

    def free_dimensions(self, label: Any, columns: list[int]) -> int:
        """In how many directions these columns vary, given the controls made of the others."""
        if not self.spreads[columns].any():
            raise ValueError(f"the feature {label!r} is constant: leave it out")
        rest = LeastSquares(self.controls(columns))
        variances = np.linalg.svd(rest.residuals(self.z[:, columns]), compute_uv=False) ** 2
        if not (free := np.count_nonzero(variances > 1e-8 * len(self.y))):
            raise determined(label)
        return int(free)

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


def determined(label: Any) -> ValueError:
    return ValueError(
        f"the feature {label!r} is determined by the other columns, so the data cannot tell its "
        "part from theirs: drop a redundant column, or leave it out of the features"
    )

"""Whether a feature can move while the other columns stay, and if not, which of them stop it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from relusieve.data import Feature, Matrix
from relusieve.inference.least_squares import LeastSquares
from relusieve.inference.sample import LEVEL_CLUSTERS, LEVEL_ROWS, Data
from relusieve.inference.series import expanded

_MOST_SEARCHED, _ROWS_SEARCHED = 40, 2000  # for the columns that an error names


class Derived(NamedTuple):
    """Columns that were computed from a feature, as price * female is from price."""

    names: list[Any]
    where: str  # in words, the rows on which they leave the feature free
    share: float  # of those rows
    role: str

    def warning(self, label: Any) -> str:
        return (
            f"{self.names} must have been computed from the {self.role} {label!r}, so its answer "
            f"rests only on the {self.share:.0%} of the rows {self.where}. {_DROP}"
        )

    def error(self, label: Any) -> ValueError:
        return ValueError(
            f"the {self.role} {label!r} is determined by {self.names}, which must have been "
            f"computed from it or it from them, so it cannot move alone. {_DROP}"
        )


_DROP = "Such columns can be dropped: the networks find squares and interactions themselves."


def check_effect(data: Data, feature: Feature) -> Derived | None:
    """Refuses what has no effect to estimate, and returns any columns that restrict it."""
    called = f"the {data.role} {feature.name!r}"
    if feature.name in data.absorbed:
        raise ValueError(
            f"{called} has too many levels, or too few rows or clusters at each, to compare them: "
            "merge levels, or leave it out of the features as a control"
        )
    derived = derived_from(data, feature.name, feature.columns)
    levels = data.levels(feature)
    if derived and levels and not data.absorbed:  # an average difference moves it in every row
        raise derived.error(feature.name)
    free = free_dimensions(data, feature.name, feature.columns)
    if levels is None:
        return derived
    members = data.members(feature)
    if free < len(levels) - 1 and members.any(axis=0).all():
        raise determined(data, feature.name, feature.columns)
    # A row whose fixed effect settles its level compares nothing.
    compared = (members == 1) & (np.abs(data.series.within(members)) > 1e-6)
    units = "clusters or blocks of periods" if data.dependence.has_time else "clusters"
    for (name, _), member in zip(levels, compared.T, strict=True):
        rows = np.count_nonzero(member)
        counts = [len(np.unique(clusters[member])) for clusters in data.dependence.partitions]
        if rows < LEVEL_ROWS or min(counts, default=rows) < LEVEL_CLUSTERS:
            found = f"{rows} rows" if rows < LEVEL_ROWS else f"{min(counts)} {units}"
            raise ValueError(
                f"{called} has too few rows or clusters at its level {name!r} ({found}): merge "
                f"that level with another, or leave the {data.role} out"
            )
    return derived


def derived_from(data: Data, label: Any, columns: list[int]) -> Derived | None:
    """Those that are a curve in one of these columns, or its product with another, on some rows.

    They leave the feature free only where they have their commonest value, as a product has 0.
    """
    numeric = [
        f for f in data.features if f.levels is None and f.columns[0] in data.others(columns)
    ]
    candidates = [each.columns[0] for each in numeric]
    if not candidates:
        return None
    usual = np.array([_commonest(data.x[:, k]) for k in candidates])
    unusual = data.x[:, candidates] != usual
    found = np.zeros(len(candidates), bool)
    for column in columns:
        x = data.z[:, column]
        found |= _are_curves(x, data.z[:, candidates], unusual)
        found |= _are_products(x, data.z[:, data.others(columns)], data.z[:, candidates])
    found &= unusual.sum(axis=0) >= LEVEL_ROWS  # a few rows can be fitted exactly by chance
    if not found.any():
        return None
    free, names = ~unusual[:, found].any(axis=1), [numeric[k].name for k in np.flatnonzero(found)]
    values = (f"{name} is {value:.6g}" for name, value in zip(names, usual[found], strict=True))
    derived = Derived(names, "where " + " and ".join(values), float(free.mean()), data.role)
    if free.sum() < LEVEL_ROWS or not np.ptp(data.z[free][:, columns], axis=0).any():
        raise derived.error(label)
    return derived


def free_dimensions(data: Data, label: Any, columns: list[int]) -> int:
    """In how many directions these columns vary, given the controls made of the others."""
    if not data.spreads[columns].any():
        raise ValueError(f"the {data.role} {label!r} is constant: leave it out")
    rest = data.series.fit(data.controls(columns))
    variances = np.linalg.svd(rest.residuals(data.z[:, columns]), compute_uv=False) ** 2
    if not (free := np.count_nonzero(variances > 1e-8 * len(data.y))):
        raise determined(data, label, columns)
    return int(free)


def determined(data: Data, label: Any, columns: list[int]) -> ValueError:
    if data.absorbed and np.abs(data.series.within(data.z[:, columns])).max() < 1e-6:
        names = list(data.absorbed)
    else:
        names = _determining(data, columns)
    return ValueError(
        f"the {data.role} {label!r} is determined by {names or 'the other columns'}, so the data "
        f"cannot tell its part from theirs: drop a redundant column, or choose another {data.role}"
    )


def _commonest(column: Matrix) -> float:
    values, counts = np.unique(column, return_counts=True)
    return float(values[counts.argmax()])


def _are_curves(x: Matrix, columns: Matrix, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether each column is a curve in x, on its own rows."""
    order = x.argsort()
    x, columns, rows = x[order], columns[order], rows[order]
    return np.array([_is_curve(x[own], c[own]) for c, own in zip(columns.T, rows.T, strict=True)])


def _is_curve(x: Matrix, column: Matrix) -> bool:
    """Whether it follows the sorted x up and down, with two turns at the most."""
    if not len(x) or np.count_nonzero(column != _commonest(column)) < LEVEL_ROWS:
        return False  # so few rows can agree by chance
    steps, ties = np.diff(column), np.diff(x) == 0
    moves = np.abs(steps) > 1e-9
    if (moves & ties).any() or moves.sum() < min(np.count_nonzero(~ties) / 2, 30):
        return False  # it is no function of x, or only sorts x into a few bins
    return bool(np.count_nonzero(np.diff(np.sign(steps[moves]))) <= 2)


def _are_products(x: Matrix, factors: Matrix, columns: Matrix) -> NDArray[np.bool_]:
    """Whether each standardised column is a + b x + c w + d x w, with d not 0, for a factor w."""
    line = LeastSquares(x)
    w, xw, columns = (line.residuals(each) for each in (factors, x[:, None] * factors, columns))
    least = 1e-7 * len(x)
    w /= np.sqrt(np.maximum(np.square(w).sum(axis=0), least))
    xw -= w * (w * xw).sum(axis=0)
    xw /= np.sqrt(np.maximum(np.square(xw).sum(axis=0), least))
    before = np.square(columns).sum(axis=0) - np.square(w.T @ columns)
    after = before - np.square(xw.T @ columns)
    return np.asarray(((after < least) & (before > 1000 * least)).any(axis=0))


def _determining(data: Data, columns: list[int]) -> list[Any]:
    """A few features whose series explains these columns as well as all do, or else none."""
    kept = [each for each in data.features if set(each.columns) & set(data.others(columns))]
    if len(kept) > _MOST_SEARCHED:
        return []
    rows = max(_ROWS_SEARCHED, 10 * data.z.shape[1])
    z = data.z[:: math.ceil(len(data.y) / rows)]

    def unexplained(features: list[Feature]) -> float:
        series = expanded(z[:, [k for each in features for k in each.columns]], len(z) // 10)
        return float(np.square(LeastSquares(series).residuals(z[:, columns])).mean())

    if (by_all := unexplained(kept)) > 0.05:
        return []
    for each in kept.copy():
        if unexplained(fewer := [other for other in kept if other is not each]) < 3 * by_all + 1e-8:
            kept = fewer
    return [each.name for each in kept]

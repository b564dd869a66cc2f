"""A user's `groups` and `time` as a `Dependence`, and the sign of one that nobody declared."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from relusieve.data.categories import Codes
from relusieve.data.columns import Matrix, named_columns
from relusieve.data.dependence import INDEPENDENT, Clustered, Dependence, crossed
from relusieve.data.serial import FOR_FEW_PERIODS, Serial
from relusieve.data.two_way import TwoWay
from relusieve.data.vectors import per_row

_FEWEST_PERIODS = 5  # one for each fold
_ORDERED = (
    "integer", "floating", "mixed-integer-float", "decimal",
    "date", "datetime", "datetime64", "timedelta", "timedelta64", "period",
)  # fmt: skip
_CLEAR_CORRELATION, _CLEAR_EVIDENCE = 0.25, 4.5  # between neighbours; and in standard errors
_SORTED = 0.02  # y is sorted, perhaps within a few groups, if so few of its steps go against it


def read_dependence(X: Any, n: int, groups: Any, time: Any) -> Dependence:
    """`time` defaults to the dates or periods in X's index."""
    if time is None and isinstance(getattr(X, "index", None), pd.DatetimeIndex | pd.PeriodIndex):
        time = X.index
    ways = [Clustered(pd.factorize(per_row("groups", each, n))[0]) for each in _columns(groups)]
    if len(ways) == 2:
        coarser = [a for a, b in (ways, ways[::-1]) if _lie_within(b.codes, a.codes)]
        ways = coarser[:1] or ways
    if time is None:
        return TwoWay(*ways) if len(ways) == 2 else ways[0] if ways else INDEPENDENT
    serial = Serial(_periods(time, n))
    ways = [way for way in ways if not _lie_within(way.codes, serial.periods)]
    if len(ways) == 2:
        raise ValueError(
            "groups can have only one column beside time, unless one's clusters lie within the "
            "other's. Dates in X's index count as time"
        )
    return TwoWay(ways[0], serial) if ways and ways[0].codes.any() else serial


def undeclared_dependence(residuals: Matrix, y: NDArray[Any], dependence: Dependence) -> str | None:
    """A warning, if residuals clearly follow those of the row before, in a way that `dependence`
    does not allow for. Rows that are sorted by y have such residuals without depending."""
    if dependence.has_time:
        return None
    apart = np.ones(len(y) - 1, bool)
    for clusters in dependence.partitions:
        apart &= np.diff(clusters) != 0
    rises, falls = np.count_nonzero(y[1:] > y[:-1]), np.count_nonzero(y[1:] < y[:-1])
    if min(rises, falls) <= _SORTED * len(y) or not apart.any() or not np.ptp(residuals):
        return None
    ranks = stats.zscore(stats.rankdata(residuals))  # so that a few outliers count little
    products = (ranks[1:] * ranks[:-1])[apart]
    correlation, evidence = products.mean(), products.sum() / (np.linalg.norm(products) + 1e-99)
    if correlation < _CLEAR_CORRELATION or evidence < _CLEAR_EVIDENCE:
        return None
    return (
        f"The residuals of neighbouring rows are correlated ({correlation:.2f}), so validation and "
        "standard errors are too hopeful. If the rows are in time, pass each one's period as "
        "`time`; if they come in clusters, pass `groups`."
    )


def _columns(groups: Any) -> list[Any]:
    if groups is None:
        return []
    if (named := named_columns(groups)) is not None:
        columns = list(named.values())
    elif isinstance(groups, np.ndarray) and groups.ndim == 2:
        columns = list(groups.T)
    else:
        return [groups]
    if not 1 <= len(columns) <= 2:
        raise ValueError(f"groups must have one column or two, not shape {tuple(groups.shape)}")
    return columns


def _lie_within(inner: Codes, outer: Codes) -> bool:
    return bool(crossed(inner, outer).max() == inner.max())


def _periods(time: Any, n: int) -> Codes:
    if isinstance(getattr(time, "dtype", None), pd.CategoricalDtype) and time.dtype.ordered:
        codes = pd.Categorical(time).codes
        time = np.where(codes < 0, np.nan, codes)
    values = per_row("time", time, n)
    if (kind := pd.api.types.infer_dtype(values)) not in _ORDERED:
        raise ValueError(
            f"time must hold numbers, dates or periods, not {kind} values, whose order is not "
            "known: pandas.to_datetime reads dates from text"
        )
    try:
        periods, distinct = pd.factorize(values, sort=True)
    except TypeError as error:
        raise ValueError(f"time has values that cannot be put in order: {error}") from None
    if len(distinct) < _FEWEST_PERIODS:
        raise ValueError(
            f"time has {len(distinct)} period(s), too few for folds in time: it takes at least "
            f"{_FEWEST_PERIODS}. {FOR_FEW_PERIODS}"
        )
    return periods

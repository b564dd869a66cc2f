"""A user's `groups` and `time` as a `Dependence`."""

from typing import Any

import numpy as np
import pandas as pd

from relusieve.data.categories import Codes
from relusieve.data.clusters import FEWEST_CLUSTERS
from relusieve.data.columns import named_columns
from relusieve.data.dependence import INDEPENDENT, Clustered, Dependence, crossed
from relusieve.data.serial import FOR_FEW_PERIODS, Serial
from relusieve.data.two_way import TwoWay
from relusieve.data.vectors import per_row

_FEWEST_PERIODS = 5  # one for each fold
_DATES = pd.DatetimeIndex | pd.PeriodIndex
_ORDERED = (
    "integer", "floating", "mixed-integer-float", "decimal",
    "date", "datetime", "datetime64", "timedelta", "timedelta64", "period",
)  # fmt: skip


def read_dependence(X: Any, n: int, groups: Any, time: Any) -> Dependence:
    """Each of `groups` and `time` defaults to what X's index says."""
    units, dates = _in_index(getattr(X, "index", None))
    groups, time = units if groups is None else groups, dates if time is None else time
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


def _in_index(index: Any) -> tuple[Any, Any]:
    """Its units and its dates, or None for either. A panel's index has both as its two levels, and
    each counts if it has enough values for a standard error."""
    if isinstance(index, _DATES):
        return None, index
    if not isinstance(index, pd.MultiIndex) or index.nlevels != 2:
        return None, None
    units, dates = map(index.get_level_values, range(2))
    if isinstance(units, _DATES):
        units, dates = dates, units
    if isinstance(units, _DATES) or not isinstance(dates, _DATES):
        return None, None
    return _if_enough(units), _if_enough(dates)


def _if_enough(level: pd.Index) -> pd.Index | None:
    return level if level.nunique() >= FEWEST_CLUSTERS else None


def _columns(groups: Any) -> list[Any]:
    if groups is None:
        return []
    if isinstance(groups, pd.MultiIndex) and groups.is_unique:  # as labels, it would join no rows
        groups = groups.to_frame(name=list(range(groups.nlevels)))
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

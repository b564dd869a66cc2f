"""A study's results, cut into the cells that a summary describes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from relusieve.montecarlo.columns import Row, levels, truth_column
from relusieve.table import Table

_STATUSES = ("ok", "diverged", "failed")


def cells(results: pd.DataFrame, *names: str) -> Iterator[tuple[Row, pd.DataFrame]]:
    """By design, these columns and feature: each cell's labels and counts, and its ok rows.

    A lost replication has no feature, so it counts against all of them.
    """
    outer = levels(results, *names)
    for values, cell in results.groupby(outer, sort=False, dropna=False):
        statuses = cell["status"].to_numpy()
        replications = zip(cell["n"].tolist(), cell["replication"].tolist(), strict=True)
        counts = Counter(dict(zip(replications, statuses, strict=True)).values())
        labels: Row = dict(zip(outer, values, strict=True))
        labels["replications"] = counts.total()
        labels |= {status: counts[status] for status in _STATUSES}
        ok = cell if (is_ok := statuses == "ok").all() else cell[is_ok]
        if "feature" not in cell:
            yield labels, ok
        elif ok.empty:
            yield labels | {"feature": ""}, ok
        else:
            for feature, rows in ok.groupby(ok["feature"].fillna(""), sort=False):
                yield labels | {"feature": feature}, rows


def check_distinct(results: pd.DataFrame) -> None:
    keys = levels(results, "method", "n", "replication", "feature")
    if "replication" in keys and (repeated := results.duplicated(keys)).any():
        first = results.loc[repeated, keys].iloc[0].to_dict()
        raise ValueError(
            f"the results have several rows for {first}, which a summary would pool. Give each "
            "study's rows their own `design`, or if they are of one design, other `replication`s."
        )


def truth_in(truth: Mapping[Any, Any], design: Any) -> dict[str, float]:
    """The values that hold in every design, and over them this one's own."""
    own = truth.get(design)
    common = {name: value for name, value in truth.items() if not isinstance(value, Mapping)}
    return common | dict(own) if isinstance(own, Mapping) else common


def true_value(truth: Mapping[Any, Any], labels: Row, rows: pd.DataFrame, statistic: str) -> Any:
    """A number, or a Series with each replication's own, or None."""
    values = truth_in(truth, labels.get("design"))
    for name in [labels.get("feature", ""), statistic] if statistic == "estimate" else [statistic]:
        own = rows.get(truth_column(name))
        if own is not None and own.notna().any():
            return own.fillna(values[name]) if name in values else own
        if name in values:
            return values[name]
    return None


def as_table(records: list[Row], *index: str) -> Table:
    frame = pd.DataFrame(records)
    return Table(frame.set_index(levels(frame, *index)) if records else frame)

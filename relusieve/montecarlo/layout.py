"""A summary in a manuscript's layout: methods down, and sample sizes across."""

from typing import Any

import pandas as pd

from relusieve import checks
from relusieve.table import Table


def across_sizes(summary: Table, figures: list[str], digits: Any, errors: bool) -> Table:
    """Levels that have one value for all are left out, apart from the design and the method."""
    offered = [str(name) for name in summary if not str(name).endswith("_mcse")]
    figures = [checks.choice("each of figures", name, offered) for name in figures]
    lost = summary["replications"] - summary["ok"]
    texts = summary.compact(digits, errors=errors)[figures]
    if lost.any():  # a table must not hide them
        texts["lost"] = lost
    frame: Any = pd.DataFrame(texts).astype(object)
    for name in ("feature", "statistic"):
        if name in frame.index.names and len(frame.index.unique(name)) == 1:
            frame = frame.droplevel(name)
    rows = frame.index.droplevel("n").unique()
    wide: Any = frame.rename_axis(columns="figure").unstack("n", fill_value="").reindex(rows)
    if len(frame.columns) == 1:
        return Table(wide.droplevel("figure", axis=1))
    return Table(wide.rename_axis(columns=[None, "n"]))

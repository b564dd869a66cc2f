"""A frame of LaTeX, laid out as a journal's table."""

from pathlib import Path
from typing import Any

import pandas as pd

from relusieve.table.labels import for_latex
from relusieve.table.rounding import as_text, column_format

# With any of these, the user has a layout in mind.
_LAYOUT = {"columns", "header", "index", "index_names", "sparsify", "formatters"}


def write(frame: pd.DataFrame, buf: Any, sides: str, options: dict[str, Any]) -> str | None:
    """`sides` has each column's alignment."""
    options = {
        "column_format": "l" * frame.index.nlevels * options.get("index", True) + sides,
        "multicolumn_format": "c",
        "multirow": False,
        "na_rep": "",
    } | options
    is_free = not _LAYOUT & options.keys() and not options["multirow"]
    if is_free and all(frame.index.names) and not frame.empty:
        frame, options["index"] = _with_stub(_with_sizes(frame)), False
    encoding = options.pop("encoding", None) or "utf-8"
    text: str = frame.to_latex(None, escape=False, **options)
    if r"\begin{table}" in text:
        text = text.replace(r"\begin{tabular}", "\\centering\n\\begin{tabular}", 1)
    if buf is None:
        return text
    if hasattr(buf, "write"):
        buf.write(text)
    else:
        Path(buf).expanduser().write_text(text, encoding)
    return None


def _with_sizes(frame: pd.DataFrame) -> pd.DataFrame:
    """Columns of sample sizes are headed "n = 500": under a figure's name, only the first."""
    if frame.columns.names[-1] != "n":
        return frame
    levels = frame.columns.to_frame(index=False).astype(str)
    is_later = levels.iloc[:, 0].duplicated()
    levels["n"] = levels["n"].where(is_later, "$n = " + levels["n"] + "$")
    headings = pd.MultiIndex.from_frame(levels) if levels.shape[1] > 1 else pd.Index(levels["n"])
    return frame.set_axis(headings.set_names([None] * headings.nlevels), axis=1)


def _as_labels(level: "pd.Series[Any]") -> "pd.Series[Any]":
    if not pd.api.types.is_float_dtype(level):
        return level.astype(str)
    form = column_format(level.to_numpy(float))
    return level.map(lambda value: for_latex(as_text(value, form)))


def _with_stub(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows' labels as columns, without repeats, and with space between the outermost groups."""
    labels = frame.index.to_frame(index=False).apply(_as_labels)
    repeats = (labels == labels.shift()).cummin(axis=1)
    repeats.iloc[:, -1] = False
    labels = labels.mask(repeats, "")
    if repeats.iloc[:, 0].any():
        starts = ~repeats.iloc[:, 0] & (labels.index > 0)
        labels.iloc[:, 0] = labels.iloc[:, 0].mask(starts, r"\addlinespace " + labels.iloc[:, 0])
    if (above := frame.columns.nlevels - 1) > 0:
        labels.columns = pd.MultiIndex.from_tuples([("",) * above + (name,) for name in labels])
    return pd.concat([labels, frame.reset_index(drop=True)], axis=1)

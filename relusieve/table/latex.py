"""A frame of LaTeX, laid out as a journal's table."""

from pathlib import Path
from typing import Any

import pandas as pd

# With any of these, the user has a layout in mind.
_LAYOUT = {"columns", "header", "index", "index_names", "sparsify", "multirow", "bold_rows"}


def write(frame: pd.DataFrame, buf: Any, sides: str, options: dict[str, Any]) -> str | None:
    """`sides` has each column's alignment."""
    options = {
        "column_format": "l" * frame.index.nlevels * options.get("index", True) + sides,
        "multicolumn_format": "c",
        "na_rep": "",
    } | options
    if all(frame.index.names) and not _LAYOUT & options.keys() and "formatters" not in options:
        frame, options["index"] = _with_stub(_with_sizes(frame)), False
    encoding = options.pop("encoding", None) or "utf-8"
    text = frame.to_latex(escape=False, **{"multirow": False} | options)
    if r"\begin{table}" in text:
        text = text.replace(r"\begin{tabular}", "\\centering\n\\begin{tabular}", 1)
    if buf is None:
        return str(text)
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
    return frame.set_axis(headings, axis=1).rename_axis(columns=[None] * levels.shape[1])


def _with_stub(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows' labels as columns, without repeats, and with space between the outermost groups."""
    labels = frame.index.to_frame(index=False).astype(str)
    repeats = (labels == labels.shift()).cummin(axis=1)
    repeats.iloc[:, -1] = False
    labels = labels.mask(repeats, "")
    if repeats.iloc[:, 0].any():
        starts = ~repeats.iloc[:, 0] & (labels.index > 0)
        labels.iloc[:, 0] = labels.iloc[:, 0].mask(starts, r"\addlinespace " + labels.iloc[:, 0])
    if (above := frame.columns.nlevels - 1) > 0:
        labels.columns = pd.MultiIndex.from_tuples([("",) * above + (name,) for name in labels])
    return pd.concat([labels, frame.reset_index(drop=True)], axis=1)

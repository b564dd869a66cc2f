"""A DataFrame whose exports keep users' labels as text."""

import math
from collections.abc import Callable
from shutil import get_terminal_size
from typing import Any

import pandas as pd

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
    | {"[": "{[}", "*": "{*}"}  # at the start of a row, the line break before would take them
)


class Table(pd.DataFrame):
    """A DataFrame. `to_latex` escapes its text, and `to_csv` disarms spreadsheet formulas."""

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    @property
    def _constructor_sliced(self) -> type["_Column"]:
        return _Column

    def compact(self) -> "Table":
        """Each figure and its Monte Carlo standard error as one text, like "0.953 (0.012)"."""
        table = self.copy()
        for name in [name for name in self if f"{name}_mcse" in self]:
            pairs = zip(self[name], table.pop(f"{name}_mcse"), strict=True)
            table[name] = [_with_error(*pair) for pair in pairs]
        return table

    def __repr__(self) -> str:
        """A summary shows compactly and with every column, in blocks if the terminal is narrow."""
        if self.index.names == [None]:  # the results, which are long
            return super().__repr__()
        with pd.option_context(
            "display.max_columns", None, "display.width", get_terminal_size().columns
        ):
            return repr(pd.DataFrame(self.compact()))

    def _repr_html_(self) -> Any:
        frame: Any = pd.DataFrame(self.compact())
        return frame._repr_html_()

    def to_latex(self, *arguments: Any, escape: bool = True, **options: Any) -> Any:  # type: ignore[override]
        """As pandas', with four significant digits unless `float_format` says otherwise.

        Parameters
        ----------
        *arguments, **options
            As in pandas.
        escape : bool
            False leaves LaTeX in the labels as it is.
        """
        frame = self._with_text(lambda text: text.translate(_LATEX) if escape else text)
        defaults: dict[str, Any] = {"float_format": "{:.4g}".format, "na_rep": ""}
        return frame.to_latex(*arguments, escape=False, **defaults | options)

    def to_csv(self, *arguments: Any, **options: Any) -> Any:
        """As pandas', with an apostrophe before any text that a spreadsheet would run.

        Parameters
        ----------
        *arguments, **options
            As in pandas.
        """
        frame = self._with_text(lambda text: "'" * text.startswith(tuple("=+-@\t\r")) + text)
        return frame.to_csv(*arguments, **options)

    def _with_text(self, change: Callable[[str], str]) -> pd.DataFrame:
        def changed(value: Any) -> Any:
            return change(value) if isinstance(value, str) else value

        frame = pd.DataFrame(self).rename(index=changed, columns=changed)
        frame = frame.rename_axis(index=changed, columns=changed)
        return pd.DataFrame(
            frame.apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.map(changed))
        )


class _Column(pd.Series):
    """A Table's column. It exports as a Table does, and `unstack` makes one of it again."""

    @property
    def _constructor(self) -> type["_Column"]:
        return _Column

    @property
    def _constructor_expanddim(self) -> type[Table]:
        return Table

    def to_latex(self, *arguments: Any, **options: Any) -> Any:
        return self.to_frame().to_latex(*arguments, **options)

    def to_csv(self, *arguments: Any, **options: Any) -> Any:
        return self.to_frame().to_csv(*arguments, **options)


def _with_error(value: float, error: float) -> str:
    """Both to the error's second digit, if that is not far from the point."""
    if pd.isna(value):
        return ""
    if not 1e-7 < error < 1e7:
        return f"{value:.4g} ({error:.2g})"
    decimals = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:.{decimals}f} ({error:.{decimals}f})"

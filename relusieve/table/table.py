"""A DataFrame whose exports keep users' labels as text."""

from collections.abc import Callable, Mapping
from functools import partial
from shutil import get_terminal_size
from typing import Any

import numpy as np
import pandas as pd

from relusieve import checks
from relusieve.table import latex
from relusieve.table.labels import for_latex, for_spreadsheet, is_figure
from relusieve.table.rounding import as_text, column_format, with_error


class Table(pd.DataFrame):
    r"""A DataFrame. `to_latex` escapes its text, and `to_csv` disarms spreadsheet formulas.

    Text between ``\(`` and ``\)`` in a label is set as mathematics.

    Examples
    --------
    >>> import relusieve as rs
    >>> table = rs.Table({"coverage": [0.9531], "coverage_mcse": [0.0123]}, index=["=ols"])
    >>> table.compact().to_csv().splitlines()
    [',coverage', "'=ols,0.953 (0.012)"]
    """

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    @property
    def _constructor_sliced(self) -> type["_Column"]:
        return _Column

    def compact(
        self, digits: int | Mapping[str, int] | None = None, *, errors: bool = True
    ) -> "Table":
        """Each figure and its Monte Carlo standard error as one text, like "0.953 (0.012)".

        Parameters
        ----------
        digits : int or {column: int}, optional
            The decimals. By default a column has as many as show two digits of its typical error.
        errors : bool
            False leaves the errors out.

        Returns
        -------
        Table
        """
        table, decimals = self.copy(), self._decimals(digits)
        for name in [name for name in self if f"{name}_mcse" in self or name in decimals]:
            values, own = _floats(self[name]), np.full(len(self), np.nan)
            if f"{name}_mcse" in self:
                own = _floats(table.pop(f"{name}_mcse"))
            form = column_format(values, own, decimals.get(name))
            pairs = zip(values, own if errors else own * np.nan, strict=True)
            table[name] = [with_error(*pair, form) for pair in pairs]
        return table

    def _decimals(self, digits: int | Mapping[str, int] | None) -> dict[Any, int]:
        if digits is None:
            return {}
        floats = [name for name, kind in self.dtypes.items() if pd.api.types.is_float_dtype(kind)]
        figures = [name for name in floats if not str(name).endswith("_mcse")]
        if not isinstance(digits, Mapping):
            return dict.fromkeys(figures, checks.integer("digits", digits, 0, 20))
        if unknown := [name for name in digits if name not in figures]:
            raise ValueError(f"digits names {unknown}, but the table's figures are {figures}")
        return {k: checks.integer(f"digits[{k!r}]", each, 0, 20) for k, each in digits.items()}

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

    def to_latex(self, buf: Any = None, *, escape: bool = True, **options: Any) -> Any:  # type: ignore[override]
        """As pandas', with one number of decimals in each column. It needs only booktabs.

        Parameters
        ----------
        buf, **options
            As in pandas.
        escape : bool
            False leaves LaTeX in the labels as it is.
        """
        table = self if "float_format" in options else self._rounded(options.get("formatters"))
        shown = table if options.get("columns") is None else table.filter(options["columns"])
        sides = "".join("r" if _has_figures(column) else "l" for _, column in shown.items())
        frame, options = table._with_text(for_latex if escape else str, options)
        return latex.write(frame, buf, sides, options)

    def to_csv(self, *arguments: Any, **options: Any) -> Any:
        """As pandas', with an apostrophe before any text that a spreadsheet would run.

        Parameters
        ----------
        *arguments, **options
            As in pandas.
        """
        frame, options = self._with_text(for_spreadsheet, options)
        for name in options.keys() & {"header", "index_label"}:
            options[name] = _changed(for_spreadsheet, options[name])
        return frame.to_csv(*arguments, **options)

    def _rounded(self, formatters: Any) -> "Table":
        """Its floats as text, apart from those that have a formatter."""
        table = self.copy()
        for place, (name, column) in enumerate(self.items()):
            is_free = not formatters or (isinstance(formatters, Mapping) and name not in formatters)
            if is_free and pd.api.types.is_float_dtype(column):
                form = column_format(values := _floats(column))
                texts = [None if np.isnan(each) else as_text(each, form) for each in values]
                table.isetitem(place, np.array(texts, object))
        return table

    def _with_text(
        self, change: Callable[[str], str], options: dict[str, Any]
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        """A frame whose every text is changed, and the options with its names for the columns."""
        changed = partial(_changed, change)
        options = dict(options)
        if options.get("columns") is not None:
            columns = list(options["columns"])
            if unknown := [name for name in columns if name not in self]:
                raise KeyError(f"columns names {unknown}, which the table does not have")
            options["columns"] = changed(columns)
        if isinstance(formatters := options.get("formatters"), Mapping):
            options["formatters"] = {changed(name): each for name, each in formatters.items()}
        frame = pd.DataFrame(self).rename(index=changed, columns=changed)
        frame = frame.rename_axis(index=changed, columns=changed)
        cells = frame.apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.map(changed))
        return pd.DataFrame(cells), options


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


def _changed(change: Callable[[str], str], value: Any) -> Any:
    """Text, or the text within a list of labels or a label of several levels."""
    if type(value) in (list, tuple):
        return type(value)(_changed(change, each) for each in value)
    return change(value) if isinstance(value, str) else value


def _floats(column: "pd.Series[Any]") -> Any:
    return column.to_numpy(float, na_value=np.nan)


def _has_figures(column: "pd.Series[Any]") -> bool:
    return all(is_figure(str(each)) for each in column.dropna() if each != "")

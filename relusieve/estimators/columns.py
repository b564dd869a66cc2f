"""A user's X as a matrix of floats: checked, with each category as a column of its own."""

from collections.abc import Callable
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import check_array

from relusieve import checks

Matrix = NDArray[np.float64]

MOST_CATEGORIES = 256  # in a column; the rarest beyond these share one
_DATES = ("date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period")
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


def check_alignment(**arguments: Any) -> None:
    """Rows are matched by position, so pandas objects must agree on what each position is."""
    labelled = [
        (k, v.index) for k, v in arguments.items() if isinstance(v, pd.DataFrame | pd.Series)
    ]
    for name, index in labelled[1:]:
        if len(index) == len(labelled[0][1]) and not index.equals(labelled[0][1]):
            raise ValueError(
                f"the pandas indexes of {labelled[0][0]} and {name} disagree, so their rows may "
                f"not match: align them, or pass {name}.to_numpy() to match rows by position"
            )


def check_values(what: str, columns: dict[Any, NDArray[Any]]) -> None:
    """Refuses missing values, infinities and dates, and names their columns."""
    faults: dict[str, Callable[[NDArray[Any]], object]] = {
        "missing values (NaN)": lambda values: pd.isna(values).any(),
        "infinity": lambda values: values.dtype.kind == "f" and np.isinf(values).any(),
        "dates or times, which must first be made numbers": lambda values: _kind(values) in _DATES,
    }
    for fault, found in faults.items():
        if names := [name for name, values in columns.items() if found(values)]:
            where = f", in the columns {names}" if names != [what] else ""
            raise ValueError(f"{what} contains {fault}{where}")


class Feature(NamedTuple):
    """One of the user's columns, and its places in the matrix: a category's are its levels'."""

    name: Any
    columns: list[int]
    levels: list[str] | None = None


class Columns:
    """Learns from one X which columns are categories, and then reads any X that is like it."""

    def __init__(self) -> None:
        self.names: list[Any] | None = None
        self.categorical: list[int] = []
        self.encoder: OneHotEncoder | None = None
        self.declared: dict[int, list[str]] = {}  # categories that the user has put in an order

    @staticmethod
    def is_frame(X: Any) -> bool:
        return _as_frame(X) is not None

    def learn(self, X: Any) -> Matrix:
        if (frame := _as_frame(X)) is None:
            return _as_matrix(X)
        self.names, columns = list(frame.columns), _checked_columns(frame)
        schema = frame.schema  # each access looks at every column
        for index, (name, values) in enumerate(zip(self.names, columns, strict=True)):
            if schema[name] in (nw.Categorical, nw.Enum) or _is_text(name, values):
                self.categorical.append(index)
            if isinstance(kind := schema[name], nw.Enum):
                self.declared[index] = list(map(str, kind.categories))
            elif isinstance(X, pd.DataFrame) and isinstance(X[name].dtype, pd.CategoricalDtype):
                self.declared[index] = list(map(str, X[name].cat.categories))
        if self.categorical:
            encoder = OneHotEncoder(
                sparse_output=False, handle_unknown="warn", max_categories=MOST_CATEGORIES
            )
            self.encoder = encoder.set_output(transform="default").fit(self._labels(columns))
        return self._encode(columns)

    def read(self, X: Any) -> Matrix:
        if (frame := _as_frame(X)) is None:
            if self.categorical:
                raise ValueError("X must be a data frame, since the fitted one has categories")
            return _as_matrix(X)
        if self.names is not None and list(frame.columns) != self.names:
            raise ValueError(f"X must have the columns {self.names}, in that order, as in fit")
        return self._encode(_checked_columns(frame))

    def features(self, width: int) -> list[Feature]:
        """The user's columns, in a matrix of this width that `learn` returned."""
        names = self.names or range(width)
        numbers = [index for index in range(len(names)) if index not in self.categorical]
        found = {index: Feature(names[index], [at]) for at, index in enumerate(numbers)}
        start = len(numbers)
        for k, index in enumerate(self.categorical):
            assert self.encoder is not None
            rare = self.encoder.infrequent_categories_[k]
            levels = [
                each for each in self.encoder.categories_[k] if rare is None or each not in rare
            ]
            levels += ["the rarest"] * (rare is not None)
            at = dict(zip(levels, range(start, start := start + len(levels)), strict=True))
            order = [
                each for each in dict.fromkeys(self.declared.get(index, []) + levels) if each in at
            ]
            found[index] = Feature(names[index], [at[each] for each in order], order)
        return [found[index] for index in range(len(names))]

    def _labels(self, columns: list[NDArray[Any]]) -> NDArray[Any]:
        return np.column_stack(
            [columns[index].astype(str).astype(object) for index in self.categorical]
        )

    def _encode(self, columns: list[NDArray[Any]]) -> Matrix:
        """The numeric columns in their order, then the categories'."""
        parts = [values for index, values in enumerate(columns) if index not in self.categorical]
        if self.encoder is not None:
            parts.append(self.encoder.transform(self._labels(columns)))
        return _as_matrix(np.column_stack([part.astype(float) for part in parts]))


def _as_frame(X: Any) -> nw.DataFrame[Any] | None:
    if isinstance(X, np.ndarray):
        return None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) and frame.columns else None


def _as_matrix(X: Any) -> Matrix:
    # scikit-learn's check costs a tenth of a small network's training, so clean arrays skip it.
    if (
        type(X) is np.ndarray
        and X.dtype == float
        and X.ndim == 2
        and X.size
        and np.isfinite(X).all()
    ):
        return np.ascontiguousarray(X)
    if checks.has_masked(X):
        raise ValueError("X contains missing values (masked)")
    array = check_array(X, ensure_all_finite=False, input_name="X")
    check_values("X", dict(enumerate(array.T)))
    return np.ascontiguousarray(array, float)


def _checked_columns(frame: nw.DataFrame[Any]) -> list[NDArray[Any]]:
    columns = {name: frame.get_column(name).to_numpy() for name in frame.columns}
    check_values("X", columns)
    return list(columns.values())


def _kind(values: NDArray[Any]) -> str:
    return pd.api.types.infer_dtype(values, skipna=False)


def _is_text(name: Any, values: NDArray[Any]) -> bool:
    if _kind(values) in _NUMBERS:
        return False
    if _kind(values) != "string":
        raise ValueError(
            f"X's column {name!r} must hold numbers or text, not {_kind(values)} values"
        )
    labels = pd.Series(pd.unique(values))
    readable = {
        "numbers": pd.to_numeric(labels, errors="coerce").notna(),
        "dates": labels.str.match(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}"),
    }
    for kind, matches in readable.items():
        if len(labels) > 10 and matches.mean() > 0.9:
            raise ValueError(
                f"X's column {name!r} holds {kind} as text: make it numeric or categorical"
            )
    return True

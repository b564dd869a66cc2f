"""A user's X as a matrix of numbers and the codes of its categories, checked."""

import reprlib
import warnings
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array

from relusieve import checks
from relusieve.data.categories import UNKNOWN, Category, Codes, distinct
from relusieve.data.text import kind_of, spells_quantities

Matrix = NDArray[np.float64]

MOST_DUMMIES = 256  # for one category; one with more levels is taken in through their effects
_DATES = ("date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period")
_LABELLED = (pd.DataFrame, pd.Series)
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


def check_alignment(**arguments: Any) -> None:
    """Rows are matched by position, so pandas objects must agree on what each position is."""
    labelled = [(k, v.index) for k, v in arguments.items() if isinstance(v, _LABELLED)]
    for name, index in labelled[1:]:
        if len(index) == len(labelled[0][1]) and not index.equals(labelled[0][1]):
            raise ValueError(
                f"the pandas indexes of {labelled[0][0]} and {name} disagree, so their rows may "
                f"not match: align them, or pass {name}.to_numpy() to match rows by position"
            )


def check_values(
    what: str, columns: dict[Any, NDArray[Any]], labels: Collection[Any] = (), holes: bool = False
) -> None:
    """Refuses missing values unless `holes`; and infinities and dates, except in `labels`."""
    missing = "missing values (NaN)"
    faults: dict[str, Callable[[NDArray[Any]], object]] = {
        missing: lambda values: not holes and pd.isna(values).any(),
        "infinity": lambda values: values.dtype.kind == "f" and np.isinf(values).any(),
        "dates or times, which must first be made numbers": _has_dates,
    }
    for fault, found in faults.items():
        checked = [name for name in columns if fault == missing or name not in labels]
        if names := [name for name in checked if found(columns[name])]:
            where = f", in the columns {names}" if names != [what] else ""
            raise ValueError(f"{what} contains {fault}{where}")


def named_columns(table: Any) -> dict[Any, Any] | None:
    """A frame's columns, as its own library's series; or None if it is no frame."""
    frame = _as_frame(table)
    if frame is None:
        return None
    return {name: frame.get_column(name).to_native() for name in frame.columns}


def quantities(name: str, values: Any, n: int) -> Matrix:
    """A number for each row, or several."""
    if checks.has_masked(values):
        raise ValueError(f"{name} contains missing values (masked)")
    try:
        array = np.asarray(values.to_numpy() if hasattr(values, "to_numpy") else values)
    except ValueError:
        checks.refuse(name, "equally long in every row", values)
    if array.shape[:1] != (n,) or array.ndim > 2 or not array.size:
        raise ValueError(
            f"{name} must have one value for each of X's {n} rows, or k for each as ({n}, k), "
            f"not shape {array.shape}"
        )
    for column in array.reshape(n, -1).T:
        check_values(name, {name: column})
        if _kind(column) not in _NUMBERS:
            raise ValueError(f"{name} must hold numbers, not {_kind(column)} values")
    numbers = np.ascontiguousarray(array, float)
    check_values(name, {name: numbers.ravel()})  # an object can hide an infinity
    return numbers


class Feature(NamedTuple):
    """One of the user's columns, and its places in the matrix: a category's are its levels'."""

    name: Any
    columns: list[int]
    levels: list[str] | None = None


class Covariates(NamedTuple):
    numbers: Matrix
    codes: list[Codes]  # for each category

    def take(self, rows: NDArray[Any]) -> Self:
        return type(self)(self.numbers[rows], [each[rows] for each in self.codes])


class Columns:
    """Learns from one X which columns are categories, and then reads any X that is like it.

    With `holes` it takes missing values, which stay NaN among the numbers.
    """

    def __init__(self, holes: bool = False) -> None:
        self._holes = holes
        self._blank: list[Any] = []  # the columns that had no value, and so have no type
        self.names: list[Any] | None = None
        self.categories: list[Category] = []

    @staticmethod
    def is_frame(X: Any) -> bool:
        return _as_frame(X) is not None

    def learn(self, X: Any) -> Covariates:
        if (frame := _as_frame(X)) is None:
            return Covariates(_as_matrix(X, self._holes), [])
        self.names, declared = list(frame.columns), _declared_levels(frame)
        columns = self._checked(frame, list(declared))
        untyped = (name for name in columns if self._holes and name not in declared)
        self._blank = [name for name in untyped if pd.isna(columns[name]).all()]
        self.categories = [
            Category.of(name, values, declared.get(name, []))
            for name, values in columns.items()
            if name in declared or _is_text(name, _present(values))
        ]
        return self._covariates(columns)

    def restrict(self, x: Covariates, rows: NDArray[Any]) -> Covariates:
        """These rows of what `learn` returned. Levels that only the others have are forgotten."""
        x, codes = x.take(rows), []
        for index, (category, own) in enumerate(zip(self.categories, x.codes, strict=True)):
            kept, renumbered = np.unique(own, return_inverse=True)
            order = np.argsort(np.argsort(category.order)[kept]).tolist()
            levels = [category.levels[code] for code in kept]
            self.categories[index] = Category(category.name, levels, order)
            codes.append(renumbered)
        return Covariates(x.numbers, codes)

    def read(self, X: Any) -> Covariates:
        if (frame := _as_frame(X)) is None:
            if self.categories:
                raise ValueError("X must be a data frame, since the fitted one has categories")
            return Covariates(_as_matrix(X, self._holes), [])
        if self.names is not None and list(frame.columns) != self.names:
            raise ValueError(f"X must have the columns {self.names}, in that order, as in fit")
        columns = self._checked(
            frame, [category.name for category in self.categories] + self._blank
        )
        columns |= {name: np.full(len(frame), np.nan) for name in self._blank}
        x = self._covariates(columns)
        for category, codes in zip(self.categories, x.codes, strict=True):
            if len(new := _present(columns[category.name][codes == UNKNOWN])):
                warnings.warn(
                    f"X's column {category.name!r} has unknown categories in {len(new):,} row(s), "
                    f"{reprlib.repr(distinct(new)[1])}: they count as its average level",
                    stacklevel=4,
                )
        return x

    def matrix(self, x: Covariates, expanded: list[int]) -> Matrix:
        """The numbers, and then a dummy for each level of the categories at these places."""
        if not expanded:
            return x.numbers
        dummies = [x.codes[k][:, None] == range(len(self.categories[k].levels)) for k in expanded]
        return np.hstack([x.numbers, *dummies])

    def features(self, x: Covariates, expanded: list[int]) -> list[Feature]:
        """The user's columns within `matrix`. A category that is not expanded has no place."""
        start, found = x.numbers.shape[1], {}
        for k, category in enumerate(self.categories):
            order = category.order if k in expanded else []
            levels = [str(category.levels[code]) for code in order]
            found[category.name] = Feature(category.name, [start + code for code in order], levels)
            start += len(order)
        names = self.names or range(start)
        numeric = [name for name in names if name not in found]
        found |= {name: Feature(name, [place]) for place, name in enumerate(numeric)}
        return [found[name] for name in names]

    def number_names(self, count: int) -> list[Any]:
        """Those of so many columns of numbers."""
        categorical = {category.name for category in self.categories}
        return [name for name in self.names or range(count) if name not in categorical]

    def _checked(self, frame: nw.DataFrame[Any], labels: list[Any]) -> dict[Any, NDArray[Any]]:
        columns = _arrays(frame)
        check_values("X", columns, labels, self._holes)
        return columns

    def _covariates(self, columns: dict[Any, NDArray[Any]]) -> Covariates:
        codes = {each.name: each.codes(columns[each.name]) for each in self.categories}
        numeric = [_numbers(name, values) for name, values in columns.items() if name not in codes]
        if not (n := len(next(iter(columns.values())))):
            raise ValueError("X has no rows")
        numbers = _as_matrix(np.column_stack(numeric), self._holes) if numeric else np.empty((n, 0))
        return Covariates(numbers, list(codes.values()))


def _as_frame(X: Any) -> nw.DataFrame[Any] | None:
    if isinstance(X, np.ndarray):
        return None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) and frame.columns else None


def _arrays(frame: nw.DataFrame[Any]) -> dict[Any, NDArray[Any]]:
    """pandas' floats are taken together: one by one, they cost far more than a prediction."""
    native, floats = frame.to_native(), {}
    if isinstance(native, pd.DataFrame):
        places = np.flatnonzero([kind == np.dtype(float) for kind in native.dtypes])
        block = native if len(places) == native.shape[1] else native.take(places, axis=1)
        floats = dict(zip(block.columns, block.to_numpy().T, strict=True))
    return {
        name: floats[name] if name in floats else frame.get_column(name).to_numpy()
        for name in frame.columns
    }


def _as_matrix(X: Any, holes: bool) -> Matrix:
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
        if not holes:
            raise ValueError("X contains missing values (masked)")
        X = np.ma.array(X, dtype=object).filled(np.nan)
    cells = np.asarray(X) if isinstance(X, list | tuple | np.ndarray) else np.empty(0)
    if cells.dtype == object and pd.isna(cells).any():
        X = np.where(pd.isna(cells), np.nan, cells)  # NumPy cannot convert pandas' NA
    array = check_array(X, ensure_all_finite=False, input_name="X")
    check_values("X", dict(enumerate(array.T)), holes=holes)
    return np.ascontiguousarray(array, float)


def _declared_levels(frame: nw.DataFrame[Any]) -> dict[Any, list[Any]]:
    """For each categorical column, its levels in the user's order, if it has one."""
    declared: dict[Any, list[Any]] = {}
    native = frame.to_native()
    for name, kind in frame.schema.items():
        if kind not in (nw.Categorical, nw.Enum):
            continue
        if isinstance(native, pd.DataFrame) and native[name].dtype == "category":
            declared[name] = distinct(native[name].cat.categories.to_numpy())[1]
        else:
            declared[name] = list(kind.categories) if isinstance(kind, nw.Enum) else []
    return declared


def _present(values: NDArray[Any]) -> NDArray[Any]:
    return values[~pd.isna(values)]


def _has_dates(values: NDArray[Any]) -> bool:
    return values.dtype.kind not in "biuf" and _kind(_present(values)) in _DATES


def _kind(values: NDArray[Any]) -> str:
    return pd.api.types.infer_dtype(values, skipna=False)


def _numbers(name: Any, values: NDArray[Any]) -> Matrix:
    if values.dtype.kind in "biuf":
        return values.astype(float)
    if len(present := _present(values)) and _kind(present) not in _NUMBERS:
        raise ValueError(
            f"X's column {name!r} must hold numbers, as in fit, not {_kind(present)} values"
        )
    numbers = np.full(len(values), np.nan)
    numbers[~pd.isna(values)] = present.astype(float)
    return numbers


def _is_text(name: Any, values: NDArray[Any]) -> bool:
    if not len(values) or _kind(values) in _NUMBERS:
        return False
    if _kind(values) != "string":
        raise ValueError(
            f"X's column {name!r} must hold numbers or text, not {_kind(values)} values"
        )
    if spells_quantities(labels := distinct(values)[1], len(values)):
        raise ValueError(
            f"X's column {name!r} holds {kind_of(labels)} as text, {reprlib.repr(labels)}: make it "
            "numeric, or categorical if these are names"
        )
    return True

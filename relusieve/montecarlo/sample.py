"""One replication's data, and true values."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from relusieve import checks


class MisuseError(ValueError):
    """A study is wrongly put together. Unlike a replication's failure, this stops it."""


@dataclass(frozen=True)
class Sample:
    """One replication's data.

    Parameters
    ----------
    x : array of (n, d) or (n,), or a data frame
    y : array of (n,)
    f0 : array of (n,), optional
        The true function at each row. Without it there is no `rho2`.
    groups : array of (n,) or (n, 2), optional
        Clusters, in one way or two, for any method whose `fit` takes `groups`.
    time : array of (n,), optional
        Each row's period, for any method whose `fit` takes `time`.
    sample_weight : array of (n,), optional
        For any method whose `fit` takes them. The study's own scores weigh all rows equally.
    data : {name: array of (n,) or (n, k)}, or a DataFrame, optional
        More columns, for any method whose `fit` takes `data`.
    truth : {name: value}, optional
        This replication's own true values, which take the place of the design's.
    test : Sample, optional
        New rows with the same true function, for `test_rho2`.

    Examples
    --------
    A design that is a function, here with errors that are shared within clusters of ten:

    >>> import numpy as np
    >>> import relusieve as rs
    >>> def clustered(rng, n):
    ...     x, groups = rng.random(n), np.arange(n) // 10
    ...     shocks = rng.normal(size=groups.max() + 1)
    ...     y = 2 * x + shocks[groups] + rng.normal(size=n)
    ...     return rs.Sample(x, y, f0=2 * x, groups=groups)
    >>> clustered(np.random.default_rng(0), 50).x.shape
    (50, 1)
    """

    x: Any
    y: Any
    f0: Any = None
    groups: Any = None
    _: KW_ONLY
    time: Any = None
    sample_weight: Any = None
    data: Any = None
    truth: Mapping[Any, Any] | None = None
    test: "Sample | None" = None

    def __post_init__(self) -> None:
        x = self.x if hasattr(self.x, "columns") else np.asarray(self.x)
        if len(x.shape) not in (1, 2):
            raise MisuseError(f"a sample's x must have shape (n,) or (n, d), not {x.shape}")
        checked = {"x": x if len(x.shape) == 2 else x[:, None]}
        checked["y"] = column("a sample's y", self.y, len(x))
        for name in ("f0", "time", "sample_weight"):
            if getattr(self, name) is not None:
                checked[name] = column(f"a sample's {name}", getattr(self, name), len(x))
        if self.groups is not None:
            checked["groups"] = _clusters(self.groups, len(x))
        if self.data is not None:
            checked["data"] = _named_columns(self.data, len(x)) or None
        if self.truth is not None:
            checked["truth"] = true_values("a sample's truth", self.truth, allow_missing=True)
        checks.settle(self, **checked)
        if self.test is None:
            return
        if not isinstance(self.test, Sample):
            raise MisuseError(f"a sample's test must be a Sample, not {type(self.test).__name__}")
        if self.test.x.shape[1] != self.x.shape[1]:
            raise MisuseError(
                f"a sample's test must have as many columns as its x, not {self.test.x.shape[1]}"
            )


def column(name: str, values: ArrayLike, n: int) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape not in ((n,), (n, 1)):
        raise MisuseError(
            f"{name} must have one value for each of {n} rows, not shape {array.shape}"
        )
    return array.reshape(n)


def flattened(named: Any) -> dict[str, Any]:
    """Each entry under its name as text. A vector b becomes b[0], b[1] and so on."""
    flat: dict[str, Any] = {}
    for name, value in named.items():
        if checks.is_sequence(value):
            flat |= {f"{name}[{index}]": each for index, each in enumerate(value)}
        else:
            flat[str(name)] = value.item() if isinstance(value, np.ndarray) else value
    return flat


def true_values(owner: str, truth: Any, allow_missing: bool = False) -> dict[str, float]:
    """With `allow_missing`, NaN says that a replication has no such value."""
    if not isinstance(truth, Mapping | pd.Series):
        raise MisuseError(f"{owner} must be a dict from names to true values, not {truth!r}")
    values = {}
    for name, value in flattened(truth).items():
        is_missing = allow_missing and isinstance(value, float) and math.isnan(value)
        try:
            values[name] = math.nan if is_missing else checks.real(f"{owner}[{name!r}]", value)
        except ValueError as error:
            raise MisuseError(str(error)) from None
    return values


def _clusters(groups: Any, n: int) -> NDArray[Any]:
    array = np.asarray(groups)
    if array.shape not in ((n,), (n, 1), (n, 2)):
        raise MisuseError(
            f"a sample's groups must have one value for each of {n} rows, or two for two-way "
            f"clusters, not shape {array.shape}"
        )
    return array if array.shape == (n, 2) else array.reshape(n)


def _named_columns(data: Any, n: int) -> dict[str, NDArray[Any]]:
    if not isinstance(data, Mapping) and not hasattr(data, "columns"):
        raise MisuseError(f"a sample's data must be a dict of columns, not {type(data).__name__}")
    names = data if isinstance(data, Mapping) else data.columns
    columns = {name: np.asarray(data[name]) for name in names}
    for name, values in columns.items():
        if values.shape[:1] != (n,):
            raise MisuseError(
                f"a sample's data[{name!r}] must have {n} rows, not shape {values.shape}"
            )
    return columns

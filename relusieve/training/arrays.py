"""Users' data as the kernels read them: finite, C-ordered float32, with an axis for networks."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relusieve import checks
from relusieve._kernels import MOST_ROWS
from relusieve.training import memory

Floats = NDArray[np.float32]

_FLOAT32 = np.dtype(np.float32)
_SMALL = 10_000  # values, beyond which BLAS would start threads


class Census:
    """Finds the number of networks, R, from everything that may be given once or R times."""

    def __init__(self) -> None:
        self.networks, self._witness = 1, ""

    def count(self, name: str, size: int) -> None:
        if size != 1 and self._witness and size != self.networks:
            raise ValueError(
                f"{name} is for {size:,} networks, but {self._witness} is for {self.networks:,}"
            )
        if size != 1:
            self.networks, self._witness = size, name

    def admit(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        """Counts an array's leading axis. If that only repeats one entry, it is left out."""
        if len(array) == 1:
            return array
        self.count(name, len(array))
        return array[:1] if array.strides[0] == 0 else array


def numbers(name: str, values: Any) -> NDArray[Any]:
    """A non-empty array of real numbers, not copied if it is one already."""
    is_plain = type(values) is np.ndarray and not values.dtype.hasobject
    array = values if is_plain else _as_array(name, values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not values of type {array.dtype}")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    return array


def _as_array(name: str, values: Any) -> NDArray[Any]:
    if checks.has_masked(values):
        raise ValueError(f"{name} has masked values")
    if isinstance(values, range):  # which NumPy would walk through, however long
        checks.integer(f"the length of {name}", len(values), 0, MOST_ROWS)
    try:
        array = np.asarray(values)
        if array.dtype == object and not any(isinstance(v, str | bytes) for v in array.flat):
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    return array


def _is_finite(array: Floats) -> bool:
    """A small array's sum of squares settles it four times as quickly, unless that overflows."""
    if array.size <= _SMALL and math.isfinite(np.vdot(array, array)):
        return True
    return math.isfinite(array.min()) and math.isfinite(array.max())


def float32(name: str, array: NDArray[Any]) -> Floats:
    result, flags = array, array.flags
    if not (array.dtype == _FLOAT32 and flags.c_contiguous and flags.aligned):
        memory.require(f"{name} as float32", 4 * array.size)
        with np.errstate(over="ignore", under="ignore"):
            result = array.astype(_FLOAT32, order="C")
    if not _is_finite(result):
        value = array.flat[np.argmin(np.isfinite(result))]
        fault = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else None
        raise ValueError(f"{name} contains {fault or f'{value:g}, which is beyond float32'}")
    return result


def inputs(values: Any, census: Census) -> Floats:
    """x, as (1 or R, n, d)."""
    x = numbers("x", values)
    if x.ndim not in (1, 2, 3):
        raise ValueError(f"x must have shape (n,), (n, d) or (R, n, d), not {x.shape}")
    x = x[None, :, None] if x.ndim == 1 else x[None] if x.ndim == 2 else x
    x = census.admit("x", x)
    if x.shape[1] > MOST_ROWS:
        size = memory.gibibytes(4 * x.size)
        raise ValueError(f"x has {x.shape[1]:,} rows ({size}), and the limit is {MOST_ROWS:,}")
    return float32("x", x)


def per_row(name: str, values: Any, n: int, census: Census) -> NDArray[Any]:
    """A value for each row of x, as (1 or R, n), still in its own type."""
    array = numbers(name, values)
    if array.shape[-2:] == (n, 1) and array.ndim <= 3:
        array = array[..., 0]
    if array.ndim not in (1, 2) or array.shape[-1] != n:
        raise ValueError(
            f"{name} must have shape ({n},) or (R, {n}) to match the {n} rows of x, "
            f"not {np.shape(values)}"
        )
    return census.admit(name, np.atleast_2d(array))


def sample_weights(values: Any, n: int, census: Census) -> Floats:
    """Weights of any scale, as (1 or R, n), each network's brought near 1 without rounding."""
    weights = per_row("sample_weight", values, n, census)
    if weights.min() < 0:
        raise ValueError("sample_weight contains a negative value")
    if weights.dtype.kind == "f":
        exponents = np.frexp(weights.max(axis=1, keepdims=True))[1]
        weights = np.ldexp(weights, -exponents, dtype=np.result_type(weights, np.float32))
    return float32("sample_weight", weights)

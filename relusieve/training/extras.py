"""A loss's named data and coefficients, as the kernels read them: side by side, in float32."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from relusieve import checks
from relusieve.losses import Shapes
from relusieve.training import arrays, memory
from relusieve.training.arrays import Census, Floats

Named = Mapping[str, ArrayLike]


def data_columns(data: Named | None, n: int, census: Census) -> tuple[Shapes, Floats | None]:
    """Each entry's shape for one row, and all the columns as (1 or R, n, columns)."""
    entries = {
        name: _per_row(f"data[{name!r}]", each, n, census) for name, each in _items("data", data)
    }
    shapes = Shapes((name, array.shape[2:]) for name, array in entries.items())
    return shapes, _side_by_side("data", shapes, entries, n)


def starting_coefficients(
    coefficients: Named | None, census: Census, known: Shapes | None = None
) -> tuple[Shapes, Floats | None]:
    """Each entry's shape, and all the values as (1 or R, coefficients).

    A list is one coefficient of several numbers. Only where an entry's shape is `known` can a
    leading axis give a start for each network.
    """
    entries = {}
    for name, values in _items("coefficients", coefficients):
        label = f"coefficients[{name!r}]"
        array = arrays.numbers(label, values)
        if array.ndim > (2 if known else 1):
            checks.refuse(label, "its starting value: a number, or a list of them", values)
        shape = dict(known or ()).get(name, array.shape[-1:])
        array = array[None] if array.ndim == len(shape) else array
        entries[name] = arrays.float32(label, census.admit(label, array))
    shapes = Shapes((name, array.shape[1:]) for name, array in entries.items())
    return shapes, _side_by_side("coefficients", shapes, entries)


def _items(name: str, named: Any) -> list[tuple[str, Any]]:
    """Sorted, so that the order in which they were given changes nothing."""
    if named is None:
        return []
    if not hasattr(named, "items") or not all(
        isinstance(key, str) and key for key, _ in named.items()
    ):
        checks.refuse(name, "a dict from the names of the loss's arguments to their values", named)
    items = sorted(named.items(), key=lambda item: item[0])
    if len(dict(items)) < len(items):
        checks.refuse(f"the names in {name}", "all different", [key for key, _ in items])
    return items


def _per_row(name: str, values: Any, n: int, census: Census) -> Floats:
    """As (1 or R, n) or (1 or R, n, k)."""
    array = arrays.numbers(name, values)
    if array.shape == (n, n) and census.networks != n:
        raise ValueError(
            f"{name} has shape ({n}, {n}), which could be (R, n) or (n, k). Give it as (R, n, 1) "
            "or (1, n, k)"
        )
    if array.ndim == 1 or (array.ndim == 2 and array.shape[1] != n):
        array = array[None]
    if array.ndim not in (2, 3) or array.shape[1] != n:
        raise ValueError(
            f"{name} must have shape ({n},) or (R, {n}), or for k columns ({n}, k) or (R, {n}, k), "
            f"to match the {n} rows of x, not {np.shape(values)}"
        )
    return arrays.float32(name, census.admit(name, array))


def _side_by_side(
    name: str, shapes: Shapes, entries: dict[str, NDArray[Any]], *rows: int
) -> Floats | None:
    if not entries:
        return None
    shape = (max(map(len, entries.values())), *rows, shapes.size)
    memory.require(name, 4 * int(np.prod(shape, dtype=object)))
    joined = np.empty(shape, np.float32)
    for each, part in shapes.split(joined).items():
        part[...] = entries[each]
    return joined

"""The shapes of a loss's arguments."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relusieve import checks

MOST_COLUMNS = MOST_COEFFICIENTS = 10_000


class Shapes(tuple[tuple[str, tuple[int, ...]], ...]):
    """Named values that lie side by side. Each is a number, of shape (), or k of them, (k,)."""

    __slots__ = ()

    @property
    def size(self) -> int:
        return sum(math.prod(shape) for _, shape in self)

    def split(self, values: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """From (..., size) to views of (...) or (..., k), by name."""
        named, start = {}, 0
        for name, shape in self:
            end = start + math.prod(shape)
            named[name] = values[..., start:end] if shape else values[..., start]
            start = end
        return named

    def unstack(self, named: Mapping[str, Any]) -> list[NDArray[Any]]:
        """From arrays of (...) or (..., k), by name, to `size` arrays of (...)."""
        parts = []
        for name, shape in self:
            array = np.asarray(named[name])
            parts += list(np.moveaxis(array, -1, 0)) if shape else [array]
        return parts


@dataclass(frozen=True)
class Signature:
    """What a loss is given for one row, besides y."""

    outputs: int | None = None  # None for one number, as in `Sieve`
    data: Shapes = field(default_factory=Shapes)
    coefficients: Shapes = field(default_factory=Shapes)

    def __post_init__(self) -> None:
        checks.integer("the number of columns in data", self.data.size, 0, MOST_COLUMNS)
        checks.integer("the number of coefficients", self.coefficients.size, 0, MOST_COEFFICIENTS)

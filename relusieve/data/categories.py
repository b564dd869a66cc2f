"""A categorical column's levels, and each row's code among them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

Codes = NDArray[np.intp]  # each row's level, numbered from 0

UNKNOWN = -1


@dataclass(frozen=True)
class Category:
    """If any value is missing, the last level is None."""

    name: Any
    levels: list[Any]  # those that occur, sorted by their text, so that no declared order matters
    order: list[int]  # the codes as the user declared their levels, or else as they are

    @classmethod
    def of(cls, name: Any, values: NDArray[Any], declared: Iterable[Any]) -> Self:
        which, labels = distinct(values)
        levels = sorted(labels, key=str) + [None] * bool((which < 0).any())
        code_of = {level: code for code, level in enumerate(levels)}
        first = [code_of[level] for level in declared if level in code_of]
        return cls(name, levels, list(dict.fromkeys([*first, *range(len(levels))])))

    def codes(self, values: NDArray[Any]) -> Codes:
        """Levels are matched by value, so 2.0 is 2. A level that `of` never saw is UNKNOWN."""
        which, labels = distinct(values)
        code_of = {level: code for code, level in enumerate(self.levels)}
        codes = [code_of.get(label, UNKNOWN) for label in labels]
        named = [level for level in self.levels if level is not None]
        # A file reader or Polars may have made text of numbers, but the text "02" is not "2".
        if UNKNOWN in codes and not all(isinstance(x, str) for x in [*named, *labels]):
            by_reading: dict[object, int] = {}
            for code, reading in enumerate(map(_reading, named)):
                by_reading[reading] = UNKNOWN if reading in by_reading else code
            codes = [
                by_reading.get(_reading(label), UNKNOWN) if code == UNKNOWN else code
                for label, code in zip(labels, codes, strict=True)
            ]
        return np.array([*codes, code_of.get(None, UNKNOWN)], np.intp)[which]


def distinct(values: NDArray[Any]) -> tuple[Codes, list[Any]]:
    """Each row's place among the distinct values, or -1 if it is missing; and those values."""
    which, labels = pd.factorize(values)
    if labels.dtype == np.float32:  # its 0.1 is meant as 0.1
        labels = labels.astype(str).astype(float)
    return which, pd.Index(labels, tupleize_cols=False).tolist()


def dummies(codes: Sequence[Codes], sizes: Sequence[int]) -> sparse.csr_array:
    """A column for each level of each category. An unknown level has a 1 in none."""
    blocks = []
    for own, size in zip(codes, sizes, strict=True):
        rows = np.flatnonzero(own != UNKNOWN)
        blocks.append(sparse.csr_array((np.ones(len(rows)), (rows, own[rows])), (len(own), size)))
    return sparse.csr_array(sparse.hstack(blocks))


def _reading(label: Any) -> object:
    """The number that a label's text spells, exactly; or else that text."""
    with suppress(InvalidOperation):
        if (number := Decimal(str(label))).is_finite():
            return number
    return str(label)

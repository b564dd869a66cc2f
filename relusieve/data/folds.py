"""Dealing rows, or sets of them, out into folds."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from relusieve.data.categories import Codes
from relusieve.data.columns import Matrix

FEW_VALUES = 10  # in a column that is taken for discrete


class Split(NamedTuple):
    """One fold, as masks of the rows."""

    training: NDArray[np.bool_]
    held_out: NDArray[np.bool_]


def count_folds(rows: int) -> int:
    return 10 if rows < 200 else 5


def balanced_folds(
    values: NDArray[Any], rows: int, rng: np.random.Generator, count: int | None = None
) -> Codes:
    """A fold for each value. Each run of `count` neighbouring values is dealt out at random."""
    size = len(values)
    count = min(count or count_folds(rows), size)
    order = np.lexsort([rng.random(size), values])
    fold = np.empty(size, np.intp)
    deals = rng.random((math.ceil(size / count), count)).argsort(axis=1)
    fold[order] = deals.ravel()[:size]
    return fold


def splits_of(fold: Codes) -> list[Split]:
    return [Split(fold != k, fold == k) for k in range(fold.max() + 1)]


def copies_of_rows(
    z: Matrix, y: NDArray[Any], rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """One row of each set of copies, and each row's set.

    Rows also repeat by chance when the inputs are discrete. Then equal inputs have unequal y, or no
    column has many values, and holding out all the repeats would hide their cell.
    """
    by_x = (z * rng.normal(size=z.shape[1])).sum(axis=1)
    _, first, group = np.unique(by_x + 1j * y, return_index=True, return_inverse=True)
    if (
        len(first) < len(group)
        and len(first) <= 1.05 * len(np.unique(by_x))
        and any(len(np.unique(column)) > FEW_VALUES for column in z.T)
    ):
        return first, group
    return np.arange(len(group)), np.arange(len(group))

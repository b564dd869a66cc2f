"""A piecewise-linear encoding of each column (Gorishniy, Rubachev and Babenko, 2022).

A ramp rises in a line between two neighbouring quantiles of one column, and is flat elsewhere. So
a unit that reads a column's ramps can follow fine detail in it, as a tree's splits do, and its l1
norm bounds that detail's total variation.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from relusieve.data import Matrix
from relusieve.fitting.defaults import RAMP_HEIGHT, ramps_per_column

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Ramps:
    """Each is RAMP_HEIGHT * (clip((z[column] - start) / width, 0, 1) - mean)."""

    columns: NDArray[np.intp]
    starts: Matrix
    widths: Matrix
    means: Matrix

    @classmethod
    def fit(cls, z: Matrix) -> Self | None:
        """None if there would be none. A column of two values is its own ramp."""
        has_inner_values = ((z > z.min(axis=0)) & (z < z.max(axis=0))).any(axis=0)
        count = ramps_per_column(len(z), int(has_inner_values.sum()))
        parts = []
        for column in np.flatnonzero(has_inner_values) if count else ():
            values = np.sort(z[:, column])
            knots = np.unique(values[np.arange(count + 1) * (len(z) - 1) // count])
            starts, widths = knots[:-1], np.diff(knots)
            means = [_rise(values, *ramp).mean() for ramp in zip(starts, widths, strict=True)]
            parts.append((np.full(len(starts), column), starts, widths, means))
        return cls(*map(np.concatenate, zip(*parts, strict=True))) if parts else None

    def __call__(self, z: NDArray[Any]) -> NDArray[np.float32]:
        """z, and then its ramps."""
        n, d = z.shape
        inputs = np.empty((n, d + len(self.columns)), np.float32)
        inputs[:, :d] = z
        for start in range(0, n, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            rises = _rise(z[rows, self.columns], self.starts, self.widths)
            inputs[rows, d:] = RAMP_HEIGHT * (rises - self.means)
        return inputs


def _rise(values: Matrix, start: Matrix, width: Matrix) -> Matrix:
    rise: Matrix = (values - start).clip(0, width) / width
    return rise

"""Numbers as a model can take them: with no holes, and none absurdly far from the training rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from relusieve.data.columns import Matrix
from relusieve.data.missing import Imputer

_REACH = 2.0  # widths of a column's range, by which a fit extends beyond it
_COMPANY = 4.0  # the reach that a column gains for each width by which another is out of its range
_FEWEST_HOLES = 5  # that a dummy marks. Fewer would lend it their noise.
_MOST_STRAYS = 20  # distinct values. More are a population of their own.

Mask = NDArray[np.bool_]


class Repaired(NamedTuple):
    numbers: Matrix
    marks: Mask  # a dummy for each column that often had holes in training
    strays: Mask  # the cells that were taken as missing
    held: Mask  # the cells that were held at the end of their reach


@dataclass(frozen=True)
class Repair:
    """Leaves alone every number within the training range."""

    imputer: Imputer
    low: Matrix  # the training range, without the strays
    high: Matrix
    floor: Matrix  # a stray lies beyond these. They are infinite where training had none.
    ceiling: Matrix
    marked: NDArray[np.intp]

    @classmethod
    def fit(cls, x: Matrix, y: NDArray[Any]) -> Self:
        ordered, counts = np.sort(x, axis=0), len(x) - np.isnan(x).sum(axis=0)  # NaN comes last

        def ends(trimmed: NDArray[np.intp]) -> Matrix:
            places = np.array([trimmed, counts - 1 - trimmed])
            return np.nan_to_num(np.take_along_axis(ordered, places, axis=0))

        # A hundredth of the rows may stray, or three; but none of under 30.
        most = np.minimum(np.maximum(counts // 100, 3), counts // 30)
        (low, high), (inner_low, inner_high) = ends(0 * counts), ends(most)
        varies = inner_high > inner_low  # which a rare dummy does not, once it is trimmed
        imputer = Imputer.fit(x, *np.where(varies, [inner_low, inner_high], [low, high]))
        floor, ceiling = np.full((2, x.shape[1]), [[-np.inf], [np.inf]])
        for j in np.flatnonzero(varies & (high - low > (1 + _REACH) * (inner_high - inner_low))):
            reach = _REACH * imputer.own_shares[j]
            floor[j] = -_ceiling(-x[:, j], y, most[j], reach)
            ceiling[j] = _ceiling(x[:, j], y, most[j], reach)
            meant = x[(floor[j] <= x[:, j]) & (x[:, j] <= ceiling[j]), j]
            low[j], high[j], counts[j] = meant.min(), meant.max(), len(meant)
        often = np.flatnonzero((counts > 0) & (len(x) - counts >= _FEWEST_HOLES))
        holes = ~((floor <= x) & (x <= ceiling))[:, often]
        patterns = {np.packbits(each).tobytes(): j for j, each in zip(often, holes.T, strict=True)}
        return cls(imputer, low, high, floor, ceiling, np.array([*patterns.values()], np.intp))

    def __call__(self, x: Matrix) -> Repaired:
        strays, held = np.zeros((2, *x.shape), bool)
        rows = np.flatnonzero(~((self.low <= x) & (x <= self.high)).all(axis=1))
        if not len(rows):
            return Repaired(x, strays[:, self.marked], strays, held)
        strays[rows] = (x[rows] < self.floor) | (x[rows] > self.ceiling)
        x = np.where(strays, np.nan, x)
        marks, lone = np.isnan(x[:, self.marked]), x[rows]
        within = self._within_reach(lone)
        held[rows] = ((within < lone) | (within > lone)) & (self.high > self.low)
        filled = self.imputer.fill(within)
        x[rows] = np.where(np.isnan(within), filled.clip(self.low, self.high), within)
        return Repaired(x, marks, strays, held)

    def _within_reach(self, x: Matrix) -> Matrix:
        """A column that the others all but determine cannot go far alone: a fit has seen nothing
        of such rows, and its slopes across them are noise. Together, they go as far as any."""
        width = self.high - self.low
        beyond = np.fmax(np.maximum(self.low - x, x - self.high), 0)
        excess = np.minimum(beyond, _REACH * width) / np.where(width > 0, width, 1)
        company = excess.sum(axis=1, keepdims=True) - excess
        reach = width * np.minimum(_REACH * self.imputer.own_shares + _COMPANY * company, _REACH)
        return x.clip(self.low - reach, self.high + reach)


def _ceiling(column: Matrix, y: NDArray[Any], most: int, reach: float) -> float:
    """Where the strays start: at most so many values, beyond a gap that is twice as wide as
    all the rest. A long tail has wide gaps of its own, so it takes a wider one."""
    values = np.sort(column[~np.isnan(column)])
    twentieth = len(values) // 20
    if not (bulk := values[-1 - twentieth] - values[twentieth]):
        return np.inf
    last, following = values[-1 - most : -1], values[-most:]
    width = last - values[most]
    limits = last + width * np.maximum(reach * width / (2 * bulk), _REACH)
    gaps = np.flatnonzero(following > limits)
    if not len(gaps) or len(np.unique(following[gaps[0] :])) > _MOST_STRAYS:
        return np.inf
    # A giant firm has giant sales too, while a slip of the finger leaves y ordinary.
    far, amounts = column > limits[gaps[0]], pd.to_numeric(y, errors="coerce")
    is_giant = (amounts[far] > amounts[~far].max()) | (amounts[far] < amounts[~far].min())
    return np.inf if is_giant.mean() >= 0.5 else float(limits[gaps[0]])

"""Numbers as a model can take them: with no holes, and none absurdly far from the training rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from relusieve.data.columns import Matrix
from relusieve.data.missing import Imputer
from relusieve.data.strays import GAP, Mask, Verdict, Witness, ceiling_of

_REACH = 2.0  # widths of a column's range, by which a fit extends beyond it
_COMPANY = 4.0  # the reach that a column gains for each width by which another is out of its range
_FEWEST_HOLES = 5  # that a dummy marks. Fewer would lend it their noise.
_UNLIMITED = np.array([[-np.inf], [np.inf]])


class Repaired(NamedTuple):
    numbers: Matrix
    marks: Mask  # a dummy for each column that often had holes in training
    strays: Mask  # the cells that were taken as missing
    held: Mask  # the cells that were held at the end of their reach, or of the range


@dataclass(frozen=True)
class Repair:
    """Leaves alone every number within the training range."""

    imputer: Imputer
    low: Matrix  # the training range, without the strays
    high: Matrix
    floor: Matrix  # a stray lies beyond these. They are infinite where training had none.
    ceiling: Matrix
    ends: Matrix  # (2, d): low and high where strays show that the effect stops there; else inf
    marked: NDArray[np.intp]

    @classmethod
    def fit(cls, x: Matrix, y: NDArray[Any]) -> Self:
        ordered, counts = np.sort(x, axis=0), len(x) - np.isnan(x).sum(axis=0)  # NaN comes last

        # A hundredth of the rows may stray, or three; but none of under 30.
        most = np.minimum(np.maximum(counts // 100, 3), counts // 30)
        extremes = ordered[[0 * counts, counts - 1, most, counts - 1 - most], np.arange(x.shape[1])]
        low, high, inner_low, inner_high = np.where(counts > 0, extremes, 0)
        varies = inner_high > inner_low  # which a rare dummy does not, once it is trimmed
        inner = np.where(varies, inner_low, low), np.where(varies, inner_high, high)
        imputer = Imputer.fit(x, *inner)
        limits, at_end = np.full((2, x.shape[1]), _UNLIMITED), np.zeros((2, x.shape[1]), bool)
        is_wide = varies & (high - low > (1 + GAP) * (inner_high - inner_low))
        for j in np.flatnonzero(is_wide).tolist():
            limits[0, j] = -ceiling_of(-x[:, j], y, most[j], imputer.own_shares[j])
            limits[1, j] = ceiling_of(x[:, j], y, most[j], imputer.own_shares[j])
        for side, j, verdict in _verdicts(x, y, limits, imputer, *inner):
            at_end[side, j] = verdict is Verdict.AT_END
            if verdict is Verdict.AS_GIVEN:
                limits[side, j] = _UNLIMITED[side, 0]
        floor, ceiling = limits
        for j in np.flatnonzero(np.isfinite(limits).any(axis=0)).tolist():
            meant = x[(floor[j] <= x[:, j]) & (x[:, j] <= ceiling[j]), j]
            low[j], high[j], counts[j] = meant.min(), meant.max(), len(meant)
        ends = np.where(at_end, [low, high], _UNLIMITED)
        often = np.flatnonzero((counts > 0) & (len(x) - counts >= _FEWEST_HOLES))
        holes = ~((floor[often] <= x[:, often]) & (x[:, often] <= ceiling[often]))
        patterns = {np.packbits(each).tobytes(): j for j, each in zip(often, holes.T, strict=True)}
        marked = np.array([*patterns.values()], np.intp)
        return cls(imputer, low, high, floor, ceiling, ends, marked)

    def __call__(self, x: Matrix) -> Repaired:
        strays, held = np.zeros((2, *x.shape), bool)
        inside = (self.low <= x) & (x <= self.high)
        if inside.all():
            return Repaired(x, strays[:, self.marked], strays, held)
        rows = np.flatnonzero(~inside.all(axis=1))
        given = x[rows]
        far, (first, last) = (given < self.floor) | (given > self.ceiling), self.ends
        lone = np.where(given < first, first, np.where(given > last, last, given))
        strays[rows] = far & (lone == given)
        lone[strays[rows]] = np.nan
        within = self._within_reach(lone)
        moved = (within < lone) | (within > lone) | (far & ~strays[rows])
        held[rows] = moved & (self.high > self.low)
        x, marks = x.copy(), np.zeros((len(x), len(self.marked)), bool)
        marks[rows] = (np.isnan(given) | far)[:, self.marked]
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


def _verdicts(
    x: Matrix, y: NDArray[Any], limits: Matrix, imputer: Imputer, low: Matrix, high: Matrix
) -> list[tuple[int, int, Verdict]]:
    """For each side of each column that has strays. `low` and `high` clip the columns' tails."""
    if np.isinf(limits).all():
        return []
    strays = np.array([x < limits[0], x > limits[1]])
    cells = strays[0] | strays[1]
    filled = imputer.fill(np.where(cells, np.nan, x.clip(low, high))).clip(low, high)
    witness = Witness(filled, y, clean=~cells.any(axis=1))
    return [
        (side, j, witness.verdict(x[:, j], j, strays[side, :, j], imputer.own_shares[j]))
        for side, j in np.argwhere(np.isfinite(limits)).tolist()
    ]

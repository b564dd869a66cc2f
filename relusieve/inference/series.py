"""The splines and products that the last stages regress on, and how many of them there are."""

from dataclasses import dataclass

import numpy as np

from relusieve.data import Codes, Dependence, Matrix, Weights
from relusieve.inference.fixed_effects import FixedEffects
from relusieve.inference.least_squares import LeastSquares
from relusieve.inference.splines import Basis, off_mass_points, spline_basis

_PIECES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
_ROWS_PER_PIECE = 15
_ROWS_PER_CONTROL, _MOST_CONTROLS = 10, 100  # beyond the columns themselves
_MASSES_PER_CONTROL = 2
_CLUSTERS_PER_COLUMN = 5
_MOST_CELLS = 2**25  # of those further columns. Fewer leave the estimate, but raise its allowance.


@dataclass(frozen=True)
class Series:
    """Least squares on one sample's rows, with their dependence, weights and fixed effects."""

    dependence: Dependence
    absorbed: FixedEffects | None
    weights: Weights

    def fit(self, *columns: Matrix) -> LeastSquares:
        return LeastSquares(*columns, absorbed=self.absorbed, weights=self.weights)

    def within(self, values: Matrix) -> Matrix:
        """Less their fixed effects, or else their mean."""
        if self.absorbed:
            return self.absorbed.within(values)
        if self.weights is None:
            return np.asarray(values - values.mean(axis=0))
        return np.asarray(values - self.weights @ values / self.weights.sum())

    def controls(self, z: Matrix) -> Matrix:
        """The columns, and as far as there is room, a spline in each and the products of pairs.

        Two nuisance fits shrink the same bends, and so err alike. That would be a bias, and least
        squares takes it out without shrinking.
        """
        room = min(self._free_rows(len(z)) // _ROWS_PER_CONTROL, _MOST_CONTROLS)
        room = min(room, _MOST_CELLS // len(z))
        while (series := self.within(expanded(z, room))).shape[1] > z.shape[1]:
            if self._has_room(z, series):
                break
            room = 2 * room // 3
        return series

    def undersmoothed_basis(self, x: Matrix, y: Matrix, controls: Matrix) -> Basis:
        """More pieces than would fit y best, so that the bias is small beside the standard error.

        No network has a say, so the knots are the same for every seed.
        """
        n = self._free_rows(len(x))
        spread_out = len(off_mass_points(x)) * n / len(x)
        most = max(int(spread_out) // _ROWS_PER_PIECE, 1)
        beside = self.fit(controls)
        y = beside.residuals(y)

        def criterion(pieces: int) -> float:
            fit = LeastSquares(beside.residuals(spline_basis(x, pieces)(x)), weights=self.weights)
            squares = len(y) * np.average(fit.residuals(y) ** 2, weights=self.weights) + 1e-12
            # Akaike's, but stricter, and more so where a saw's tooth could be fitted to each value.
            return float(n * np.log(squares) + 3 * pieces + pieces**2 / 16)

        best = min((each for each in _PIECES if each <= most), key=criterion)
        pieces = min(round(2 * best + spread_out**0.25 / 1.5), most)
        while pieces > 1 and not self._has_room(np.ones(len(x)), spline_basis(x, pieces)(x)):
            pieces = 4 * pieces // 5
        return spline_basis(x, pieces)

    def _free_rows(self, n: int) -> int:
        """Unequal weights make them worth fewer (Kish's effective size)."""
        free = self.absorbed.free_rows if self.absorbed else n
        if self.weights is None:
            return free
        return int(free * self.weights.mean() ** 2 / np.square(self.weights).mean())

    def _has_room(self, before: Matrix, after: Matrix) -> bool:
        """Columns that vary mostly between clusters could fit their means, and hide errors."""
        return all(self._has_room_in(each, before, after) for each in self.dependence.partitions)

    def _has_room_in(self, clusters: Codes, before: Matrix, after: Matrix) -> bool:
        room = (int(clusters.max()) + 1) / _CLUSTERS_PER_COLUMN
        if after.shape[1] <= room:
            return True
        spent, now = (self.fit(each).spent_between(clusters) for each in (before, after))
        return now - spent <= room


def expanded(z: Matrix, room: int) -> Matrix:
    """z, and about `room` more columns."""
    curved = [column for column in z.T if len(np.unique(column)) > 2]
    parts = [z]
    if curved and (pieces := min(room // len(curved) - 1, 4)) > 0:
        parts += [spline_basis(column, pieces, _MASSES_PER_CONTROL)(column) for column in curved]
        room -= (pieces + 1) * len(curved)
    if z.shape[1] * (z.shape[1] - 1) <= 2 * room:
        first, second = np.triu_indices(z.shape[1], 1)
        parts.append(z[:, first] * z[:, second])
    return np.column_stack(parts)

"""The linear last stage of each method, with the terms of its robust standard errors."""

import numpy as np

from relusieve.data import Codes, Dependence, Matrix, Weights, by_cluster
from relusieve.inference.fixed_effects import FixedEffects


class LeastSquares:
    """Regression on a constant, any fixed effects and these columns, which are of like size and
    may be redundant. By Frisch and Waugh, the effects are taken out of every other column first.

    With weights, it is ordinary least squares on rows that are multiplied by their roots.
    """

    def __init__(
        self, *columns: Matrix, absorbed: FixedEffects | None = None, weights: Weights = None
    ) -> None:
        design = np.column_stack([np.ones(len(columns[0])), *columns])
        self._absorbed, self._means = absorbed, np.zeros(design.shape[1])
        self._roots = np.ones(len(design)) if weights is None else np.sqrt(weights)
        if absorbed:
            self._means[1:] = np.average(design[:, 1:], axis=0, weights=weights)
            design[:, 1:] = absorbed.within(design[:, 1:])
        design *= self._roots[:, None]
        basis, sizes, directions = np.linalg.svd(design, full_matrices=False)
        rank = np.count_nonzero(sizes > 1e-7 * sizes[0])
        self._basis, self._inverse = basis[:, :rank], directions[:rank] / sizes[:rank, None]

    def residuals(self, y: Matrix) -> Matrix:
        y = self._absorbed.within(y) if self._absorbed else y
        roots = self._roots if y.ndim == 1 else self._roots[:, None]
        residuals: Matrix = y - self._basis @ (self._basis.T @ (roots * y)) / roots
        return residuals

    def weights(self, points: Matrix) -> Matrix:
        """The fit at each point is `y @ weights`. A point is like a row, with a 1 in front, and
        its fixed effects are the sample's average."""
        weights: Matrix = self._roots[:, None] * (self._basis @ self._coordinates(points))
        return weights

    def predict(self, y: Matrix, points: Matrix) -> Matrix:
        fitted: Matrix = (self._roots * y) @ self._basis @ self._coordinates(points)
        return fitted

    def coefficients(self, y: Matrix) -> Matrix:
        """The constant's, and then each column's. Of redundant columns they are the least."""
        coefficients: Matrix = (self._roots * y) @ self._basis @ self._inverse
        return coefficients

    def slope_weights(self, count: int = 1) -> Matrix:
        """The coefficients of the first `count` columns are `y @ slope_weights`."""
        return self.weights(np.eye(count, len(self._means), 1))

    def spent_between(self, clusters: Codes) -> float:
        """The degrees of freedom that go to fitting the clusters' means."""
        squares = np.square(by_cluster(self._roots[:, None] * self._basis, clusters)).sum(axis=1)
        return float(squares @ (1 / np.bincount(clusters, self._roots**2)))

    def errors(self, y: Matrix, dependence: Dependence, jackknife: bool) -> Matrix:
        """The residuals, enlarged by what the fit took from them.

        That is HC2, or with clusters CR2; or the `jackknife` over clusters or weighted rows, CR3
        or HC3. Blocks of periods count as clusters, and each way of depending adds what it lost.
        """
        residuals = self.residuals(y) * (self._absorbed.inflation if self._absorbed else 1)
        if dependence.labels is None:
            power = 1.0 if jackknife and np.ptp(self._roots) else 0.5
            factors = _enlargement(np.square(self._basis).sum(axis=1), power)
            return np.where(factors > 0, factors * residuals, residuals.std())
        power = 1.0 if jackknife else 0.5
        sets = (way.jackknife_sets for way in dependence.ways)
        scaled = self._roots * residuals
        lost = sum(self._lost(scaled, each, power) for each in sets if each is not None)
        factor = dependence.jackknife_factor if jackknife else 1
        return np.asarray(factor * (residuals + lost / self._roots))

    def _lost(self, residuals: Matrix, clusters: Codes, power: float) -> Matrix:
        """((I - H)^-power - I) times a cluster's residuals, for its block H of the hat matrix."""
        lost = np.empty_like(residuals)
        sizes, order = np.bincount(clusters), clusters.argsort(kind="stable")
        size_in_order = sizes[clusters[order]]
        for size in np.unique(sizes):
            rows = order[size_in_order == size].reshape(-1, size)
            axes, roots, _ = np.linalg.svd(self._basis[rows], full_matrices=False)
            along = np.einsum("gij,gi->gj", axes, residuals[rows])
            lost[rows] = np.einsum("gij,gj->gi", axes, along * (_enlargement(roots**2, power) - 1))
        return lost

    def _coordinates(self, points: Matrix) -> Matrix:
        coordinates: Matrix = self._inverse @ (points - points[:, :1] * self._means).T
        return coordinates


def _enlargement(leverage: Matrix, power: float) -> Matrix:
    """What is fitted exactly, by a dummy of its own say, leaves no residual to enlarge."""
    return np.where(leverage < 1 - 1e-9, np.maximum(1 - leverage, 1e-9) ** -power, 0)

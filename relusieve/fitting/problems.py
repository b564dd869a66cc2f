"""What is to be learnt from one sample, and how scores for it are judged and finished.

Scores have a column for each output, and then one for each of the loss's own coefficients.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from relusieve.data import Dependence, Folds, Matrix, Weights, centre_and_spread
from relusieve.fitting.defaults import RIDGE_PENALTIES
from relusieve.fitting.linear import fit_location, linear_scores
from relusieve.fitting.ramps import Ramps
from relusieve.losses import SQUARED, Loss, ResidualLoss

Rows = NDArray[np.intp] | slice
EVERY_ROW = slice(None)


@dataclass(frozen=True)
class Targets:
    """What networks learn. The scores are a linear model's, if any, plus scale times theirs."""

    values: list[NDArray[Any]]  # a y for each separate set of networks
    loss: Loss
    scale: float | Matrix = 1.0
    data: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    coefficients: Mapping[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Problem(ABC):
    z: Matrix  # the inputs as the networks see them
    n_linear: int  # so many enter a linear model; the rest are compressed copies
    y: NDArray[Any]
    weights: Weights  # with a mean of 1
    dependence: Dependence

    penalties: ClassVar[tuple[float, ...]]  # of linear models, the baseline's first
    has_residuals: ClassVar[bool] = True  # whether networks can learn what a linear model leaves
    is_convex: ClassVar[bool] = True  # whether an average of fits is sure to be as good as they are
    has_floor: ClassVar[bool] = True  # whether a perfect fit has a loss of 0

    @property
    def outputs(self) -> int | None:
        """Those of its networks' sieve."""
        return None

    @property
    def n_outputs(self) -> int:
        return self.outputs or 1

    @property
    def linked(self) -> list[int]:
        """The places among the scores of the coefficients that share an index with an output."""
        return []

    @property
    def is_least_squares(self) -> bool:
        return False

    @cached_property
    def inputs(self) -> NDArray[np.float32]:
        with np.errstate(over="ignore"):  # `train` names what is beyond float32
            return self.z.astype(np.float32, order="C")

    @cached_property
    def ramps(self) -> Ramps | None:
        return Ramps.fit(self.z[:, : self.n_linear])

    def inputs_with(self, ramps: bool) -> NDArray[np.float32]:
        return self._inputs_and_ramps if ramps else self.inputs

    @cached_property
    def _inputs_and_ramps(self) -> NDArray[np.float32]:
        return self.ramps(self.z) if self.ramps else self.inputs

    @property
    @abstractmethod
    def bounded_targets(self) -> list[NDArray[Any]]:
        """For each output, values whose means tell where it should be."""

    @abstractmethod
    def targets(self, line: Matrix | None = None) -> Targets:
        """For networks alone, or beside the linear model of these coefficients."""

    @abstractmethod
    def row_losses(self, scores: Matrix, rows: Rows) -> Matrix: ...

    @abstractmethod
    def working_residuals(self, scores: Matrix) -> Matrix:
        """Each row's downhill slope in each output. At the truth its mean given x is 0."""

    @abstractmethod
    def fit_linear(self, rows: Rows, penalty: float) -> Matrix: ...

    @abstractmethod
    def constant_scores(self) -> Matrix: ...

    def folds(self, rng: np.random.Generator) -> Folds:
        return self.dependence.folds(self.z, self.y, rng)

    def weights_of(self, rows: Rows) -> NDArray[np.float64]:
        return np.ones(len(self.y))[rows] if self.weights is None else self.weights[rows]

    def clipped(self, scores: Matrix) -> Matrix:
        return scores

    def bounded_losses(self, scores: Matrix, rows: Rows) -> Matrix:
        """For comparing candidates: one row with a wild input must not drown all the others."""
        return self.row_losses(self.clipped(scores), rows)

    def relative(self, risk: float) -> float:
        """A risk as a positive number, so that a ratio of two says how much better one is."""
        return risk

    def temperature(self, scores: Matrix, rows: Rows) -> float:
        return 1.0


@dataclass(frozen=True)
class Regression(Problem):
    loss: ResidualLoss

    penalties: ClassVar = RIDGE_PENALTIES

    @property
    def is_least_squares(self) -> bool:
        return self.loss == SQUARED

    @property
    def bounded_targets(self) -> list[NDArray[Any]]:
        """Outliers count little under a robust loss, and must not in a mean."""
        if not self.loss.is_robust:
            return [self.y]
        centre, spread = centre_and_spread(self.y, self.weights, robust=True)
        return [self.y.clip(centre - 4 * spread, centre + 4 * spread)]

    def targets(self, line: Matrix | None = None) -> Targets:
        if line is None:
            return Targets([self.y], self.loss)
        residuals = self.y - linear_scores(line, self.z)[:, 0]
        _, scale = centre_and_spread(residuals, self.weights, self.loss.is_robust)
        return Targets([residuals / scale], self.loss, scale)

    def row_losses(self, scores: Matrix, rows: Rows) -> Matrix:
        return self.loss.of(self.y[rows] - scores[..., 0])

    def working_residuals(self, scores: Matrix) -> Matrix:
        residuals = self.y - self.clipped(scores)[:, 0]
        slopes: Matrix = self.loss.of(residuals) / np.where(residuals, residuals, 1)
        return slopes[:, None]

    def fit_linear(self, rows: Rows, penalty: float) -> Matrix:
        return fit_location(
            self.z[rows, : self.n_linear], self.y[rows], self.weights_of(rows), self.loss, penalty
        )

    def clipped(self, scores: Matrix) -> Matrix:
        low, high = self.y.min(), self.y.max()
        return scores.clip(2 * low - high, 2 * high - low)

    def constant_scores(self) -> Matrix:
        return np.full((len(self.y), 1), self.offset(np.zeros((1, 1))))

    def offset(self, scores: Matrix) -> float:
        """The constant that, added to the scores, has the least loss."""
        return self.loss.best_constant(self.y - scores[:, 0], self.weights_of(EVERY_ROW))


def risk(problem: Problem, scores: Matrix, rows: Rows = EVERY_ROW) -> float:
    losses = problem.row_losses(scores, rows)
    if problem.weights is None:
        return float(losses.sum()) / len(losses)
    return float(np.average(losses, weights=problem.weights[rows]))

"""What is to be learnt from one sample, and how scores for it are judged and finished.

Scores have a column for each output: one, or one for each of three or more classes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from relusieve.data import Clusters, Folds, Matrix, Weights, centre_and_spread, make_folds
from relusieve.fitting.defaults import LOGISTIC_PENALTIES, RIDGE_PENALTIES
from relusieve.fitting.linear import cross_entropy, fit_location, fit_logistic, log_probabilities
from relusieve.losses import Logistic, ResidualLoss

Rows = NDArray[np.intp] | slice
EVERY_ROW = slice(None)
_WILD_LOGIT = 100.0
_SIGNIFICANT_GAIN = 2.0  # in log likelihood: about a 5% test of one parameter


@dataclass(frozen=True)
class _Sample:
    z: Matrix  # the inputs as the networks see them
    n_linear: int  # so many enter a linear model; the rest are compressed copies
    y: NDArray[Any]
    weights: Weights  # with a mean of 1
    clusters: Clusters

    @cached_property
    def inputs(self) -> NDArray[np.float32]:
        with np.errstate(over="ignore"):  # `train` names what is beyond float32
            return self.z.astype(np.float32)

    def folds(self, rng: np.random.Generator) -> Folds:
        return make_folds(self.z, self.y, self.clusters, rng)

    def weights_of(self, rows: Rows) -> NDArray[np.float64]:
        return np.ones(len(self.y))[rows] if self.weights is None else self.weights[rows]


@dataclass(frozen=True)
class Regression(_Sample):
    loss: ResidualLoss

    penalties: ClassVar = RIDGE_PENALTIES

    @property
    def targets(self) -> list[NDArray[Any]]:
        return [self.y]

    @property
    def bounded_targets(self) -> list[NDArray[Any]]:
        """For taking means. Outliers count little under a robust loss, and must not here."""
        if not self.loss.is_robust:
            return self.targets
        centre, spread = centre_and_spread(self.y, self.weights, robust=True)
        return [self.y.clip(centre - 4 * spread, centre + 4 * spread)]

    def row_losses(self, scores: Matrix, rows: Rows) -> Matrix:
        return self.loss.of(self.y[rows] - scores[..., 0])

    def fit_linear(self, rows: Rows, penalty: float) -> Matrix:
        return fit_location(
            self.z[rows, : self.n_linear], self.y[rows], self.weights_of(rows), self.loss, penalty
        )

    def temperature(self, scores: Matrix, rows: Rows) -> float:
        return 1.0

    def clipped(self, scores: Matrix) -> Matrix:
        """For comparing candidates: one row with a wild input must not drown all the others."""
        low, high = self.y.min(), self.y.max()
        return scores.clip(2 * low - high, 2 * high - low)

    def spread(self, residuals: Matrix) -> float:
        return centre_and_spread(residuals, self.weights, self.loss.is_robust)[1]

    def constant_scores(self) -> Matrix:
        return np.full((len(self.y), 1), self.offset(np.zeros((1, 1))))

    def offset(self, scores: Matrix) -> float:
        """The constant that, added to the scores, has the least loss."""
        return self.loss.best_constant(self.y - scores[:, 0], self.weights_of(EVERY_ROW))


@dataclass(frozen=True)
class Classification(_Sample):
    classes: int

    loss: ClassVar = Logistic()
    penalties: ClassVar = LOGISTIC_PENALTIES

    @cached_property
    def targets(self) -> list[NDArray[Any]]:
        if self.classes == 2:
            return [self.y == 1]
        return [self.y == k for k in range(self.classes)]

    @property
    def bounded_targets(self) -> list[NDArray[Any]]:
        return self.targets

    def row_losses(self, scores: Matrix, rows: Rows) -> Matrix:
        losses: Matrix = -(self._smoothed[rows] * log_probabilities(scores)).sum(axis=-1)
        return losses

    def fit_linear(self, rows: Rows, penalty: float) -> Matrix:
        return fit_logistic(
            self.z[rows, : self.n_linear],
            self.y[rows],
            self.weights_of(rows),
            self.classes,
            penalty,
        )

    def temperature(self, scores: Matrix, rows: Rows) -> float:
        """The factor that makes a softmax of these scores best. With two classes it is near 1."""
        return self.calibrate(scores, rows, offsets=False)[0]

    def constant_scores(self) -> Matrix:
        logs = np.log(self.weights_of(EVERY_ROW) @ self._smoothed)
        return np.tile(logs if self.classes > 2 else logs[1:] - logs[0], (len(self.y), 1))

    def clipped(self, scores: Matrix) -> Matrix:
        return scores.clip(-_WILD_LOGIT, _WILD_LOGIT)

    def calibrate(self, scores: Matrix, rows: Rows, offsets: bool = True) -> tuple[float, Matrix]:
        """A factor and offsets for out-of-fold scores. Without evidence they are 1 and 0."""
        weights, labels = self.weights_of(rows), self._smoothed[rows]
        # theta is the factor's logarithm and the offsets, each with a normal prior of precision 4.
        prior = np.full(1 + scores.shape[1] if offsets else 1, 4.0)

        def objective(theta: Matrix) -> tuple[float, Matrix]:
            factor = np.exp(theta[0])
            calibrated = factor * scores + (theta[1:] if offsets else 0)
            loss, slopes = cross_entropy(calibrated, labels, weights)
            gradient = np.r_[factor * (slopes * scores).sum(), slopes.sum(axis=0)][: len(theta)]
            value = loss + float(prior @ theta**2) / 2
            return value / len(scores), (gradient + prior * theta) / len(scores)

        best = minimize(objective, 0 * prior, jac=True, bounds=[(-5, 5)] * len(prior))
        gain = (objective(0 * prior)[0] - best.fun) * len(scores)
        theta = best.x if gain > _SIGNIFICANT_GAIN else 0 * prior
        return float(np.exp(theta[0])), theta[1:]

    @cached_property
    def _smoothed(self) -> Matrix:
        """The labels, smoothed by half a row: no sample of n rows proves certainty."""
        smoothing = 0.5 / (len(self.y) + 1)
        labels: Matrix = (self.y[:, None] == np.arange(self.classes)) * (1 - smoothing)
        return labels + smoothing / self.classes


Problem = Regression | Classification


def risk(problem: Problem, scores: Matrix, rows: Rows = EVERY_ROW) -> float:
    losses = problem.row_losses(scores, rows)
    if problem.weights is None:
        return float(losses.sum()) / len(losses)
    return float(np.average(losses, weights=problem.weights[rows]))

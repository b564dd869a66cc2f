"""The problems of a label. Scores are logits: the second's of two classes, or else each one's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from relusieve.data import Matrix
from relusieve.fitting.defaults import LOGISTIC_PENALTIES
from relusieve.fitting.linear import cross_entropy, fit_logistic, log_probabilities
from relusieve.fitting.problems import EVERY_ROW, Problem, Rows, Targets
from relusieve.losses import Logistic, Softmax

_WILD_LOGIT = 100.0
_SIGNIFICANT_GAIN = 2.0  # in log likelihood: about a 5% test of one parameter


@dataclass(frozen=True)
class Classification(Problem):
    """Each logit has its own networks, which tell its class from the rest."""

    classes: int

    penalties: ClassVar = LOGISTIC_PENALTIES
    has_residuals: ClassVar = False

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes

    @property
    def bounded_targets(self) -> list[NDArray[Any]]:
        return [self.y == k for k in range(self.classes)[-self.n_outputs :]]

    def targets(self, line: Matrix | None = None) -> Targets:
        return Targets(self.bounded_targets, Logistic())

    def row_losses(self, scores: Matrix, rows: Rows) -> Matrix:
        losses: Matrix = -(self._smoothed[rows] * log_probabilities(scores)).sum(axis=-1)
        return losses

    def working_residuals(self, scores: Matrix) -> Matrix:
        return -cross_entropy(scores, self._smoothed, np.ones(len(scores)))[1]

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


@dataclass(frozen=True)
class Multinomial(Classification):
    """Three or more classes, whose logits are the outputs of one network."""

    @property
    def outputs(self) -> int:
        return self.classes

    def targets(self, line: Matrix | None = None) -> Targets:
        return Targets([self.y], Softmax())

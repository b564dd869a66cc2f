"""Any loss on one sample, in float64; and the linear function that minimises it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from relusieve.data import Matrix, Observations
from relusieve.fitting.indices import Indices, Values, indices_of
from relusieve.fitting.problems import Rows
from relusieve.losses import Loss, Signature


@dataclass(frozen=True)
class Objective:
    """A point has the outputs and then the coefficients, once or for each row."""

    loss: Loss
    signature: Signature
    y: Matrix
    data: Mapping[str, NDArray[Any]]
    weights: Matrix

    @classmethod
    def of(cls, loss: Loss, signature: Signature, sample: Observations) -> Self:
        """The sample's y holds floats."""
        loss.tape(signature)  # which refuses outputs or data that do not suit the loss
        loss.check_targets(sample.y, signature.outputs)
        weights = np.ones(len(sample.y)) if sample.weights is None else sample.weights
        return cls(loss, signature, sample.y, sample.data, weights)

    @property
    def n_outputs(self) -> int:
        return self.signature.outputs or 1

    @property
    def indices(self) -> Indices:
        return indices_of(self.loss, self.signature)

    def take(self, rows: Rows) -> Self:
        data = {name: values[rows] for name, values in self.data.items()}
        return replace(self, y=self.y[rows], data=data, weights=self.weights[rows])

    def index_values(self, point: Matrix) -> Values:
        return self.indices.values(point, self.y, self.data)

    def losses(self, point: Matrix) -> Matrix:
        """Each row's. It is infinite outside the loss's domain."""
        losses = self.loss.tape(self.signature).loss(*self._arguments(point))
        return np.where(np.isfinite(losses), losses, np.inf)

    def risk(self, point: Matrix) -> float:
        with np.errstate(over="ignore"):
            return float(np.average(self.losses(point), weights=self.weights))

    def evaluate(self, point: Matrix) -> tuple[Matrix, Matrix]:
        """Each row's loss, and its slope in each parameter."""
        losses, *slopes, named = self.loss.tape(self.signature).evaluate(*self._arguments(point))
        parts = [part.reshape(*losses.shape, -1) for part in [*slopes, *named.values()]]
        return losses, np.concatenate(parts, axis=-1)

    def _arguments(self, point: Matrix) -> tuple[Any, ...]:
        f = point[..., : self.n_outputs] if self.signature.outputs else point[..., 0]
        coefficients = self.signature.coefficients.split(point[..., self.n_outputs :])
        return f, self.y, self.data, coefficients


class Frame(NamedTuple):
    """Standard coordinates for a loss's parameters, as z is for X: a point is the centre, plus its
    scores times the directions. Only a coefficient's direction moves coefficients."""

    centre: Matrix
    directions: Matrix  # a column for each parameter
    unit: float  # of the loss, whose curvature in each score is then near 1

    def point(self, scores: Matrix) -> Matrix:
        point: Matrix = self.centre + scores @ self.directions.T
        return point


def fit_scores(
    objective: Objective, frame: Frame, start: Matrix, z: Matrix | None = None, penalty: float = 0.0
) -> Matrix:
    """The linear model that, added to the scores `start`, has the least loss; or without z, the
    constant. It minimises sum(weights * losses) / unit + penalty |slopes|^2 / 2, by L-BFGS.

    A coefficient has an intercept and no slopes.
    """
    z = np.empty((len(objective.y), 0)) if z is None else z
    size, outputs, total = len(frame.centre), objective.n_outputs, objective.weights.sum()
    shares = objective.weights / total
    # The search is over principal components, each scaled so that its curvature is near 1.
    mean = shares @ z
    _, spreads, axes = np.linalg.svd((z - mean) * np.sqrt(shares)[:, None], full_matrices=False)
    basis = axes.T / np.sqrt(spreads**2 + penalty / total)
    components, ridge = (z - mean) @ basis, penalty / total * np.square(basis).sum(axis=0)[:, None]
    origin = frame.point(start)
    before = objective.losses(origin)

    def gain(theta: Matrix) -> tuple[float, Matrix]:
        intercepts, slopes = theta[:size], theta[size:].reshape(-1, outputs)
        scores = np.tile(intercepts, (len(z), 1))
        scores[:, :outputs] += components @ slopes
        with np.errstate(all="ignore"):
            losses, errors = objective.evaluate(origin + scores @ frame.directions.T)
            errors = shares[:, None] * errors @ frame.directions / frame.unit
            value = shares @ (losses - before) / frame.unit + np.sum(ridge * slopes**2) / 2
            gradient = np.r_[errors.sum(axis=0), (components.T @ errors[:, :outputs]).ravel()]
        # A step that overflows or leaves the domain meets a low plateau, and is then shortened.
        if not -np.inf < value < 10 or not np.isfinite(gradient).all():
            return 10.0, np.zeros_like(theta)
        gradient[size:] += (ridge * slopes).ravel()
        return value, gradient

    theta = np.zeros(size + len(spreads) * outputs)
    options: Any = {"maxiter": 200, "ftol": 1e-3 / len(z), "gtol": 1e-7}
    theta = minimize(gain, theta, jac=True, method="L-BFGS-B", options=options).x
    slopes = np.pad(basis @ theta[size:].reshape(-1, outputs), [(0, 0), (0, size - outputs)])
    return np.vstack([theta[:size] - mean @ slopes, slopes])

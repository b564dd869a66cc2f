"""Any loss on one sample, in float64; and the linear function that minimises it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from relusieve.data import Matrix, Observations
from relusieve.fitting.indices import Indices, Values, indices_of
from relusieve.fitting.problems import Rows
from relusieve.losses import Loss, Signature

_PLATEAU = 10.0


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

    centre: Matrix  # one point, or one for each row
    directions: Matrix  # a column for each parameter
    unit: float  # of the loss, whose curvature in each score is then near 1

    @property
    def is_free(self) -> NDArray[np.bool_]:
        """Whether each score moves anything."""
        return np.asarray(self.directions.any(axis=0))

    def point(self, scores: Matrix) -> Matrix:
        point: Matrix = self.centre + scores @ self.directions.T
        return point

    def moved(self, scores: Matrix) -> Self:
        return self._replace(centre=self.point(scores))

    def holding(self, places: Iterable[int]) -> Self:
        """The scores at these places then move nothing."""
        is_free = ~np.isin(range(len(self.directions)), list(places))
        return self._replace(directions=self.directions * is_free)


def fit_scores(
    objective: Objective, frame: Frame, z: Matrix | None = None, penalty: float = 0.0
) -> Matrix:
    """The linear model of the scores that has the least loss, with a ridge penalty on its slopes;
    or without z, the constant. A coefficient has an intercept and no slopes."""
    z = np.empty((len(objective.y), 0)) if z is None else z
    size, outputs, total = len(frame.directions), objective.n_outputs, objective.weights.sum()
    # The search is over principal components, each scaled so that its curvature is near 1.
    shares = objective.weights / total
    mean = shares @ z
    _, spreads, axes = np.linalg.svd((z - mean) * np.sqrt(shares)[:, None], full_matrices=False)
    basis = axes.T / np.sqrt(spreads**2 + penalty / total)
    components = (z - mean) @ basis

    def move(theta: Matrix) -> Matrix:
        scores = np.tile(theta[:size], (len(z), 1))
        scores[:, :outputs] += components @ theta[size:].reshape(-1, outputs)
        return scores

    def pull(errors: Matrix) -> Matrix:
        return np.concatenate([errors.sum(axis=0), (components.T @ errors[:, :outputs]).ravel()])

    penalties = np.r_[np.zeros(size), penalty * np.square(basis).sum(axis=0).repeat(outputs)]
    theta = descend(objective, frame, move, pull, penalties)
    slopes = np.pad(basis @ theta[size:].reshape(-1, outputs), [(0, 0), (0, size - outputs)])
    return np.vstack([theta[:size] - mean @ slopes, slopes])


def descend(
    objective: Objective, frame: Frame,
    move: Callable[[Matrix], Matrix], pull: Callable[[Matrix], Matrix], penalties: Matrix,
) -> Matrix:  # fmt: skip
    """By L-BFGS from 0, the theta that minimises sum(weights * losses) / unit, plus
    sum(penalties * theta^2) / 2. `move` maps it linearly to each row's scores, and `pull` is that
    map's transpose."""
    total = objective.weights.sum()
    shares, before = objective.weights / total / frame.unit, objective.losses(frame.centre)
    best: list[Any] = [0.0, np.zeros(len(penalties))]  # a line search that fails forgets its best

    def change(theta: Matrix) -> tuple[float, Matrix]:
        with np.errstate(all="ignore"):
            losses, slopes = objective.evaluate(frame.point(move(theta)))
            value = shares @ (losses - before) + penalties @ theta**2 / (2 * total)
            gradient = pull(shares[:, None] * slopes @ frame.directions) + penalties * theta / total
        # A step that overflows or leaves the domain meets a low plateau, and is then shortened.
        if not -np.inf < value < _PLATEAU or not np.isfinite(gradient).all():
            return _PLATEAU, np.zeros_like(theta)
        if value < best[0]:
            best[:] = value, theta.copy()
        return value, gradient

    options: Any = {"maxfun": 300, "ftol": 1e-3 / len(shares), "gtol": 1e-7}
    minimize(change, best[1], jac=True, method="L-BFGS-B", options=options)
    return np.asarray(best[1])

"""The problem of any loss, with its outputs, data and coefficients.

Its scores are the outputs and then the coefficients, in the standard coordinates of its frame. So a
coefficient is a score that does not vary with x, and is validated and averaged as an output is.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from relusieve.data import Dependence, Matrix
from relusieve.fitting.defaults import MODEL_PENALTIES
from relusieve.fitting.frames import finite_start, measure_scales, standard_frame
from relusieve.fitting.linear import linear_scores
from relusieve.fitting.objective import Frame, Objective, fit_scores
from relusieve.fitting.problems import Problem, Rows, Targets


@dataclass(frozen=True)
class Model(Problem):
    objective: Objective
    frame: Frame
    start: Matrix | None  # the user's own, if nothing is standardised

    penalties: ClassVar = MODEL_PENALTIES
    is_convex: ClassVar = False
    has_floor: ClassVar = False

    @classmethod
    def of(
        cls, z: Matrix, n_linear: int, dependence: Dependence,
        objective: Objective, coefficients: Matrix, standardize: bool,
    ) -> Self:  # fmt: skip
        """`coefficients` are their starting values, side by side."""
        start = finite_start(objective, coefficients)
        if standardize:
            frame = standard_frame(objective, start)
        else:
            axes = np.eye(len(start))
            frame = Frame(0 * start, axes, measure_scales(objective, start, axes)[1])
        weights = None if (objective.weights == 1).all() else objective.weights
        shared = z, n_linear, objective.y, weights, dependence
        return cls(*shared, objective, frame, None if standardize else start)

    @property
    def outputs(self) -> int | None:
        return self.objective.signature.outputs

    @property
    def linked(self) -> list[int]:
        if self.start is not None:
            return []
        blocks = (block for block in self.objective.indices.blocks if block[0] < self.n_outputs)
        is_free = self.frame.is_free
        return [j for block in blocks for j in block if j >= self.n_outputs and is_free[j]]

    @property
    def loss_units(self) -> tuple[float, float]:
        """The mean loss is the first of these, plus the second times the risk."""
        return float(np.average(self._constant_losses, weights=self.weights)), self.frame.unit

    @property
    def bounded_targets(self) -> list[Matrix]:
        """Each output's working residuals, which say where a row would move it."""
        slopes = self._slopes[:, : self.n_outputs]
        limits = 4 * np.abs(slopes).mean(axis=0)
        return list(-slopes.clip(-limits, limits).T)

    def targets(self, line: Matrix | None = None) -> Targets:
        objective, frame = self.objective, self.frame
        shapes = objective.signature.coefficients
        if line is None and self.start is not None:
            starts = shapes.split(self.start[self.n_outputs :])
            return Targets([self.y], objective.loss, 1.0, objective.data, starts)
        scale = np.ones(len(frame.directions))
        if line is not None:
            frame, scale = self.around(linear_scores(line, self.z))
        origin = objective.losses(frame.centre) - frame.unit / 2  # recorded losses start at 1/2
        indices, values = objective.indices, objective.index_values(frame.centre)
        data = {"columns": indices.columns(values, frame.directions, origin)}
        starts = {"coefficients": np.zeros(shapes.size)} if shapes else {}
        return Targets([np.full(len(self.y), frame.unit)], indices.loss, scale, data, starts)

    def row_losses(self, scores: Matrix, rows: Rows) -> Matrix:
        """From the best constant's, in the frame's unit."""
        losses = self.objective.take(rows).losses(self.frame.point(scores))
        with np.errstate(over="ignore"):
            return (losses - self._constant_losses[rows]) / self.frame.unit

    def working_residuals(self, scores: Matrix) -> Matrix:
        with np.errstate(all="ignore"):
            slopes = self.objective.evaluate(self.frame.point(scores))[1] @ self.frame.directions
            return -np.nan_to_num(slopes[:, : self.n_outputs] / self.frame.unit).clip(-1e9, 1e9)

    def bounded_losses(self, scores: Matrix, rows: Rows) -> Matrix:
        """For squares, the limit is the loss of four times the largest residual."""
        largest = max(np.abs(self._slopes[:, : self.n_outputs]).max(), 2)
        return self.row_losses(scores, rows).clip(max=(4 * largest) ** 2 / 2)

    def relative(self, risk: float) -> float:
        """For a normal log-likelihood, this is the variance as a share of the constant's."""
        return math.exp(2 * min(max(risk, -100), 100))

    def fit_linear(self, rows: Rows, penalty: float) -> Matrix:
        z = self.z[rows, : self.n_linear]
        line = fit_scores(self.objective.take(rows), self.frame.moved(self._constant), z, penalty)
        line[0] += self._constant
        return line

    def constant_scores(self) -> Matrix:
        return np.tile(self._constant, (len(self.y), 1))

    def offset(self, scores: Matrix, held: Iterable[int] = ()) -> Matrix:
        """The constants that, added to the scores, have the least loss. Those `held` are 0."""
        near, scale = self.around(scores)
        shift: Matrix = scale * fit_scores(self.objective, near.holding(held))[0]
        return shift

    def around(self, scores: Matrix) -> tuple[Frame, Matrix]:
        """A frame for what these scores leave, and its scale in this one's.

        A row that they put outside the loss's domain starts from the best constant.
        """
        point = self.frame.point(scores)
        point[self.objective.losses(point) == np.inf] = self.frame.point(self._constant)
        scale, unit = measure_scales(self.objective, point, self.frame.directions)
        return Frame(point, self.frame.directions * scale, unit), scale

    def holding(self, values: dict[int, float]) -> Self:
        """The same problem with these coefficients fixed. Their scores are then 0."""
        scores = np.array([values.get(j, 0.0) for j in range(len(self.frame.directions))])
        return replace(self, frame=self.frame.moved(scores).holding(values))

    def name_of(self, place: int) -> str:
        """The user's, for the coefficient at this place among the scores."""
        names = [
            f"{name}[{entry[0]}]" if entry else name
            for name, shape in self.objective.signature.coefficients
            for entry in np.ndindex(shape)
        ]
        return names[place - self.n_outputs]

    @cached_property
    def _constant_losses(self) -> Matrix:
        return self.objective.losses(self.frame.point(self._constant))

    @cached_property
    def _constant(self) -> Matrix:
        if self.start is None:
            return np.zeros(len(self.frame.centre))
        best: Matrix = self.start + fit_scores(self.objective, self.frame.moved(self.start))[0]
        return best

    @cached_property
    def _slopes(self) -> Matrix:
        """Each row's, in the scores, at the best constant."""
        slopes = self.objective.evaluate(self.frame.point(self._constant))[1]
        return slopes @ self.frame.directions / self.frame.unit

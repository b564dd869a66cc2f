"""Coefficients without the bias that a regularised network lends them.

A network that is held back leaves part of f to any coefficient whose data depend on x. So each such
coefficient is solved again along its least favourable direction: it moves by e, and f by -e h(x),
where h is the move of f that best imitates the coefficient's. In f + effect * price, h is the mean
price given x. With f and h out of fold, the bias that is left is the product of their errors
(Chernozhukov et al., 2018, "Double/debiased machine learning").
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from relusieve.data import Matrix
from relusieve.fitting.candidates import Settings
from relusieve.fitting.cross_validation import CrossValidation
from relusieve.fitting.defaults import NUISANCE_BUDGET
from relusieve.fitting.models import Model
from relusieve.fitting.objective import Frame, Objective, descend
from relusieve.fitting.problems import EVERY_ROW
from relusieve.fitting.scheduler import Fitting, together
from relusieve.fitting.search import staged_search
from relusieve.fitting.selection import win_rates
from relusieve.losses import Shapes, Signature, TracedLoss

_LEAST_OWN_SHARE = 1e-3  # of a coefficient's curvature, that f cannot imitate
_PRIOR = 1.0  # the precision of each move, which matters only where that share is near 0


@dataclass(frozen=True)
class Orthogonal:
    values: dict[int, float] = field(default_factory=dict)  # by their places among the scores
    confounded: list[int] = field(default_factory=list)  # those that f imitates almost perfectly


def solve_orthogonally(
    cv: CrossValidation, held_out: Matrix, rng: np.random.Generator
) -> Fitting[Orthogonal]:
    """`held_out` has out-of-fold scores for every row, in the order of `cv.folds.rows`."""
    problem = cv.problem
    assert isinstance(problem, Model)
    scores = held_out[np.argsort(cv.folds.rows)]
    near, scale = problem.around(scores)
    size, linked = problem.n_outputs, problem.linked
    roots, blocks = _hessian_roots(problem.objective, near), problem.objective.indices.blocks
    shares_index = {j: np.isin(range(size), block) for block in blocks for j in block}
    imitations = yield from together(
        _imitation(cv, roots[:, :size] * shares_index[j], roots[:, j], rng.integers(2**63))
        for j in linked
    )
    h = np.stack(imitations, axis=-1)  # (rows, outputs, coefficients)

    def move(steps: Matrix) -> Matrix:
        moves = np.tile(steps, (len(h), 1))
        moves[:, :size] -= h @ steps[linked]
        return moves

    def pull(errors: Matrix) -> Matrix:
        gradient: Matrix = errors.sum(axis=0)
        gradient[linked] -= np.einsum("ik,ikj->j", errors[:, :size], h)
        return gradient

    steps = descend(problem.objective, near, move, pull, np.full(len(scale), _PRIOR))
    values = np.average(scores, axis=0, weights=problem.weights) + scale * steps
    left = roots[:, linked] - np.einsum("ik,ikj->ij", roots[:, :size], h)
    is_lost = (left**2).sum(axis=0) < _LEAST_OWN_SHARE * (roots[:, linked] ** 2).sum(axis=0)
    confounded = [j for j, lost in zip(linked, is_lost, strict=True) if lost]
    return Orthogonal({j: float(values[j]) for j in linked}, confounded)


def _hessian_roots(objective: Objective, frame: Frame) -> Matrix:
    """For each row and block a vector u, such that u u' is the loss's Hessian in the scores.

    It is the slope's direction, times the root of the curvature along that. This is exact for a
    loss of one index. The curvature is a secant, so that a kink has some.
    """

    def slopes(scores: Matrix) -> Matrix:
        return objective.evaluate(frame.point(scores))[1] @ frame.directions / frame.unit

    roots = slopes(np.zeros_like(frame.centre))
    with np.errstate(all="ignore"):
        for block in (each for each in objective.indices.blocks if len(each) > 1):
            way = np.zeros_like(roots)
            way[:, block] = roots[:, block] / np.linalg.norm(roots[:, block], axis=1)[:, None]
            curvature = np.sum(way * (slopes(way) - slopes(-way)), axis=1, keepdims=True) / 2
            roots[:, block] = way[:, block] * np.sqrt(curvature)
    return np.nan_to_num(roots, posinf=0, neginf=0)


def _imitation(cv: CrossValidation, by_f: Matrix, own: Matrix, seed: Any) -> Fitting[Matrix]:
    """Out of fold, the h(x) that minimises (own - h(x) . by_f)^2."""
    problem, size = cv.problem, by_f.shape[1]
    signature = Signature(size, Shapes([("by_f", (size,))]))
    loss = TracedLoss.of(lambda h, own, by_f: (own - np.dot(h, by_f)) ** 2, signature)
    objective = Objective(loss, signature, own, {"by_f": by_f}, problem.weights_of(EVERY_ROW))
    task = Model.of(problem.z, problem.n_linear, problem.dependence, objective, np.empty(0), True)
    settings = Settings(cv.settings.n, None, None, "knots", 1, 0, size)
    rng = np.random.default_rng(seed)
    search = CrossValidation(task, settings, cv.folds, rng)
    yield from staged_search(search, search.try_linear(task.penalties), NUISANCE_BUDGET)
    results = list(search.results.values())
    shares = win_rates(results, rng)
    mixture = np.average([each.scores for each in results], axis=0, weights=shares)
    return task.frame.point(mixture[np.argsort(cv.folds.rows)])

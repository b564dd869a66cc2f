"""A whole fit: the search, and then the average of the candidates that won a share."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relusieve.data import Matrix
from relusieve.fitting.assembly import Part, in_default_sieve, output_after_output
from relusieve.fitting.candidates import Candidate, Linear, Settings, Trained, Tuning
from relusieve.fitting.classification import Classification
from relusieve.fitting.cross_validation import CrossValidation
from relusieve.fitting.defaults import ESTIMATOR_BUDGET, FEW_INPUTS, SHORT, VALIDATION_ROWS
from relusieve.fitting.final import train_parts
from relusieve.fitting.models import Model
from relusieve.fitting.orthogonal import Orthogonal, solve_orthogonally
from relusieve.fitting.problems import Problem, risk
from relusieve.fitting.ramps import Ramps
from relusieve.fitting.requests import requests_for
from relusieve.fitting.scheduler import Fitting
from relusieve.fitting.search import staged_search
from relusieve.fitting.selection import OutOfFold
from relusieve.fitting.shares import apportion, by_counts, earned_shares, in_one_valley, mixture
from relusieve.training import Networks


class Gain(NamedTuple):
    """Whether a fit clearly beat each rival out of fold."""

    on_line: bool
    on_constant: bool
    constant_risk: float


@dataclass(frozen=True)
class Ensemble:
    """An output's score is `factor` times the mean of its networks, plus its offset."""

    networks: Networks  # output after output, equally many for each
    parts: list[tuple[Trained, Networks]]  # as they were trained, before any linear part joined
    shares: dict[Candidate, float]
    factor: float
    offsets: Matrix
    coefficients: Matrix  # the scores of the loss's own, averaged as the networks are
    validated: tuple[float, float] | None = None  # out-of-fold risks: its own and the baseline's
    settled: bool | None = None  # by validation, if that chose the training's length
    held_out: tuple[NDArray[np.intp], Matrix] | None = None  # rows, and their out-of-fold scores
    orthogonal: Orthogonal = field(default_factory=Orthogonal)  # the coefficients that were held
    gain: Gain | None = None
    ramps: Ramps | None = None  # if any of its networks reads them

    def out_of_fold(self, scores: Matrix) -> Matrix:
        """These scores of the training rows, but for those that validation held out."""
        if self.held_out is not None:
            scores = scores.copy()
            scores[self.held_out[0]] = self.held_out[1]
        return scores


def fit_ensemble(problem: Problem, settings: Settings) -> Fitting[Ensemble]:
    if settings.sieve is None or settings.optimizer is None:
        rng = np.random.default_rng(settings.seed)
        folds = problem.folds(rng)  # a coefficient that is solved out of fold needs every row
        folds = folds if problem.linked else folds.enough(VALIDATION_ROWS)
        cv = CrossValidation(problem, settings, folds, rng)
        line = cv.try_linear(problem.penalties if settings.sieve is None else problem.penalties[:1])
        if settings.sieve is None and problem.is_least_squares and problem.n_linear > FEW_INPUTS:
            line = cv.try_sparse(line)
        settled = yield from staged_search(cv, line, ESTIMATOR_BUDGET)
        if cv.ranked_networks:
            ensemble = yield from _refit(cv, rng)
            return replace(ensemble, settled=settled if settings.optimizer is None else None)
    # Nothing is left to choose, or else everything diverged, and these networks will show that.
    candidate = settings.candidate(Tuning(bound=0, wide=True, base=None, length=SHORT))
    (trained,) = yield requests_for(problem, problem.targets(), candidate, settings, settings.seeds)
    (part,) = yield from in_one_valley(problem, [Part(candidate, trained, None, 1.0)])
    networks, offsets = output_after_output([part.networks]), np.zeros(problem.n_outputs)
    parts = [(candidate, part.networks)]
    return Ensemble(networks, parts, {candidate: 1.0}, 1.0, offsets, part.coefficients)


def _refit(cv: CrossValidation, rng: np.random.Generator) -> Fitting[Ensemble]:
    problem, settings, rows = cv.problem, cv.settings, cv.folds.rows
    shares = earned_shares(cv, rng)
    final, orthogonal = cv, Orthogonal()
    if isinstance(problem, Model) and problem.linked:
        orthogonal = yield from solve_orthogonally(cv, mixture(cv, shares).scores, rng)
        final = CrossValidation(problem.holding(orthogonal.values), settings, cv.folds, rng)
    parts = yield from train_parts(final, apportion(shares, settings.n_networks))
    shares = by_counts(shares, Counter({part.candidate: len(part.networks) for part in parts}))
    scores, outputs = mixture(cv, shares).scores, problem.n_outputs

    # Each share, times its candidate's temperature, multiplies a score.
    weights = {each: share * cv.results[each].temperature for each, share in shares.items()}
    line = np.zeros((1 + problem.n_linear, scores.shape[1]))
    for each, weight in weights.items():
        if base := each if isinstance(each, Linear) else each.base:
            line += weight * final.line(base)
    line[0, list(orthogonal.values)] = list(orthogonal.values.values())
    coefficients = line[0, outputs:] + sum(weights[p.candidate] * p.coefficients for p in parts)
    if settings.sieve is None:
        networks, factor = in_default_sieve(cv, parts, weights, line[:, :outputs])
    else:
        networks = output_after_output([part.networks for part in parts])
        factor = sum(weights.values())

    offsets = np.zeros(outputs)
    if isinstance(problem, Classification):
        temperature, offsets = problem.calibrate(scores, rows)
        scores = temperature * scores + offsets
        factor *= temperature
    validated = risk(problem, scores, rows), risk(problem, cv.results[cv.baseline].scores, rows)
    trained = [(part.candidate, part.networks) for part in parts]
    return Ensemble(
        networks, trained, shares, factor, offsets, coefficients,
        validated, held_out=(rows, scores), orthogonal=orthogonal, gain=_gain(cv, scores),
        ramps=problem.ramps if any(part.candidate.ramps for part in parts) else None,
    )  # fmt: skip


def _gain(cv: CrossValidation, scores: Matrix) -> Gain:
    """Where nothing predicts y, a fit beats least squares merely by being nearer a constant."""
    problem, rows = cv.problem, cv.folds.rows
    flat = problem.constant_scores()[rows]
    own, constant = (OutOfFold.of(problem, each, cv.folds) for each in (scores, flat))
    line = cv.results[cv.baseline]
    return Gain(own.clearly_beats(line), own.clearly_beats(constant), risk(problem, flat, rows))

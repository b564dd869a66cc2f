"""The final networks: the candidates that won a share, trained again on every row."""

from collections import Counter
from dataclasses import dataclass
from itertools import compress, islice

import numpy as np
from numpy.typing import NDArray

from relusieve.data import Matrix
from relusieve.fitting.assembly import Part, in_default_sieve, output_after_output
from relusieve.fitting.candidates import Candidate, Linear, Settings, Trained, Tuning
from relusieve.fitting.classification import Classification
from relusieve.fitting.cross_validation import CrossValidation
from relusieve.fitting.defaults import ESTIMATOR_BUDGET, SHORT, VALIDATION_ROWS
from relusieve.fitting.linear import linear_scores
from relusieve.fitting.problems import EVERY_ROW, Problem, risk
from relusieve.fitting.requests import as_scores, requests_for
from relusieve.fitting.scheduler import Fitting
from relusieve.fitting.search import staged_search
from relusieve.fitting.selection import OutOfFold, beside_the_best, share_against, win_rates
from relusieve.training import Networks, Prediction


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


def fit_ensemble(problem: Problem, settings: Settings) -> Fitting[Ensemble]:
    if settings.sieve is None or settings.optimizer is None:
        rng = np.random.default_rng(settings.seed)
        cv = CrossValidation(problem, settings, problem.folds(rng).enough(VALIDATION_ROWS), rng)
        line = cv.try_linear(problem.penalties if settings.sieve is None else problem.penalties[:1])
        settled = yield from staged_search(cv, line, ESTIMATOR_BUDGET)
        if cv.ranked_networks:
            return (yield from _refit(cv, rng, settled if settings.optimizer is None else None))
    # Nothing is left to choose, or else everything diverged, and these networks will show that.
    candidate = settings.candidate(Tuning(bound=0, wide=True, base=None, length=SHORT))
    (trained,) = yield requests_for(
        problem, problem.targets(), candidate, settings, _seeds(settings)
    )
    (part,) = yield from _in_one_valley(problem, [Part(candidate, trained, None, 1.0)])
    networks, offsets = output_after_output([part.networks]), np.zeros(problem.n_outputs)
    parts = [(candidate, part.networks)]
    return Ensemble(networks, parts, {candidate: 1.0}, 1.0, offsets, part.coefficients)


def _seeds(settings: Settings) -> list[int]:
    """The first is the estimator's own, so that one network is what `train` makes of that seed."""
    return [settings.seed + (index << 48) for index in range(settings.n_networks)]


def _refit(
    cv: CrossValidation, rng: np.random.Generator, settled: bool | None
) -> Fitting[Ensemble]:
    problem, settings, rows = cv.problem, cv.settings, cv.folds.rows
    counts, shares = _apportion(_shares(cv, rng), settings.n_networks)
    seeds, requests = iter(_seeds(settings)), []
    for each, count in counts.items():
        own = list(islice(seeds, count))
        requests += requests_for(problem, cv.targets(each), each, settings, own)
    parts = [
        Part(each, networks, cv.line(each.base) if each.base else None, cv.targets(each).scale)
        for each, networks in zip(counts, (yield requests), strict=True)
    ]
    parts = yield from _in_one_valley(problem, parts)
    if sum(len(part.networks) for part in parts) < counts.total():
        kept = Counter({part.candidate: len(part.networks) for part in parts})
        shares = _by_counts(shares, kept)

    # Each share, times its candidate's temperature, multiplies a score.
    weights = {each: share * cv.results[each].temperature for each, share in shares.items()}
    outputs = problem.n_outputs
    line = np.zeros((1 + problem.n_linear, cv.results[cv.baseline].scores.shape[1]))
    for candidate, weight in weights.items():
        if base := candidate if isinstance(candidate, Linear) else candidate.base:
            line += weight * cv.line(base)
    if settings.sieve is None:
        networks, factor = in_default_sieve(cv, parts, weights, line[:, :outputs])
    else:
        networks = output_after_output([part.networks for part in parts])
        factor = sum(weights.values())
    coefficients = line[0, outputs:] + sum(weights[p.candidate] * p.coefficients for p in parts)

    scores, offsets = _mixture(cv, shares).scores, np.zeros(outputs)
    if isinstance(problem, Classification):
        temperature, offsets = problem.calibrate(scores, rows)
        scores = temperature * scores + offsets
        factor *= temperature
    validated = risk(problem, scores, rows), risk(problem, cv.results[cv.baseline].scores, rows)
    trained = [(part.candidate, part.networks) for part in parts]
    return Ensemble(
        networks, trained, shares, factor, offsets, coefficients, validated, settled, (rows, scores)
    )


def _in_one_valley(problem: Problem, parts: list[Part]) -> Fitting[list[Part]]:
    """Without the networks that cannot be averaged with the best one."""
    if problem.is_convex or sum(len(part.networks) for part in parts) < 2:
        return parts
    predicted = yield [Prediction(part.networks, problem.inputs) for part in parts]
    fits: list[Matrix] = []
    for part, own in zip(parts, predicted, strict=True):
        linear = 0.0 if part.line is None else linear_scores(part.line, problem.z)
        fits.extend(linear + part.scale * as_scores(part.networks, own))
    verdicts = iter(beside_the_best(problem, fits, EVERY_ROW))
    kept = [(part, list(islice(verdicts, len(part.networks)))) for part in parts]
    return [part._replace(networks=part.networks[mask]) for part, mask in kept if any(mask)]


def _shares(cv: CrossValidation, rng: np.random.Generator) -> dict[Candidate, float]:
    """Their win rates, shrunk towards the baseline. A given sieve admits no linear model."""
    is_free = cv.settings.sieve is None
    candidates = [each for each in cv.results if is_free or isinstance(each, Trained)]
    if not cv.problem.is_convex:
        fits = [cv.results[each].scores for each in candidates]
        candidates = list(compress(candidates, beside_the_best(cv.problem, fits, cv.folds.rows)))
    rates = win_rates([cv.results[each] for each in candidates], rng)
    shares = dict(zip(candidates, rates, strict=True))
    if is_free:
        kept = share_against(_mixture(cv, shares), cv.results[cv.baseline])
        shares = {each: kept * share for each, share in shares.items()}
        shares[cv.baseline] = shares.get(cv.baseline, 0.0) + (1 - kept)
    return shares


def _apportion(
    shares: dict[Candidate, float], n_networks: int
) -> tuple[Counter[Trained], dict[Candidate, float]]:
    """Each trained candidate's number of networks, by Sainte-Lague's method; and the shares that
    those whole numbers come to."""
    trained = {each: s for each, s in shares.items() if isinstance(each, Trained) and s}
    counts: Counter[Trained] = Counter()
    for _ in range(n_networks if trained else 0):
        neediest = max(trained, key=lambda each: trained[each] / (2 * counts[each] + 1))
        counts[neediest] += 1
    return counts, _by_counts(shares, counts)


def _by_counts(shares: dict[Candidate, float], counts: Counter[Trained]) -> dict[Candidate, float]:
    """The networks' whole share, divided equally among these networks."""
    total = sum(share for each, share in shares.items() if isinstance(each, Trained))
    trained: dict[Candidate, float] = {
        each: total * count / counts.total() for each, count in counts.items()
    }
    return trained | {each: s for each, s in shares.items() if isinstance(each, Linear) and s}


def _mixture(cv: CrossValidation, shares: dict[Candidate, float]) -> OutOfFold:
    scores = np.sum([share * cv.results[each].scores for each, share in shares.items()], axis=0)
    return OutOfFold.of(cv.problem, scores, cv.folds)

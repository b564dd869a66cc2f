"""Which fits enter the final average, and with what shares."""

from collections import Counter
from itertools import compress, islice

import numpy as np

from relusieve.data import Matrix
from relusieve.fitting.assembly import Part
from relusieve.fitting.candidates import Candidate, Linear, Trained
from relusieve.fitting.cross_validation import CrossValidation
from relusieve.fitting.linear import linear_scores
from relusieve.fitting.problems import EVERY_ROW, Problem, Rows
from relusieve.fitting.requests import as_scores
from relusieve.fitting.scheduler import Fitting
from relusieve.fitting.selection import OutOfFold, share_against, win_rates
from relusieve.training import Prediction


def earned_shares(cv: CrossValidation, rng: np.random.Generator) -> dict[Candidate, float]:
    """Their win rates, shrunk towards the fallback. A given sieve admits no linear model."""
    is_free = cv.settings.sieve is None
    candidates = [each for each in cv.results if is_free or isinstance(each, Trained)]
    if not cv.problem.is_convex:
        fits = [cv.results[each].scores for each in candidates]
        candidates = list(compress(candidates, _beside_the_best(cv.problem, fits, cv.folds.rows)))
    rates = _rates_with_midpoints(cv, [cv.results[each] for each in candidates], rng)
    shares = dict(zip(candidates, rates, strict=True))
    if is_free:
        kept = share_against(mixture(cv, shares), cv.results[cv.fallback])
        shares = {each: kept * share for each, share in shares.items()}
        shares[cv.fallback] = shares.get(cv.fallback, 0.0) + (1 - kept)
    return shares


def _rates_with_midpoints(
    cv: CrossValidation, results: list[OutOfFold], rng: np.random.Generator
) -> Matrix:
    """Each also competes as its midpoint with the best, whose wins the two share. So one that errs
    differently earns a share, though it would never win alone."""
    best = int(np.argmin([each.risk for each in results]))
    others = [k for k in range(len(results)) if k != best]
    halves = ((results[best].scores + results[k].scores) / 2 for k in others)
    midpoints = [OutOfFold.of(cv.problem, scores, cv.folds) for scores in halves]
    alone = np.eye(len(results))
    weights = np.vstack([alone, (alone[best] + alone[others]) / 2])
    rates: Matrix = win_rates(results + midpoints, rng) @ weights
    return rates


def apportion(shares: dict[Candidate, float], n_networks: int) -> Counter[Trained]:
    """Each trained candidate's number of networks, by Sainte-Lague's method."""
    trained = {each: s for each, s in shares.items() if isinstance(each, Trained) and s}
    counts: Counter[Trained] = Counter()
    for _ in range(n_networks if trained else 0):
        neediest = max(trained, key=lambda each: trained[each] / (2 * counts[each] + 1))
        counts[neediest] += 1
    return counts


def by_counts(shares: dict[Candidate, float], counts: Counter[Trained]) -> dict[Candidate, float]:
    """The networks' whole share, divided equally among these networks."""
    total = sum(share for each, share in shares.items() if isinstance(each, Trained))
    trained: dict[Candidate, float] = {
        each: total * count / counts.total() for each, count in counts.items()
    }
    return trained | {each: s for each, s in shares.items() if isinstance(each, Linear) and s}


def mixture(cv: CrossValidation, shares: dict[Candidate, float]) -> OutOfFold:
    scores = np.sum([share * cv.results[each].scores for each, share in shares.items()], axis=0)
    return OutOfFold.of(cv.problem, scores, cv.folds)


def in_one_valley(problem: Problem, parts: list[Part]) -> Fitting[list[Part]]:
    """Without the networks that cannot be averaged with the best one."""
    if problem.is_convex or sum(len(part.networks) for part in parts) < 2:
        return parts
    predicted = yield [
        Prediction(part.networks, problem.inputs_with(part.candidate.ramps)) for part in parts
    ]
    fits: list[Matrix] = []
    for part, own in zip(parts, predicted, strict=True):
        linear = 0.0 if part.line is None else linear_scores(part.line, problem.z)
        fits.extend(linear + part.scale * as_scores(part.networks, own))
    verdicts = iter(_beside_the_best(problem, fits, EVERY_ROW))
    kept = [(part, list(islice(verdicts, len(part.networks)))) for part in parts]
    return [part._replace(networks=part.networks[mask]) for part, mask in kept if any(mask)]


def _beside_the_best(problem: Problem, fits: list[Matrix], rows: Rows) -> list[bool]:
    """Whether each one's scores may be averaged with the best one's.

    Under a loss that is not convex, two good fits can lie in different valleys, as when a mixture's
    components swap. Their midpoint is then worse than either.
    """

    def loss(scores: Matrix) -> float:
        return float(problem.bounded_losses(scores, rows) @ problem.weights_of(rows))

    losses = [loss(each) if np.isfinite(each).all() else np.inf for each in fits]
    best = fits[int(np.argmin(losses))]
    if min(losses) == np.inf:
        return [True] * len(fits)
    return [
        own < np.inf and loss((each + best) / 2) <= own
        for each, own in zip(fits, losses, strict=True)
    ]

"""The estimators of a feature's average effect."""

import numpy as np

from relusieve.data import Estimates, Feature, Matrix
from relusieve.fitting import Fitting
from relusieve.inference.conditioning import given_the_rest, propensities
from relusieve.inference.crossfit import CrossFit, Learner
from relusieve.inference.debiasing import Debiasing, allowing_for_bias
from relusieve.inference.sample import Data

_LEAST_CHANCE = 0.04  # of a level, as a multiple of its share of the sample
_SHUFFLES = 4


def slope(learner: Learner, outcome: CrossFit, feature: Feature) -> Fitting[Estimates]:
    """E[Cov(y, x | rest)] / E[Var(x | rest)]."""
    data, (column,) = learner.data, feature.columns
    (mean,) = yield from given_the_rest(learner, feature.name, feature.columns)
    free = data.z[:, column] - mean.fitted

    # The outcome's fit holds most of E[y | rest], as its mean over reshuffled free parts.
    rng = np.random.default_rng(learner.seed)
    shuffled = (rng.permutation(free) for _ in range(_SHUFFLES))
    moves = ((sign * each - free) * data.spreads[column] for each in shuffled for sign in (1, -1))
    moved = (data.with_values([column], (data.x[:, column] + move)[:, None]) for move in moves)
    expected = np.zeros(len(free))
    for values in (yield from outcome.at(moved)):
        expected += values / (2 * _SHUFFLES)
    x = data.z[:, [column]]
    estimates = yield from _partialled_out(learner, feature, x, free[:, None], expected)
    return estimates.scaled(1 / data.spreads[column])


def weighted_differences(
    learner: Learner, outcome: CrossFit, feature: Feature
) -> Fitting[Estimates]:
    """`slope`, for the dummies of every level but the first. It needs no overlap, which units that
    never change their level would lack."""
    members = learner.data.members(feature)
    probabilities = yield from propensities(learner, feature)
    means = yield from _at_each_level(learner.data, outcome, feature)
    expected = (probabilities * means).sum(axis=1)
    free = (members - probabilities)[:, 1:]
    return (yield from _partialled_out(learner, feature, members[:, 1:], free, expected))


def average_differences(
    data: Data, outcome: CrossFit, feature: Feature, probabilities: Matrix
) -> Fitting[Estimates]:
    """E[m(level, rest) - m(first, rest)], by augmented inverse propensity weighting."""
    means = yield from _at_each_level(data, outcome, feature)
    members, controls = data.members(feature), data.controls(feature.columns)
    inverse = members / np.maximum(probabilities, _LEAST_CHANCE / 2 * members.mean(axis=0))
    fit, count = data.series.fit(members, controls), members.shape[1]
    # The nearest weights to these that balance the controls exactly.
    points = np.column_stack([np.ones(count), np.eye(count, count + controls.shape[1])])
    weights = fit.weights(points) + fit.residuals(inverse / inverse.sum(axis=0))
    differences, weights = (each[:, 1:] - each[:, :1] for each in (means, weights))
    estimates, _ = Debiasing.of(data, data.y - outcome.fitted, fit, jackknife=True)(
        differences, weights
    )
    # The confounding that networks took out is what least squares would have made of their fit.
    confounding = fit.predict(means @ members.mean(axis=0), points[1:] - points[0])
    return allowing_for_bias(estimates, confounding, len(data.y))


def poor_overlap(data: Data, feature: Feature, probabilities: Matrix) -> list[str]:
    """A warning, if over 1% of the rows have next to no chance of some level."""
    ruled_out = (probabilities < _LEAST_CHANCE * data.members(feature).mean(axis=0)).mean(axis=0)
    if ruled_out.max() <= 0.01:
        return []
    level, _ = (data.levels(feature) or [])[ruled_out.argmax()]
    return [
        f"The feature {feature.name!r} has poor overlap: {ruled_out.max():.0%} of the rows "
        f"have next to no chance of its level {level!r}."
    ]


def _at_each_level(data: Data, outcome: CrossFit, feature: Feature) -> Fitting[Matrix]:
    """The outcome's fit, with a column for each level that every row is given."""
    points = (data.with_values(feature.columns, v) for _, v in data.levels(feature) or [])
    return np.column_stack((yield from outcome.at(points)))


def _partialled_out(
    learner: Learner, feature: Feature, x: Matrix, free: Matrix, expected: Matrix
) -> Fitting[Estimates]:
    """Least squares of y - E[y | rest] on `free`, which is x - E[x | rest], beside the controls.

    `expected` is a first E[y | rest], whose error matches that of E[x | rest], so that a large
    effect is not attenuated. Networks then learn what it left.
    """
    data = learner.data
    y = data.y - expected
    pilot = np.linalg.lstsq(free, y, rcond=None)[0]
    y -= free @ pilot
    y -= (yield from learner.keyed().regress(y, data.others(feature.columns))).nonlinear_part

    controls = data.controls(feature.columns)
    slopes = np.eye(x.shape[1], 1 + x.shape[1] + controls.shape[1], 1)
    by_series = data.series.fit(x, controls).predict(data.y, slopes)
    fit = data.series.fit(free, controls)
    pilots = np.tile(pilot, (len(y), 1))
    estimates, _ = Debiasing.of(data, y, fit, jackknife=True)(pilots, fit.weights(slopes))
    return allowing_for_bias(estimates, estimates.values - by_series, len(y), factor=1)

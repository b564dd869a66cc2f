"""The estimands of a partially linear model, which need no overlap."""

from dataclasses import replace
from typing import Self

import numpy as np

from relusieve.data import Feature, Matrix
from relusieve.fitting import Fitting
from relusieve.inference.conditioning import given_the_rest
from relusieve.inference.crossfit import CrossFit, Learner
from relusieve.inference.debiasing import Debiasing, Score, bias_allowance
from relusieve.inference.estimands import Estimand

_SHUFFLES = 4


class Slope(Estimand):
    """E[Cov(y, x | rest)] / E[Var(x | rest)]."""

    name = "weighted average derivative"

    @classmethod
    def of(cls, learner: Learner, feature: Feature) -> Fitting[Self]:
        (mean,) = yield from given_the_rest(learner, feature.name, feature.columns)
        return cls(feature, mean.fitted)

    def score(self, learner: Learner, outcome: CrossFit) -> Fitting[Score]:
        data, (column,) = learner.data, self.feature.columns
        free, spread = data.z[:, column] - self.expected, data.spreads[column]

        # The outcome's fit holds most of E[y | rest], as its mean over reshuffled free parts.
        rng = np.random.default_rng(learner.seed)
        shuffled = (rng.permutation(free) for _ in range(_SHUFFLES))
        moves = ((sign * each - free) * spread for each in shuffled for sign in (1, -1))
        moved = (data.with_values([column], (data.x[:, column] + move)[:, None]) for move in moves)
        expected = np.zeros(len(free))
        for values in (yield from outcome.at(moved)):
            expected += values / (2 * _SHUFFLES)
        x = data.z[:, [column]]
        score = yield from _partialled_out(learner, self.feature, x, free[:, None], expected)
        return score.scaled(1 / spread)


class WeightedDifferences(Estimand):
    """`Slope`, for the dummies of every level but the first. Units that never change their level
    carry no weight in it."""

    name = "weighted average difference"

    def score(self, learner: Learner, outcome: CrossFit) -> Fitting[Score]:
        members = learner.data.members(self.feature)
        means = yield from self.at_each_level(learner.data, outcome)
        expected = (self.expected * means).sum(axis=1)
        free = (members - self.expected)[:, 1:]
        return (yield from _partialled_out(learner, self.feature, members[:, 1:], free, expected))


def _partialled_out(
    learner: Learner, feature: Feature, x: Matrix, free: Matrix, expected: Matrix
) -> Fitting[Score]:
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
    by_series = data.y @ data.series.fit(x, controls).slope_weights(x.shape[1])
    fit = data.series.fit(free, controls)
    debiasing = Debiasing.of(data, y, fit, jackknife=True)
    score = debiasing(np.tile(pilot, (len(y), 1)), fit.slope_weights(x.shape[1]), data.shares)
    return replace(score, bias=bias_allowance(score.values - by_series, data, factor=1))

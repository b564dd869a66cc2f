"""A feature's average effects. Each is set up from X alone, and then scores any outcome."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from relusieve.data import Feature, Matrix
from relusieve.fitting import Fitting
from relusieve.inference.conditioning import propensities
from relusieve.inference.crossfit import CrossFit, Learner
from relusieve.inference.debiasing import Debiasing, Score, bias_allowance
from relusieve.inference.sample import Data

_LEAST_CHANCE = 0.04  # of a level, as a multiple of its share of the sample
_TREATED_WEIGHT = 1e-4  # in the last stage, so that the untreated alone settle its series


@dataclass(frozen=True)
class Estimand(ABC):
    feature: Feature
    expected: Matrix  # given the other columns: each level's chance, or else the feature's mean

    name: ClassVar[str]

    @classmethod
    def of(cls, learner: Learner, feature: Feature) -> Fitting[Self]:
        return cls(feature, (yield from propensities(learner, feature)))

    @abstractmethod
    def score(self, learner: Learner, outcome: CrossFit) -> Fitting[Score]:
        """Of the learner's y, whose fit on all the columns is `outcome`."""

    def poor_overlap(self, data: Data) -> str | None:
        """A warning, if it rests on rows that have next to no chance of some level."""
        return None

    def at_each_level(self, data: Data, outcome: CrossFit) -> Fitting[Matrix]:
        """The outcome's fit, with a column for each level that every row is given."""
        levels = data.levels(self.feature) or []
        points = (data.with_values(self.feature.columns, values) for _, values in levels)
        return np.column_stack((yield from outcome.at(points)))


class AverageDifferences(Estimand):
    """E[m(level, rest) - m(first, rest)], by augmented inverse propensity weighting."""

    name = "average difference"

    def score(self, learner: Learner, outcome: CrossFit) -> Fitting[Score]:
        data = learner.data
        means = yield from self.at_each_level(data, outcome)
        members, controls = data.members(self.feature), data.controls(self.feature.columns)
        shares, count = data.shares[:, None], members.shape[1]
        # A level's chance counts as at least this multiple of its share, which limits the weights.
        floors = np.maximum(_LEAST_CHANCE / 2, 1 / _most_weight(members.sum(axis=0)))
        inverse = members / np.maximum(self.expected, floors * data.mean(members))
        fit = data.series.fit(members, controls)
        # The nearest weights to these that balance the controls exactly.
        points = np.column_stack([np.ones(count), np.eye(count, count + controls.shape[1])])
        weights = fit.weights(points) + shares * fit.residuals(inverse / data.mean(inverse))
        differences, weights = (each[:, 1:] - each[:, :1] for each in (means, weights))
        debiasing = Debiasing.of(data, data.y - outcome.fitted, fit, jackknife=True)
        # The confounding that networks took out is what least squares would have made of their fit.
        confounding = fit.predict(means @ data.mean(members), points[1:] - points[0])
        score = debiasing(differences, weights, data.shares)
        return replace(score, bias=bias_allowance(confounding, data))

    def poor_overlap(self, data: Data) -> str | None:
        least = _LEAST_CHANCE * data.mean(data.members(self.feature))
        ruled_out = data.mean(self.expected < least)
        if ruled_out.max() <= 0.01:
            return None
        level, _ = (data.levels(self.feature) or [])[ruled_out.argmax()]
        remedy = "Keep only the rows at which every level can occur, as `propensities_` shows them"
        if len(ruled_out) == 2 and ruled_out[0] <= 0.01 and data.role == "feature":
            remedy += ', or ask for the effect on the treated, with among="treated"'
        return (
            f"The {data.role} {self.feature.name!r} has poor overlap: {ruled_out.max():.0%} of the "
            f"rows have next to no chance of its level {level!r}. {remedy}."
        )


class OnTheTreated(Estimand):
    """E[m(1, rest) - m(0, rest) | treated]. The untreated stand in for the treated with weights
    near their odds of treatment, which are those of weighted least squares on the series."""

    name = "average difference on the treated"

    def score(self, learner: Learner, outcome: CrossFit) -> Fitting[Score]:
        data = learner.data
        means = yield from self.at_each_level(data, outcome)
        untreated, treated = data.members(self.feature).T
        odds = self.expected[:, 1] / np.maximum(self.expected[:, 0], 1e-9) + 1e-9
        smaller_arm = min(treated.sum(), untreated.sum())
        mean_odds = data.mean(treated) / data.mean(untreated)
        odds = np.minimum(odds, _most_weight(smaller_arm) * max(mean_odds, 1))
        stand_ins = data.shares * untreated * odds
        stand_ins /= stand_ins.sum()
        shares = data.shares * treated / data.mean(treated)
        series = replace(data.series, weights=stand_ins + _TREATED_WEIGHT * shares)
        controls = series.controls(data.z[:, data.others(self.feature.columns)])
        fit = series.fit(treated, controls)
        weights = fit.slope_weights()
        # Independent rows of equal weight need only HC2, though the odds weigh them here.
        jackknife = data.weights is not None or data.clusters is not None
        residuals, population = data.y - outcome.fitted, stand_ins + shares
        debiasing = Debiasing.of(data, residuals, fit, jackknife=jackknife, population=population)
        score = debiasing(means[:, 1:] - means[:, :1], weights, shares)
        return replace(score, bias=bias_allowance(means[:, 0] @ weights, data))

    def poor_overlap(self, data: Data) -> str | None:
        untreated, treated = data.members(self.feature).T
        alone = self.expected[:, 0] < _LEAST_CHANCE * data.mean(untreated)
        if (share := data.mean(alone * treated) / data.mean(treated)) <= 0.05:
            return None
        return (
            f"The feature {self.feature.name!r} has poor overlap: {share:.0%} of the treated have "
            "next to no untreated rows like them. Leave those out, as `propensities_` shows them."
        )


def _most_weight(rows: Matrix) -> Matrix:
    """In an arm of so many rows, as a multiple of an equal weight: sqrt(rows) / 2.

    One row then adds at most a quarter to the arm's variance, and the limit fades as the sample
    grows (after Ionides 2008). Balancing the series makes up for most of what it cuts off.
    """
    return np.sqrt(rows) / 2

"""`AverageEffects`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from relusieve import checks
from relusieve.estimators.columns import Feature, Matrix
from relusieve.estimators.steps import Steps
from relusieve.estimators.uncertainty import Estimates, check_level
from relusieve.inference.base import Inference
from relusieve.inference.conditioning import given_the_rest, propensities, side_by_side
from relusieve.inference.crossfit import CrossFit, Learner
from relusieve.inference.data import Data, determined
from relusieve.inference.debiasing import allowing_for_bias, debiased
from relusieve.inference.least_squares import LeastSquares
from relusieve.table import Table

_FEWEST_ROWS, _FEWEST_CLUSTERS = 10, 5  # at each level of a feature
_LEAST_CHANCE = 0.04  # of a level, as a multiple of its share of the sample
_SHUFFLES = 4


@dataclass(eq=False, repr=False, kw_only=True)
class AverageEffects(Inference):
    """Each feature's average effect on the conditional mean of y, with a robust standard error.

    For a feature of two values it is the average difference between them: the treatment effect, by
    augmented inverse propensity weighting. For a category it is each level's average difference
    from the first. For any other it is E[Cov(y, x | rest)] / E[Var(x | rest)], a weighted average
    derivative that equals the coefficient in a linear model.

    `summary()` has a row for each: estimate, std_error, p_value, ci_low, ci_high and estimand.

    Parameters
    ----------
    features : list of column names or positions, optional
        By default all. The others are still controlled for.
    level : float
        Of the intervals.
    n_repeats : int
        How many random splits into folds are averaged.
    random_state : int, RandomState or None
    device, n_jobs
        As in `train`.
    """

    features: Any = field(default=None, kw_only=False)
    level: float = 0.95

    def _infer(self, learner: Learner) -> Steps[Table]:
        data, chosen = learner.data, learner.data.select(self.features)
        check_level(self.level)
        for label, group in chosen:
            if len(group) > 1:
                checks.refuse("features", "single columns, since a group has no one effect", label)
            _check_levels(data, group[0])
        outcome = yield from learner.regress(data.y, data.others([]))
        tables = yield from side_by_side(
            data,
            (
                self._effect(learner.keyed(*feature.columns), outcome, label, feature)
                for label, (feature,) in chosen
            ),
        )
        return Table(pd.concat(tables).rename_axis("feature"))

    def _effect(
        self, learner: Learner, outcome: CrossFit, label: Any, feature: Feature
    ) -> Steps[pd.DataFrame]:
        if (levels := learner.data.levels(feature)) is None:
            estimates = yield from _slope(learner, outcome, feature)
            labels, estimands = [label], ["weighted average derivative"]
        else:
            estimates = yield from self._contrasts(learner, outcome, feature, levels)
            base, *names = (name for name, _ in levels)
            labels = [f"{label}[{name}]" for name in names] if len(names) > 1 else [label]
            estimands = [f"average difference, {name} against {base}" for name in names]
        estimates = estimates.scaled(learner.data.y_scale)
        table = pd.DataFrame(estimates.columns(self.level), labels).assign(estimand=estimands)
        table.insert(2, "p_value", 2 * stats.t.sf(np.abs(estimates.ratios), estimates.freedom))
        return table

    def _contrasts(
        self,
        learner: Learner,
        outcome: CrossFit,
        feature: Feature,
        levels: list[tuple[str, Matrix]],
    ) -> Steps[Estimates]:
        data, members = learner.data, learner.data.members(feature)
        chances, shares = (yield from propensities(learner, feature)), members.mean(axis=0)
        if (ruled_out := (chances < _LEAST_CHANCE * shares).mean(axis=0)).max() > 0.01:
            self._doubts.append(
                f"The feature {feature.name!r} has poor overlap: {ruled_out.max():.0%} of the rows "
                f"have next to no chance of its level {levels[ruled_out.argmax()][0]!r}."
            )
        inverse = members / np.maximum(chances, _LEAST_CHANCE / 2 * shares)
        beside = data.controls(feature.columns)
        fit = LeastSquares(members, beside)
        # The nearest weights to these that balance the controls exactly.
        points = np.column_stack(
            [np.ones(len(levels)), np.eye(len(levels), len(levels) + beside.shape[1])]
        )
        weights = fit.weights(points) + fit.residuals(inverse / inverse.sum(axis=0))
        means = np.column_stack([outcome(data.with_values(feature.columns, v)) for _, v in levels])
        differences, weights = (each[:, 1:] - each[:, :1] for each in (means, weights))
        residuals = data.y - outcome.fitted
        return debiased(differences, residuals, weights, fit, data.clusters, jackknife=True)[0]


def _slope(learner: Learner, outcome: CrossFit, feature: Feature) -> Steps[Estimates]:
    """Least squares of y - E[y | rest] on x - E[x | rest], beside the controls."""
    data, (column,) = learner.data, feature.columns
    x, rest = data.z[:, column], data.others(feature.columns)
    (mean,) = yield from given_the_rest(learner, feature.name, feature.columns)
    free = x - mean.fitted

    # The outcome's fit holds most of E[y | rest], as its mean over reshuffled free parts. Its error
    # then matches that of E[x | rest], so a large effect is not attenuated. Networks learn more.
    y, rng = data.y.copy(), np.random.default_rng(learner.seed)
    for drawn in (rng.permutation(free) for _ in range(_SHUFFLES)):
        for sign in (1, -1):
            moved = data.x[:, column] + (sign * drawn - free) * data.spreads[column]
            y -= outcome(data.with_values([column], moved[:, None])) / (2 * _SHUFFLES)
    pilot = free @ y / (free @ free)
    y -= pilot * free
    y -= (yield from learner.keyed().regress(y, rest)).bend

    beside = data.controls(feature.columns)
    fit, slope = LeastSquares(free, beside), np.eye(1, beside.shape[1] + 2, 1)
    pilots = np.full((len(y), 1), pilot)
    estimates, _ = debiased(pilots, y, fit.weights(slope), fit, data.clusters, jackknife=True)
    by_series = data.y @ LeastSquares(x, beside).weights(slope)
    return allowing_for_bias(estimates, by_series, len(y)).scaled(1 / data.spreads[column])


def _check_levels(data: Data, feature: Feature) -> None:
    free = data.free_dimensions(feature.name, feature.columns)
    if (levels := data.levels(feature)) is None:
        return
    if free < len(levels) - 1:
        raise determined(feature.name)
    for (name, _), member in zip(levels, data.members(feature).T == 1, strict=True):
        rows = np.count_nonzero(member)
        clusters = rows if data.clusters is None else len(np.unique(data.clusters[member]))
        if rows < _FEWEST_ROWS or clusters < _FEWEST_CLUSTERS:
            found = f"{rows} rows" if rows < _FEWEST_ROWS else f"{clusters} clusters"
            raise ValueError(
                f"the feature {feature.name!r} has too few rows or clusters at its level {name!r} "
                f"({found}): merge that level with another, or leave the feature out"
            )

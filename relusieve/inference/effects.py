"""`AverageEffects`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from relusieve import checks
from relusieve.data import Feature
from relusieve.fitting import Fitting
from relusieve.inference.base import Inference
from relusieve.inference.conditioning import propensities, side_by_side
from relusieve.inference.crossfit import CrossFit, Learner
from relusieve.inference.estimands import (
    average_differences,
    poor_overlap,
    slope,
    weighted_differences,
)
from relusieve.inference.features import select
from relusieve.inference.identification import Derived, derived_from, determined, free_dimensions
from relusieve.inference.sample import LEVEL_CLUSTERS, LEVEL_ROWS, Data
from relusieve.table import Table


@dataclass(eq=False, repr=False, kw_only=True)
class AverageEffects(Inference):
    r"""Each feature's average effect on the conditional mean of y, with a robust standard error.

    For a feature of two values it is the average difference between them: the treatment effect, by
    augmented inverse propensity weighting. For a category it is each level's average difference
    from the first. For any other it is E[Cov(y, x | rest)] / E[Var(x | rest)], a weighted average
    derivative that equals the coefficient in a linear model. Beside fixed effects, the differences
    between levels are weighted in that way too.

    `summary()` has a row for each: estimate, std_error, p_value, ci_low, ci_high and estimand; and
    the two parts of std_error, sampling_error and bias_allowance.

    Parameters
    ----------
    features : list of column names or positions, or a mask, optional
        By default all but the fixed effects. The others are still controlled for.
    level : float
        Of the intervals.
    n_repeats : int
        How many random splits into folds are averaged.
    optimizer : Nadam or Adam, or a function from n to one, optional
        For every network. By default validation chooses how long to train.
    random_state : int, RandomState or None
    device, n_jobs
        As in `train`.

    Notes
    -----
    Let z be the other columns, and let a hat mark a cross-fitted network. For a numeric feature,

    .. math:: \hat\theta = \sum_i v_i \{y_i - \hat E[y \mid z_i]\} \Big/ \sum_i v_i^2,

    where v is what least squares on a series in z leaves of :math:`x - \hat E[x \mid z]`. For two
    levels, with :math:`m(x, z) = E[y \mid x, z]`,

    .. math::

        \hat\theta = \frac1n \sum_i \{\hat m(1, z_i) - \hat m(0, z_i)\}
            + \sum_i w_i \{y_i - \hat m(x_i, z_i)\},

    where w is as near to the inverse propensity weights as can be while it balances that series.

    References
    ----------
    Chernozhukov, Chetverikov, Demirer, Duflo, Hansen, Newey and Robins (2018). Double/debiased
    machine learning for treatment and structural parameters.

    Clarke and Polselli (2025). Double machine learning for static panel models with fixed effects.

    Examples
    --------
    >>> import numpy as np
    >>> import relusieve as rs
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 2))
    >>> y = 2 * X[:, 0] + np.abs(X[:, 1]) + rng.normal(0, 0.3, 200)
    >>> effect = rs.AverageEffects([0], n_repeats=1, random_state=0).fit(X, y).summary().iloc[0]
    >>> bool(effect.ci_low < 2 < effect.ci_high)
    True
    """

    features: Any = field(default=None, kw_only=False)
    level: float = 0.95

    def _infer(self, learner: Learner) -> Fitting[Table]:
        data, wanted = learner.data, self.features
        if wanted is None:
            wanted = [each for each in data.features if each.name not in data.absorbed]
        chosen = select(data.features, wanted)
        checks.level(self.level)
        derived = [_check(data, label, group) for label, group in chosen]
        outcome = yield from learner.regress(data.y, data.others([]))
        tables = yield from side_by_side(
            data,
            (
                self._effect(learner.keyed(*feature.columns), outcome, label, feature, own)
                for (label, (feature,)), own in zip(chosen, derived, strict=True)
            ),
        )
        return Table(pd.concat(tables).rename_axis("feature"))

    def _effect(
        self,
        learner: Learner,
        outcome: CrossFit,
        label: Any,
        feature: Feature,
        derived: Derived | None,
    ) -> Fitting[pd.DataFrame]:
        data = learner.data
        if (levels := data.levels(feature)) is None:
            estimates = yield from slope(learner, outcome, feature)
            labels, estimands = [label], ["weighted average derivative"]
        else:
            if data.absorbed:
                estimates = yield from weighted_differences(learner, outcome, feature)
                estimand = "weighted average difference"
            else:
                probabilities = yield from propensities(learner, feature)
                self._warnings += poor_overlap(data, feature, probabilities)
                estimates = yield from average_differences(data, outcome, feature, probabilities)
                estimand = "average difference"
            base, *names = (name for name, _ in levels)
            labels = [f"{label}[{name}]" for name in names] if len(names) > 1 else [label]
            estimands = [f"{estimand}, {name} against {base}" for name in names]
        if derived:
            self._warnings.append(derived.warning(feature.name))
            estimands = [f"{each}, {derived.where}" for each in estimands]
        estimates = estimates.scaled(data.y_scale)
        columns = estimates.columns(self.level) | {"estimand": estimands} | estimates.parts_of_error
        table = pd.DataFrame(columns, labels)
        table.insert(2, "p_value", 2 * stats.t.sf(np.abs(estimates.ratios), estimates.df))
        return table


def _check(data: Data, label: Any, group: list[Feature]) -> Derived | None:
    """Refuses what has no effect to estimate, and returns any columns that restrict it."""
    if len(group) > 1:
        checks.refuse("features", "single columns, since a group has no one effect", label)
    (feature,) = group
    if feature.name in data.absorbed:
        raise ValueError(
            f"the feature {feature.name!r} has too many levels, or too few rows or clusters at "
            "each, to compare them: merge levels, or leave it out of the features as a control"
        )
    derived = derived_from(data, feature.name, feature.columns)
    levels = data.levels(feature)
    if derived and levels and not data.absorbed:  # an average difference moves it in every row
        raise derived.error(feature.name)
    free = free_dimensions(data, feature.name, feature.columns)
    if levels is None:
        return derived
    if free < len(levels) - 1:
        raise determined(data, feature.name, feature.columns)
    members = data.members(feature)
    # A row whose fixed effect settles its level compares nothing.
    compared = (members == 1) & (np.abs(data.series.within(members)) > 1e-6)
    for (name, _), member in zip(levels, compared.T, strict=True):
        rows = np.count_nonzero(member)
        clusters = rows if data.clusters is None else len(np.unique(data.clusters[member]))
        if rows < LEVEL_ROWS or clusters < LEVEL_CLUSTERS:
            found = f"{rows} rows" if rows < LEVEL_ROWS else f"{clusters} clusters"
            raise ValueError(
                f"the feature {feature.name!r} has too few rows or clusters at its level {name!r} "
                f"({found}): merge that level with another, or leave the feature out"
            )
    return derived

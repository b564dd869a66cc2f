"""`SignificanceTest`."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from relusieve.data import Feature, Matrix
from relusieve.fitting import Fitting, together
from relusieve.inference.base import Inference, OverlapWarning
from relusieve.inference.conditioning import given_the_rest, propensities, side_by_side
from relusieve.inference.covariance import along_learnt, covariances
from relusieve.inference.crossfit import CrossFit, Learner
from relusieve.inference.features import select
from relusieve.inference.identification import derived_from, free_dimensions
from relusieve.inference.level_test import is_testable, level_test
from relusieve.inference.sample import Data
from relusieve.table import Table

_STEP = 0.02  # of a central difference, in standard deviations


@dataclass(eq=False, repr=False, kw_only=True)
class SignificanceTest(Inference):
    r"""Whether the conditional mean of y depends on a feature, or a group of them, given the rest.

    It is the projected covariance measure (Lundborg, Kim, Shah and Samworth), cross-fitted: the
    covariance of y's residuals with a direction that networks learn. Half of the level goes to the
    feature's own residuals as a direction, which find a weak straight effect sooner.

    `summary()` has a row for each: statistic, the larger covariance in standard errors; p_value;
    and Horel and Giesecke's mean_squared_derivative of the fit. That is a size, and has no standard
    error. For a feature of two values or a category it is the mean squared difference from the
    first level, for a fixed effect that between two levels, and for a group the sum over its
    features.

    Parameters
    ----------
    features : list or dict, optional
        Column names or positions, or a mask; and lists of them, which are tested jointly. A dict
        gives each its label. By default, each column alone; a category's levels are one.
    n_repeats : int
        How many random splits into folds are averaged.
    optimizer : Nadam or Adam, or a function from n to one, optional
        For every network. By default validation chooses how long to train.
    random_state : int, RandomState or None
    device, n_jobs
        As in `train`.

    Notes
    -----
    Let z be the other columns, r the residuals of y given z, and h those of the cross-fitted
    networks' :math:`E[y \mid x, z]` given z. The first test is one-sided, in

    .. math:: T = \sum_i r_i h_i \Big/ \sqrt{2 \sum_i (r_i h_i - \overline{r h})^2}.

    The 2 is there because each row also helped to learn the others' h. The second is two-sided,
    with x's residuals given z for h, and no 2. Their p-values are joined by Sidak's rule,
    :math:`1 - (1 - \min p)^2`. Both denominators also have the manual's terms for clusters, few
    events and bias.

    References
    ----------
    Lundborg, Kim, Shah and Samworth (2024). The projected covariance measure for assumption-lean
    variable significance testing.

    Horel and Giesecke (2020). Significance tests for neural networks.

    Examples
    --------
    >>> import numpy as np
    >>> import relusieve as rs
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 2))
    >>> y = np.abs(X[:, 0]) + rng.normal(0, 0.3, 200)
    >>> test = rs.SignificanceTest([0], n_repeats=1, random_state=0).fit(X, y)
    >>> bool(test.summary().p_value[0] < 0.01)
    True
    """

    features: Any = field(default=None, kw_only=False)

    def _infer(self, learner: Learner) -> Fitting[Table]:
        data, wanted = learner.data, self.features
        untestable = [
            k for k, codes in data.absorbed.items() if not is_testable(codes, data.declared)
        ]
        if wanted is None:
            wanted = [each for each in data.features if each.name not in untestable]
        chosen = select(data.features, wanted)
        for label, group in chosen:
            if nested := [each.name for each in group if each.name in untestable]:
                raise ValueError(
                    f"the levels of {nested} lie within clusters, so their effects cannot be told "
                    "from the clusters' noise: leave that out of the features"
                )
            if columns := _columns(group):
                null = data.without([each.name for each in group])
                if derived := derived_from(null, label, columns):
                    self._cautions.append(OverlapWarning(derived.warning(label)))
                free_dimensions(null, label, columns)
        outcome = yield from self._outcome(learner, beside_series=False)
        rows = yield from side_by_side(
            data,
            (
                _with_fixed_effects(learner, label, group)
                if any(each.name in data.absorbed for each in group)
                else _significance(learner.keyed(*_columns(group)), outcome, label, group)
                for label, group in chosen
            ),
        )
        labels = pd.Series([label for label, _ in chosen], name="feature")  # tuples stay whole
        return Table(rows, pd.Index(labels))


def _with_fixed_effects(
    learner: Learner, label: Any, group: list[Feature]
) -> Fitting[dict[str, float]]:
    """A test of each absorbed category's levels, and one of the group's other features."""
    absorbed = learner.data.absorbed
    data = learner.data.without([each.name for each in group])
    learner = replace(learner, data=data)
    outcome = yield from learner.outcome(beside_series=False)
    residuals = data.series.fit(data.controls([])).residuals(data.y - outcome.nonlinear_part)
    tests = [
        level_test(residuals, absorbed[f.name], data.declared, data.shares)
        for f in group
        if f.name in absorbed
    ]
    rows = [(t.statistic, t.p_value, 2 * t.variance * data.y_scale**2, t.df) for t in tests]
    if rest := [each for each in group if each.name not in absorbed]:
        row = yield from _significance(learner.keyed(*_columns(rest)), outcome, label, rest)
        rows.append((row["statistic"], row["p_value"], row["mean_squared_derivative"], row["df"]))
    statistics, p_values, sizes, dfs = zip(*rows, strict=True)
    return {
        "statistic": max(statistics),
        "p_value": _least(p_values),
        "mean_squared_derivative": sum(sizes),
        "df": min(dfs),
    }


def _significance(
    learner: Learner, outcome: CrossFit, label: Any, group: list[Feature]
) -> Fitting[dict[str, float]]:
    data, columns = learner.data, _columns(group)
    rest = data.others(columns)
    null = data.series.fit(data.controls(columns))
    own, expected = yield from _own_and_expected(learner, label, group)

    # At the group's typical values the fit is a function of the rest alone, and the difference is
    # what the group adds. Two more regressions take from y and from that what the rest still holds.
    typical = data.x[:, columns] - null.residuals(data.z[:, columns]) * data.spreads[columns]
    (at_typical,) = yield from outcome.at([data.with_values(columns, typical)])
    added = outcome.fitted - at_typical
    of_y, of_added = yield from together(
        learner.keyed(0, k).regress(each, rest) for k, each in enumerate([data.y, added])
    )
    residuals = null.residuals(data.y - of_y.nonlinear_part)
    learnt, p_learnt, df_learnt = along_learnt(
        data, residuals, null.residuals(added - of_added.nonlinear_part)[:, None]
    )

    # Learning a direction costs power, which a weak straight effect cannot spare.
    free = null.residuals(own - expected)
    straight, df = covariances(data, residuals, free, null.residuals(own), 1)
    straight, p_straight = np.abs(straight), 2 * stats.t.sf(np.abs(straight), df)
    sizes = yield from side_by_side(
        data, (_mean_squared_derivative(data, outcome, feature) for feature in group)
    )
    return {
        "statistic": max(learnt, straight.max()),
        "p_value": _least([p_learnt, _least(p_straight)]),
        "mean_squared_derivative": sum(sizes) * data.y_scale**2,
        "df": min(df_learnt, df.min()),
    }


def _own_and_expected(
    learner: Learner, label: Any, group: list[Feature]
) -> Fitting[tuple[Matrix, Matrix]]:
    """The group's columns, and what networks find of them in the rest. A category's many levels
    would cost a fit each, so they are left to least squares."""
    data, own = learner.data, learner.data.z[:, _columns(group)]
    if len(group) == 1 and len(data.levels(group[0]) or ()) == 2:
        probabilities = yield from propensities(learner, group[0])
        return data.members(group[0])[:, 1:], probabilities[:, 1:]
    if any(feature.levels for feature in group):
        return own, 0 * own
    means = yield from given_the_rest(learner, label, _columns(group))
    return own, np.column_stack([mean.nonlinear_part for mean in means])


def _least(p_values: Any) -> float:
    """The p-value of the least of these, by Sidak's rule."""
    return float(stats.beta.cdf(min(p_values), 1, len(p_values)))


def _mean_squared_derivative(data: Data, outcome: CrossFit, feature: Feature) -> Fitting[float]:
    if (levels := data.levels(feature)) is not None:
        points = (data.with_values(feature.columns, v) for _, v in levels)
        base, *others = yield from outcome.at(points)
        return float(np.mean([data.mean(np.square(other - base)) for other in others] or 0))
    x, step = data.x[:, feature.columns], _STEP * (data.spreads[feature.columns[0]] or 1)
    points = (data.with_values(feature.columns, x + h) for h in (step, -step))
    above, below = yield from outcome.at(points)
    return float(data.mean(np.square((above - below) / (2 * step))))


def _columns(group: list[Feature]) -> list[int]:
    return sorted({column for feature in group for column in feature.columns})

"""`AverageEffects`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from relusieve import checks
from relusieve.data import Feature
from relusieve.fitting import Fitting
from relusieve.inference.answers import Answer, covariance, direct_effect, estimand_of, on_all_rows
from relusieve.inference.base import Inference
from relusieve.inference.conditioning import side_by_side
from relusieve.inference.crossfit import Learner
from relusieve.inference.features import find, select
from relusieve.inference.identification import check_effect
from relusieve.inference.instruments import instrumented_effect
from relusieve.inference.plots import plot_effects, plot_overlap
from relusieve.inference.sample import Data
from relusieve.inference.subgroups import by_subgroup
from relusieve.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    among : {"all", "treated"}
        "treated" averages over the rows at the second of a feature's two values.
    instrument : column name or position, optional
        A column of X that moves the one feature, and y only through it. It is no control. If both
        have two values the estimand is the local average effect, and else the coefficient of a
        partially linear model. The interval and p_value stay valid when it is weak, and the
        summary gains first_stage_f.
    by : column name or position, optional
        A category, or a column of up to 20 values. Each level is analysed as a sample of its own,
        and has a row labelled like "trained | region=north".
    level : float
        Of the intervals.
    n_repeats : int
        How many random splits into folds are averaged.
    optimizer : Nadam or Adam, or a function from n to one, optional
        For every network. By default validation chooses how long to train.
    random_state : int, RandomState or None
    device, n_jobs
        As in `train`.

    Attributes
    ----------
    influence_ : DataFrame
        For each row of X and each estimate. An estimate's error is about its column's mean.
    covariance_ : DataFrame
        Of the estimates. Its diagonal is the square of std_error.
    propensities_ : DataFrame
        Each row's cross-fitted chance of the second value of a feature or an instrument, or of each
        level of a category.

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

    Anderson and Rubin (1949). Estimation of the parameters of a single equation in a complete
    system of stochastic equations.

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
    among: str = "all"
    instrument: Any = None
    by: Any = None
    level: float = 0.95

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each estimate with its interval.

        Parameters
        ----------
        ax : matplotlib axes, optional

        Returns
        -------
        matplotlib axes
        """
        return plot_effects(self.summary(), self._y_name, self.level, ax)

    def plot_overlap(self, feature: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the propensities of the rows that have a level, and of those that do not.

        Parameters
        ----------
        feature : column of `propensities_`, optional
            By default the first.
        ax : matplotlib axes, optional

        Returns
        -------
        matplotlib axes
        """
        check_is_fitted(self)
        if not (names := list(self.propensities_)):
            raise ValueError(
                "only a feature of two values, or a category, has propensities to plot"
            )
        feature = names[0] if feature is None else feature
        if feature not in names:
            checks.refuse("feature", f"one of {names}", feature)
        return plot_overlap(self.propensities_[feature], self._members[feature].to_numpy(), ax)

    def _infer(self, learner: Learner) -> Fitting[Table]:
        data = learner.data
        instrument, by = (
            None if each is None else find(data.features, each, argument)
            for argument, each in (("instrument", self.instrument), ("by", self.by))
        )
        features = self._features(data, instrument, by)

        def answer(learner: Learner) -> Fitting[list[Answer]]:
            if instrument:
                ((label, feature),) = features.items()
                effect = instrumented_effect(
                    learner, label, feature, instrument, self.level, self._outcome
                )
                return [(yield from effect)]
            return (yield from self._direct_effects(learner, features))

        answers = yield from by_subgroup(learner, by, answer) if by else answer(learner)
        self._cautions += [warning for each in answers for warning in each.warnings]
        table = Table(pd.concat(each.table for each in answers).rename_axis("feature"))
        terms, self.propensities_, self._members = on_all_rows(answers, self._index)
        self.influence_ = pd.DataFrame(len(terms) * terms, self._index, table.index)
        self.covariance_ = covariance(table, terms[data.rows], data.dependence)
        return table

    def _features(
        self, data: Data, instrument: Feature | None, by: Feature | None
    ) -> dict[Any, Feature]:
        if not isinstance(self.among, str) or self.among not in ("all", "treated"):
            checks.refuse("among", '"all" or "treated"', self.among)
        wanted, features = self.features, {}
        if wanted is None:
            others = [each for each in data.features if each not in (instrument, by)]
            wanted = [each for each in others if each.name not in data.absorbed]
        for label, group in select(data.features, wanted):
            if len(group) > 1:
                checks.refuse("features", "single columns, since a group has no one effect", label)
            if group[0] in (instrument, by):
                checks.refuse("features", "other columns than the instrument and `by`", label)
            features[label] = group[0]
        if instrument and len(features) > 1:
            checks.refuse("features", "one column, since there is one instrument", self.features)
        if instrument and self.among != "all":
            checks.refuse("among", '"all" beside an instrument', self.among)
        return features

    def _direct_effects(
        self, learner: Learner, features: dict[Any, Feature]
    ) -> Fitting[list[Answer]]:
        data = learner.data
        kinds = {label: estimand_of(data, each, self.among) for label, each in features.items()}
        derived = {label: check_effect(data, each) for label, each in features.items()}
        outcome = yield from self._outcome(learner)

        def effect(label: Any, feature: Feature) -> Fitting[Answer]:
            own = learner.keyed(*feature.columns)
            estimand = yield from kinds[label].of(own, feature)
            answer = yield from direct_effect(own, outcome, label, estimand, self.level)
            answer.note_overlap(data, estimand, derived[label])
            return answer

        return (yield from side_by_side(data, (effect(*each) for each in features.items())))

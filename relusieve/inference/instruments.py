"""The effect of a feature that an instrument moves: a ratio of two of the instrument's effects."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

from relusieve.data import Events, Feature, Matrix
from relusieve.fitting import Fitting, together
from relusieve.inference.answers import Answer, as_table, described, estimand_of, p_values
from relusieve.inference.crossfit import CrossFit, Learner
from relusieve.inference.debiasing import Score
from relusieve.inference.identification import check_effect, free_dimensions
from relusieve.inference.partialling import Slope, WeightedDifferences
from relusieve.inference.sample import Data

_WEAK = 10  # a first stage's F (Staiger and Stock 1997)
_DOUBLINGS = 60


def instrumented_effect(
    learner: Learner, label: Any, feature: Feature, instrument: Feature, level: float,
    fit_outcome: Callable[[Learner], Fitting[CrossFit]],
) -> Fitting[Answer]:  # fmt: skip
    """theta solves N - theta D = 0, where N is the instrument's effect on y and D that on the
    feature. The interval has each theta at which a test of that equation accepts (Anderson and
    Rubin 1949), and so is valid however small D is."""
    whole = learner.data
    x, unit = _treatment(whole, feature, instrument)
    data = replace(whole.without_columns(feature.columns), role="instrument")
    derived = check_effect(data, instrument)
    is_local = bool(whole.levels(feature) and whole.levels(instrument) and not whole.absorbed)
    if is_local:
        name, kind = "local average effect", estimand_of(data, instrument)
    else:
        name = "partially linear effect"
        kind = WeightedDifferences if whole.levels(instrument) else Slope
    learner = replace(learner, data=data).keyed(*instrument.columns)
    estimand = yield from kind.of(learner, instrument)

    def effect_on(values: Matrix, fit: Callable[[Learner], Fitting[CrossFit]]) -> Fitting[Score]:
        own = replace(learner, data=data.with_outcome(values))
        outcome = yield from fit(own.keyed())
        return (yield from estimand.score(own, outcome)).scaled(own.data.y_scale)

    # Least squares' part of y is taken out first, or a large effect would drown the rest of it.
    controls = data.controls(instrument.columns)
    pilot = data.series.fit(x, controls).coefficients(data.y)[1]
    rest, first_stage = yield from together(
        [effect_on(data.y - pilot * x, fit_outcome), effect_on(x, Learner.outcome)]
    )
    reduced_form = rest.less(-pilot, first_stage)  # N = rest + pilot D

    def p_value(theta: float) -> float:
        return float(p_values(reduced_form.less(theta, first_stage).estimates(data.dependence))[0])

    score = _ratio(reduced_form, first_stage)
    estimates, strength = (each.estimates(data.dependence) for each in (score, first_stage))
    words = described(whole, label, feature, f"{name} by the instrument {instrument.name}")
    table = as_table(estimates.scaled(unit), level, words)
    ends = [-np.inf, np.inf]  # far from the estimate, the test is that of D = 0
    if p_values(strength)[0] < 1 - level:
        steps = np.array([-1, 1]) * estimates.errors
        ends = [_end(lambda t: p_value(t) - (1 - level), score.values[0], step) for step in steps]
    f_statistic = float(strength.ratios[0] ** 2)
    table = table.assign(p_value=p_value(0), ci_low=unit * ends[0], ci_high=unit * ends[1])
    answer = Answer(table.assign(first_stage_f=f_statistic), data.rows, unit * score.terms)
    answer.note_overlap(data, estimand, derived)
    if f_statistic < _WEAK:
        message = (
            f"The instrument {instrument.name!r} is weak: its first stage has F = "
            f"{f_statistic:.1f}. Go by the interval and p_value, which stay valid, and not by the "
            "estimate and std_error."
        )
        answer.warnings.append(UserWarning(message))
    return answer


def _treatment(data: Data, feature: Feature, instrument: Feature) -> tuple[Matrix, float]:
    """The feature as one column, and the unit of its coefficient in the standardised y."""
    for role, each in (("feature", feature), ("instrument", instrument)):
        if len(each.levels or ()) > 2:
            raise ValueError(
                f"an instrument and its feature must be numbers or have two levels, but the {role} "
                f"{each.name!r} has {len(each.levels or ())}"
            )
    free_dimensions(data.without_columns(instrument.columns), feature.name, feature.columns)
    if data.levels(feature):
        return data.members(feature)[:, 1], data.y_scale
    return data.z[:, feature.columns[0]], data.y_scale / data.spreads[feature.columns[0]]


def _ratio(numerator: Score, denominator: Score) -> Score:
    """By the delta method, its error is that of N - theta D, over D."""
    (size,) = denominator.values
    theta = numerator.values / size
    error = numerator.less(theta[0], denominator)
    events = Events(np.zeros(1), error.events.size / abs(size))
    return Score(theta, error.terms / size, events, error.bias / size)


def _end(margin: Callable[[float], float], start: float, step: float) -> float:
    """The first root of `margin` in the step's direction. It is positive at the start."""
    if margin(start) <= 0:  # there is no error but rounding
        return start
    for _ in range(_DOUBLINGS):
        if margin(start + step) < 0:
            return float(brentq(margin, start, start + step, xtol=1e-9 * abs(step)))
        start, step = start + step, 2 * step
    return float(np.copysign(np.inf, step))

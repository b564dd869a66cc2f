"""Categories of many levels, against least squares on all their dummies."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import relusieve as rs
from relusieve.data import INDEPENDENT, Clustered
from relusieve.inference.fixed_effects import FixedEffects
from relusieve.inference.least_squares import LeastSquares
from relusieve.inference.level_test import level_test

QUICK = {"random_state": 0, "n_repeats": 1}


def panel(units=300, periods=3):
    rng = np.random.default_rng(0)
    unit = np.arange(units).repeat(periods)
    effects = rng.normal(size=units)[unit]
    X = pd.DataFrame(effects[:, None] + rng.normal(size=(len(unit), 2)), columns=["price", "w"])
    return X.assign(unit=pd.Categorical(unit)), 3 * effects, rng


def with_dummies(X):
    return sm.add_constant(pd.get_dummies(X, drop_first=True, dtype=float))


@pytest.mark.parametrize("categories", [1, 2, 3])
def test_absorbing_is_least_squares_on_every_dummy(categories):
    rng = np.random.default_rng(categories)
    codes = [pd.factorize(rng.integers(40, size=200))[0] for _ in range(categories)]
    x, y = 1 + rng.normal(size=(200, 2)), rng.normal(size=200)
    design = np.hstack([x, *(np.eye(each.max() + 1)[each] for each in codes)])
    coefficients = np.linalg.lstsq(design, y, rcond=None)[0]
    absorbed = FixedEffects(codes, INDEPENDENT)
    fit = LeastSquares(x, absorbed=absorbed)
    np.testing.assert_allclose(fit.residuals(y), y - design @ coefficients, atol=1e-8)
    at_point = np.r_[2, -1, design[:, 2:].mean(axis=0)] @ coefficients
    assert y @ fit.weights(np.array([[1, 2, -1]])) == pytest.approx(at_point)
    free = 202 - np.linalg.matrix_rank(design)
    assert absorbed.free_rows == pytest.approx(free, rel=0.1 if categories > 1 else 0)


def test_levels_that_are_linked_only_in_a_chain_are_absorbed():
    link = np.arange(6000) // 2
    codes = [link // 2, (link + 1) // 2]  # the dummies span those of `link`
    y = np.random.default_rng(0).normal(size=6000)
    within = y - np.bincount(link, y)[link] / 2
    np.testing.assert_allclose(FixedEffects(codes, INDEPENDENT).within(y + link), within, atol=1e-6)


@pytest.mark.parametrize(
    ("clusters", "factor"),
    [
        (INDEPENDENT, 3 / 2),
        (Clustered(np.arange(3000) // 30), 1),
        (Clustered(np.arange(3000) % 50), 3 / 2),
    ],
)
def test_only_levels_that_cross_clusters_cost_degrees_of_freedom(clusters, factor):
    absorbed = FixedEffects([np.arange(3000) // 3], clusters)
    assert absorbed.inflation**2 == pytest.approx(factor, rel=0.05)


@pytest.mark.parametrize("two_way", [False, True])
def test_an_effect_is_the_within_estimator(two_way):
    X, effects, rng = panel()
    y = 0.5 * X.price + X.w + effects + rng.normal(size=900)
    if two_way:
        X["day"] = pd.Categorical(pd.to_datetime(day := rng.permutation(900) % 150, unit="D"))
        shock = rng.normal(size=150)[day]
        X["price"], y = X.price + shock, y + 3 * shock
    table = rs.AverageEffects(**QUICK).fit(X, y).summary()
    peer = sm.OLS(y, with_dummies(X)).fit()
    assert list(table.index) == ["price", "w"]
    assert (abs(table.estimate - peer.params[table.index]) < peer.bse[table.index]).all()
    np.testing.assert_allclose(table.std_error, peer.bse[table.index], rtol=0.2)


def test_a_treatment_that_most_units_never_change():
    X, effects, rng = panel(periods=4)
    X["d"] = rng.random(1200) < expit(effects + 2 * np.cos(2 * X.w))
    y = X.d + effects + 2 * np.cos(2 * X.w) + rng.normal(0, 0.5, 1200)
    row = rs.AverageEffects(["d"], **QUICK).fit(X, y, X.unit).summary().loc["d"]
    assert abs(row.estimate - 1) < 3 * row.std_error < 0.3
    assert row.estimand == "weighted average difference, 1 against 0"


def test_the_tests_and_the_curve_control_for_every_level():
    X, effects, rng = panel()
    y = X.w**2 + effects + rng.normal(0, 0.5, 900)
    tests = rs.SignificanceTest(**QUICK).fit(X, y).summary()
    assert dict(tests.p_value < 0.01) == {"price": False, "w": True, "unit": True}
    assert rs.LinearityTest(**QUICK).fit(X, y).summary().p_value.iloc[0] < 0.001
    assert rs.LinearityTest(**QUICK).fit(X, y - X.w**2).summary().p_value.iloc[0] > 0.01
    curve = rs.EffectCurve("w", **QUICK).fit(X, y).summary()
    truth = curve.index**2 + effects.mean()
    assert ((curve.band_low < truth) & (truth < curve.band_high)).all()


@pytest.mark.parametrize("dependence", [INDEPENDENT, Clustered(np.arange(600) % 40)])
def test_levels_without_effects_are_rarely_significant(dependence):
    rng, codes = np.random.default_rng(0), np.arange(600) // 3
    noise = rng.normal(size=(400, 600)) * rng.uniform(0.2, 2, 600)
    tests = [level_test(each, codes, dependence, np.full(600, 1 / 600)) for each in noise]
    statistics, p_values, *_ = np.transpose(tests)
    assert statistics.std() == pytest.approx(1, abs=0.11)
    assert np.mean(p_values < 0.05) == pytest.approx(0.05, abs=0.033)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (rs.AverageEffects(["size"]), r"'size' is determined by \['unit'\]"),
        (rs.AverageEffects(["unit"]), "'unit' has too many levels"),
        (rs.AverageEffects(["changed"]), "too few rows or clusters"),
        (rs.SignificanceTest(["unit"]), "within clusters"),
    ],
)
def test_what_fixed_effects_hide_is_refused(method, message):
    X, effects, rng = panel()
    X = X.assign(size=effects, changed=X.index > 451)
    with pytest.raises(ValueError, match=message):
        method.fit(X, rng.normal(size=900), X.unit)

"""Rows in time, and in clusters of two kinds."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit, cross_validate

import relusieve as rs

QUICK = {"optimizer": rs.Nadam(0.01, 32, 10), "random_state": 0}
GIVEN = {"sieve": rs.Sieve((4,)), "optimizer": rs.Nadam(0.02, 32, 30), "random_state": 0}


def persistent(rng, shape, rho=0.98):
    return lfilter([1], [1, -rho], rng.normal(size=shape), axis=0)


RNG = np.random.default_rng(0)
X = persistent(RNG, (900, 6))
RETURNS = np.convolve(RNG.normal(0, 4, 911), np.ones(12), "valid")  # which nothing predicts
x, y, TIME = X[:400], RETURNS[:400], np.arange(400)


def squares(f, y):
    return (y - f) ** 2


KINDS = {
    "regressor": (rs.SieveRegressor, y),
    "classifier": (rs.SieveClassifier, y > 0),
    "model": (lambda **named: rs.SieveModel(squares, **named), y),
}


def test_with_time_overlapping_returns_are_not_memorised():
    model = rs.SieveRegressor(random_state=0).fit(x, y, time=TIME)
    line = LinearRegression().fit(x, y)
    ours, linear = (np.std(m.predict(X[412:]) - RETURNS[412:]) for m in (model, line))
    assert ours < 1.1 * linear
    assert "in 400 periods" in model.summary()
    assert "Gain        not clear over a constant" in model.summary()


def test_with_time_a_real_curve_is_still_found():
    rng = np.random.default_rng(1)
    z = persistent(rng, (600, 1), 0.8)
    noisy = 2 * np.cos(z[:, 0]) + persistent(rng, 600, 0.5)
    model = rs.SieveRegressor(random_state=0).fit(z, noisy, time=np.arange(600))
    assert np.std(model.predict(z) - 2 * np.cos(z[:, 0])) < 0.25
    assert "Gain        clear over the linear model" in model.summary()


@pytest.mark.parametrize("kind", KINDS)
def test_without_time_a_warning_names_it(kind):
    make, target = KINDS[kind]
    with pytest.warns(UserWarning, match="pass each one's period as `time`"):
        make(random_state=0).fit(x, target)


@pytest.mark.parametrize("kind", KINDS)
def test_an_index_of_dates_and_fit_many_give_what_time_does(kind):
    make, target = KINDS[kind]

    def values(model):
        return getattr(model, "predict_proba", model.predict)(x)

    want = values(make(**QUICK).fit(x, target, time=TIME))
    dated = pd.DataFrame(x, index=pd.period_range("1980", periods=400, freq="M"))
    samples = [(dated, target), (x, target, None, None, TIME), {"X": x, "y": target, "time": TIME}]
    for each in make(**QUICK).fit_many(samples):
        np.testing.assert_array_equal(values(each), want)


def independent_rows():
    rng = np.random.default_rng(2)
    line = np.linspace(-2, 2, 600)[:, None]
    curve, noisy = np.sin(3 * line[:, 0]), rng.normal(size=600)
    slow = persistent(rng, (600, 1), 0.9)
    return {
        "sorted by y": (rs.SieveRegressor(), rng.normal(size=(600, 2)), np.sort(noisy)),
        "sorted by x": (rs.SieveRegressor(), line, curve + 0.5 * noisy),
        "no noise": (rs.SieveRegressor(), line, np.sign(curve)),
        "rare events": (rs.SieveClassifier(), line, noisy + 0.5 * curve > 1.7),
        "slow x": (rs.SieveRegressor(), slow, np.abs(slow[:, 0]) + 0.5 * noisy),
        "copies": (rs.SieveRegressor(), slow[::4].repeat(4, axis=0), noisy[::4].repeat(4)),
    }


@pytest.mark.parametrize("case", independent_rows())
def test_independent_noise_brings_no_warning(case, recwarn):
    model, inputs, target = independent_rows()[case]
    model.set_params(random_state=0).fit(inputs, target)
    assert not recwarn.list


def test_the_interval_for_the_mean_allows_for_time():
    """The error of a mean of AR(0.7) noise is 2.4 times what independent rows would give."""
    rng = np.random.default_rng(3)
    noise = persistent(rng, (500, 200), 0.7).T
    samples = [(rng.random((500, 1)), each, None, None, np.arange(500)) for each in noise]
    fits = rs.SieveRegressor(**GIVEN, n_networks=1).fit_many(samples, diagnose=False)
    intervals = pd.concat([each.mean_interval() for each in fits])
    assert 0.9 < np.mean((intervals["ci_low"] < 0) & (intervals["ci_high"] > 0)) < 0.99
    undeclared = rs.SieveRegressor(**GIVEN).fit(x[::-1, :1], x[::-1, 0] + 2 * noise[0, :400])
    with pytest.warns(UserWarning, match="`time`"):
        undeclared.mean_interval()


def test_two_ways_of_clusters_both_widen_the_interval():
    rng = np.random.default_rng(4)
    ids = pd.DataFrame(rng.integers(40, size=(3000, 2)), columns=["firm", "state"])
    z = rng.random((3000, 1))
    target = (
        3 * np.sin(6 * z[:, 0])
        + rng.normal(size=40)[ids["firm"]]
        + rng.normal(size=40)[ids["state"]]
    )
    one, both = (rs.SieveRegressor(**QUICK).fit(z, target, groups=g) for g in (ids["firm"], ids))
    errors = [each.mean_interval()["std_error"].item() for each in (one, both)]
    assert errors[1] == pytest.approx(np.sqrt(2 / 40), rel=0.2)
    assert errors[1] > 1.15 * errors[0]
    assert "in 40 clusters and 40 clusters" in both.summary()


def test_time_is_routed_by_scikit_learn_and_by_a_study():
    with sklearn.config_context(enable_metadata_routing=True):
        model = rs.SieveRegressor(random_state=0).set_fit_request(time=True)
        found = cross_validate(
            model, x, y, cv=TimeSeriesSplit(2), params={"time": TIME}, return_estimator=True
        )
    assert "in 267 periods" in found["estimator"][1].summary()

    def design(rng, n):
        z = rng.random(n)
        return rs.Sample(z, 9 * z + persistent(rng, n, 0.8), f0=9 * z, time=np.arange(n) // 2)

    def periods(sample, model):
        return {"periods": int(model._counts[0].split()[0])}

    study = rs.simulate(design, rs.SieveRegressor(), 200, 2, statistics=periods, n_jobs=1)
    assert study.results["periods"].tolist() == [100, 100]

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import signal
from scipy.special import expit
from sklearn.base import clone

import relusieve as rs
from tests.support.samples import frame

QUICK = {"n_repeats": 1, "random_state": 0}
METHODS = [
    rs.AverageEffects(["a"], **QUICK),
    rs.SignificanceTest(["a"], **QUICK),
    rs.EffectCurve("a", grid=[-0.5, 0.5], **QUICK),
    rs.LinearityTest(**QUICK),
]
every_method = pytest.mark.parametrize("method", METHODS, ids=lambda each: type(each).__name__)


def persistent(n=400, seed=0):
    """Overlapping sums of 12 shocks, which the slow predictors do not predict."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(signal.lfilter([0.3], [1, -0.95], rng.normal(size=(2, n))).T, columns=[*"ab"])
    return X, np.convolve(rng.normal(size=n + 11), np.ones(12), "valid")


@every_method
def test_dates_in_the_index_are_time(method):
    X, y = persistent(200)
    told = clone(method).fit(X, y, time=np.arange(200))
    dated = X.set_axis(pd.period_range("1990-01", periods=200, freq="M"))
    pd.testing.assert_frame_equal(clone(method).fit(dated, y).summary(), told.summary())
    assert (told.df_ <= 13).all()
    with pytest.warns(UserWarning, match="`time`"):
        clone(method).fit(X, y)


def test_overlapping_returns_are_not_found_to_be_curved():
    samples = [(*persistent(seed=seed), None, np.arange(400)) for seed in range(12)]
    tests = METHODS[3].fit_many(samples)
    assert sum(each.summary().p_value.item() < 0.05 for each in tests) <= 2


def test_time_is_asked_for_when_many_slow_inputs_let_networks_learn_the_noise():
    rng = np.random.default_rng(0)
    X = signal.lfilter([1], [1, -0.98], rng.normal(size=(400, 12)), axis=0)
    with pytest.warns(UserWarning, match="`time`"):
        clone(METHODS[3]).fit(X, persistent()[1])


def test_a_curves_error_counts_the_controls_that_only_the_last_stage_fits():
    """Untrained networks miss b^2, whose mean over the rows is most of the error."""
    X, rng = frame(1000)
    y = 3 * X.b**2 + rng.normal(0, 0.1, 1000)
    curve = rs.EffectCurve("c", grid=[0], optimizer=rs.Nadam(1e-6, epochs=1), **QUICK).fit(X, y)
    assert curve.summary().sampling_error.item() == pytest.approx(y.sem(), rel=0.1)


def test_errors_in_time_are_near_newey_and_wests_in_any_order_of_rows():
    X, y = persistent(3000)
    order = np.random.default_rng(0).permutation(3000)
    row = clone(METHODS[0]).fit(X.iloc[order], y[order], time=order).summary().loc["a"]
    peer = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HAC", cov_kwds={"maxlags": 50})
    assert row.std_error == pytest.approx(peer.bse.a, rel=0.3)


def test_a_panels_errors_allow_for_the_shocks_of_firms_and_of_periods():
    (X, rng), (firm, month) = frame(2400), np.divmod(np.arange(2400), 60)
    shocks = rng.normal(size=(2, 40))[:, firm] + rng.normal(size=(2, 60))[:, month]
    X["a"] += shocks[0]
    y = X.a + shocks[1] + rng.normal(size=2400)
    both = np.c_[firm, month]
    peer = sm.OLS(y, sm.add_constant(X)).fit(cov_type="cluster", cov_kwds={"groups": both})
    for arguments in ({"groups": pd.DataFrame(both)}, {"groups": firm, "time": month}):
        row = clone(METHODS[0]).fit(X, y, **arguments).summary().loc["a"]
        assert 0.9 < row.std_error / peer.bse.a < 1.4


def test_weights_undo_a_sampling_that_depends_on_y():
    X, rng = frame(5000)
    X["d"], X["unit"] = rng.random(5000) < 0.5, pd.Categorical(np.arange(5000) % 300)
    noise = rng.normal(size=5000)
    y = X.d * (1 + X.b) + X.c + noise
    chances = 0.1 + 0.9 * expit(2 * noise * X.a + 2 * X.b)
    asked = rng.random(5000) < chances
    X, y, weights = X[asked], y[asked], 1 / chances[asked]
    for columns in (X.drop(columns="unit"), X):
        model = rs.AverageEffects(["a", "d"], **QUICK)
        table = model.fit(columns, y, sample_weight=weights).summary()
        assert ((table.estimate - [0, 1]).abs() < 3 * table.std_error).all()
    X = X.drop(columns="unit")
    curve = rs.EffectCurve("c", grid=[0], **QUICK).fit(X, y, sample_weight=weights).summary()
    assert abs(curve.estimate.item() - 0.5) < 3 * curve.std_error.item()
    test = clone(METHODS[1])
    assert test.fit(X, y).summary().p_value.item() < 1e-6
    assert test.fit(X, y, sample_weight=weights).summary().p_value.item() > 0.01


@every_method
def test_the_scale_of_weights_and_rows_without_any_do_not_matter(method):
    X, rng = frame(220)
    y, weights = X.a + rng.normal(size=220), rng.integers(1, 4, 220) * (X.index >= 20)
    whole = clone(method).fit(X, y, sample_weight=weights)
    part = clone(method).fit(X[20:], y[20:], sample_weight=weights[20:] / 8)
    pd.testing.assert_frame_equal(whole.summary(), part.summary())
    if isinstance(method, rs.AverageEffects):
        np.testing.assert_allclose(whole.influence_[20:] / 220, part.influence_ / 200)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time": np.arange(200) % 10}, "time has 10 period.*at least 20"),
        ({"time": [None, *range(199)]}, "time contains missing"),
        ({"groups": np.c_[np.arange(200) % 25, np.arange(200) // 20]}, "groups has 10 cluster"),
        ({"sample_weight": np.arange(200) - 1}, "sample_weight must not be negative"),
        ({"sample_weight": np.r_[500, np.ones(199)]}, "sample_weight is so uneven"),
    ],
)
def test_too_little_for_a_standard_error_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        clone(METHODS[0]).fit(*persistent(200), **arguments)

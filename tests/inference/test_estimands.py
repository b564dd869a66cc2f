"""The effect on the treated, instruments and subgroups; and what a fit keeps of its scores."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from statsmodels.sandbox.regression.gmm import IV2SLS

import relusieve as rs
from tests.support.samples import frame


def fit(X, y, features, **settings):
    return rs.AverageEffects(features, n_repeats=1, random_state=0, **settings).fit(X, y)


def near(row, truth):
    return abs(row.estimate - truth) < 3 * row.std_error


def selected(n=1500):
    """Those who gain most take part most."""
    X, rng = frame(n)
    chances = expit(X.a - 1)
    X["d"] = 1 * (rng.random(n) < chances)
    X["region"] = np.where(rng.random(n) < 0.4, "north", "south")
    gains = 1 + X.a + 2 * (X.region == "north")
    return X, X.d * gains + np.cos(X.b) + X.a + rng.normal(size=n), gains, chances


def instrumented(strength=1.0, n=600):
    X, rng = frame(n)
    X["z"] = X.a + rng.normal(size=n)
    taste = sm.OLS(rng.normal(size=n), X).fit().resid  # so that the sample has just this strength
    X["d"] = strength * X.z + X.b + taste
    return X, 2 * X.d + X.a + taste + rng.normal(0, 0.5, n)


def test_the_effect_on_the_treated_is_their_mean_gain():
    X, y, gains, chances = selected()
    effects = fit(X, y, ["d"], among="treated")
    row = effects.summary().loc["d"]
    assert near(row, gains[X.d == 1].mean())
    assert not near(row, gains.mean())
    assert row.estimand == "average difference on the treated, 1 against 0"
    assert (effects.propensities_["d"] - chances).abs().mean() < 0.05


def test_rows_unlike_any_of_the_treated_do_not_matter_to_them():
    X, rng = frame(900)
    X["d"] = (X.a > 0) & (rng.random(900) < 0.4)
    y = X.d + X.a + rng.normal(size=900)
    assert near(fit(X, y, ["d"], among="treated").summary().iloc[0], 1)
    with pytest.warns(rs.OverlapWarning, match='among="treated"'):
        fit(X, y, ["d"])


def test_a_strong_instrument_in_a_linear_model_gives_two_stage_least_squares():
    X, y = instrumented()
    row = fit(X, y, ["d"], instrument="z").summary().loc["d"]
    peer = IV2SLS(y, *(sm.add_constant(X.drop(columns=name)) for name in "zd")).fit()
    assert abs(row.estimate - peer.params.d) < 0.5 * peer.bse.d
    assert row.std_error == pytest.approx(peer.bse.d, rel=0.2)
    assert row.ci_high - row.ci_low == pytest.approx(2 * 1.97 * row.std_error, rel=0.05)
    assert not near(fit(X.drop(columns="z"), y, ["d"]).summary().iloc[0], 2)


def test_a_binary_pair_gives_the_compliers_effect():
    X, rng = frame(2000)
    X["z"] = rng.random(2000) < expit(X.a / 2)
    kind = rng.choice(["never", "complier", "always"], 2000, p=[0.2, 0.6, 0.2])
    X["d"] = np.where((kind == "always") | ((kind == "complier") & X.z), "yes", "no")
    y = (X.d == "yes") * np.where(kind == "always", 4, 1) + X.a**2 + rng.normal(size=2000)
    effects = fit(X, y, ["d"], instrument="z")
    row = effects.summary().loc["d"]
    assert near(row, 1)
    assert row.std_error < 0.2
    assert row.estimand == "local average effect by the instrument z, yes against no"
    assert list(effects.propensities_) == ["z"]


def test_an_instrument_that_moves_nothing_gives_an_interval_without_ends():
    with pytest.warns(UserWarning, match="'z' is weak"):
        effects = fit(*instrumented(0), ["d"], instrument="z")
    assert effects.summary().loc["d", ["ci_low", "ci_high"]].tolist() == [-np.inf, np.inf]
    assert np.isfinite(effects.plot().get_xlim()).all()


def test_an_instruments_interval_ends_where_its_test_begins_to_reject():
    X, y = instrumented(0.16)
    row = fit(X, y, ["d"], instrument="z").summary().loc["d"]
    assert row.estimate - row.ci_low > 1.3 * (row.ci_high - row.estimate)
    for end in (row.ci_low, row.ci_high):
        shifted = fit(X, y - end * X.d, ["d"], instrument="z").summary()
        assert shifted.p_value["d"] == pytest.approx(0.05, abs=0.005)


def test_subgroups_have_their_own_effects():
    X, y, gains, _ = selected()
    effects = fit(X, y, ["d", "b"], by="region")
    table, labels = effects.summary(), ["d | region=north", "d | region=south"]
    assert list(table.index) == [*labels, "b | region=north", "b | region=south"]
    for label, (region, own) in zip(labels, gains.groupby(X.region), strict=True):
        assert near(table.loc[label], own.mean())
        assert not effects.influence_[label][X.region != region].any()
    assert effects.covariance_.loc[*labels] == 0
    assert effects.propensities_["d"].between(0, 1).all()


def test_covariances_are_those_of_least_squares_in_a_linear_model():
    X, rng = frame(800)
    X = X.assign(b=X.a + X.b).set_axis(np.arange(800)[::-1] * 3)
    y = X.a - X.b + rng.normal(size=800)
    effects = fit(X, y, ["a", "b"])
    table, peer = effects.summary(), sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC2")
    covariance = peer.cov_params().loc[["a", "b"], ["a", "b"]]
    np.testing.assert_allclose(effects.covariance_, covariance, rtol=0.2)
    np.testing.assert_allclose(np.diag(effects.covariance_), table.std_error**2)
    pd.testing.assert_index_equal(effects.influence_.index, X.index)
    np.testing.assert_allclose(effects.influence_.sem(), table.sampling_error, rtol=0.01)
    assert effects.influence_.a.corr(peer.get_influence().summary_frame().dfb_a) > 0.9
    assert effects.propensities_.empty


@pytest.mark.parametrize(
    ("features", "settings", "message"),
    [
        (["d"], {"among": "all treated"}, "among must be"),
        (["a"], {"among": "treated"}, "two values.*'a' has more"),
        (["d"], {"instrument": "sum"}, r"the instrument 'sum' is determined by \['b', 'c'\]"),
        (["d"], {"instrument": "one"}, "the instrument 'one' is constant"),
        (["d"], {"instrument": "d"}, "other columns than the instrument"),
        (["d"], {"instrument": "near"}, "one of X's columns"),
        (["d", "b"], {"instrument": "a"}, "one column, since there is one instrument"),
        (["d"], {"instrument": "a", "among": "treated"}, "beside an instrument"),
        (["d"], {"by": "a"}, "by='a' has too many values"),
        (["d"], {"by": "rare"}, "where rare=1, X has 20 rows"),
    ],
)
def test_what_cannot_be_estimated_is_refused_by_name(features, settings, message):
    X, y, *_ = selected(400)
    with pytest.raises(ValueError, match=message):
        fit(X.assign(sum=X.b + X.c, one=1, rare=X.index < 20), y, features, **settings)

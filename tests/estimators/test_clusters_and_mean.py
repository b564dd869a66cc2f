"""`groups`, and Theorem 4's interval."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import relusieve as rs
from relusieve.data import Clustered
from relusieve.fitting.selection import OutOfFold, win_rates

QUICK = {"optimizer": rs.Nadam(0.01, epochs=20), "n_networks": 1, "random_state": 0}
PAPER = QUICK | {"sieve": rs.Sieve((8,)), "standardize": False}


def clustered(rng, n=400):
    groups = np.arange(n) // 8
    x = rng.random((n // 8, 1))[groups] + rng.normal(0, 0.001, (n, 1))
    return rs.Sample(x, 5 * x[:, 0] + rng.normal(size=n // 8)[groups], 5 * x[:, 0], groups)


def test_the_interval_has_the_noises_variance_and_not_the_signals():
    design = rs.Design(lambda x: 5 * np.sin(6 * x[:, 0]), lambda rng, x: rng.normal(0, 2 * x[:, 0]))
    sample = design(np.random.default_rng(0), 1000)
    model = rs.SieveRegressor(random_state=0).fit(sample.x, sample.y)
    row = model.mean_interval().iloc[0]
    assert row.estimate == pytest.approx(model.predict(sample.x).mean())
    assert row.std_error == pytest.approx((sample.y - sample.f0).std() / 1000**0.5, rel=0.05)
    assert row.ci_high - row.ci_low == pytest.approx(2 * 1.96 * row.std_error, rel=0.01)


def test_the_interval_covers_with_clusters():
    def covered(sample, fitted):
        row = fitted.mean_interval(0.8).iloc[0]
        return {"covered": row.ci_low < sample.f0.mean() < row.ci_high}

    results = rs.simulate(
        clustered, rs.SieveRegressor(**QUICK), 400, 100, statistics=covered
    ).results
    assert results.covered.mean() == pytest.approx(0.8, abs=3 * 0.04)


def test_an_unsolved_intercept_does_not_move_the_interval():
    sample = clustered(np.random.default_rng(0))
    weights = np.arange(400) % 3
    model = rs.SieveRegressor(**PAPER | {"optimizer": rs.Nadam(0.05)}).fit(
        sample.x, sample.y, weights
    )
    with pytest.warns(UserWarning, match="pass `groups`"):
        estimate = model.mean_interval().estimate.iloc[0]
    assert estimate == pytest.approx(np.average(sample.y, weights=weights))


@pytest.mark.filterwarnings("ignore:X has values far outside")
def test_groups_stop_validation_from_rewarding_memory():
    rng, groups = np.random.default_rng(0), np.arange(400) // 10
    x = rng.normal(size=(40, 5))[groups] + rng.normal(0, 0.01, (400, 5))
    y, new = rng.normal(size=40)[groups], rng.normal(size=(500, 5))
    with pytest.warns(UserWarning, match="pass `groups`"):
        blind = rs.SieveRegressor(random_state=0).fit(x, y)
    told = rs.SieveRegressor(random_state=0).fit(x, y, groups=groups)
    assert np.square(told.predict(new)).mean() < np.square(blind.predict(new)).mean() / 3


@pytest.mark.parametrize(
    ("settings", "groups", "message"),
    [
        (QUICK | {"loss": "absolute"}, None, "squared loss"),
        (QUICK, np.arange(400) % 4, "4 cluster"),
        (QUICK, np.zeros(400), "1 cluster"),
        (PAPER, None, "standardize=True or diagnose=True"),
    ],
)
def test_an_interval_without_grounds_is_refused(settings, groups, message):
    sample = clustered(np.random.default_rng(0))
    dataset = (sample.x, sample.y, None, groups)
    with pytest.raises(ValueError, match=message):
        rs.SieveRegressor(**settings).fit_many([dataset], diagnose=False)[0].mean_interval()


def test_a_lead_that_clusters_share_by_luck_does_not_convince():
    """By rows it would convince in a third of the samples, and win every resample in most."""
    clusters, convinced, unanimous = np.arange(3000) % 30, 0, 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        losses = 10 + rng.normal(size=(2, 30))[:, clusters]
        one, other = (
            OutOfFold(np.zeros(0), 1.0, each, Clustered(clusters), each.mean()) for each in losses
        )
        convinced += one.clearly_beats(other)
        unanimous += win_rates([one, other], rng).max() == 1
    assert convinced <= 2
    assert unanimous <= 2


def test_the_interval_covers_a_rare_events_rate():
    """The chance of each count of events is binomial, so the coverage is exact."""
    x, counts = np.linspace(0, 1, 100)[:, None], np.arange(1, 12)
    samples = [(x, np.random.default_rng(k).permutation(100) < k) for k in counts]
    models = rs.SieveRegressor(**QUICK).fit_many(samples, diagnose=False)
    intervals = pd.concat(model.mean_interval() for model in models)
    covered = (intervals.ci_low < 0.045) & (intervals.ci_high > 0.045)
    assert stats.binom.pmf(counts, 100, 0.045) @ covered > 0.95

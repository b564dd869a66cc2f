import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import signal, stats

from relusieve.data import INDEPENDENT, Clustered, undeclared_dependence
from relusieve.data.serial import Serial
from relusieve.data.structure import read_dependence

FIRM, MONTH = np.divmod(np.arange(1200), 40)


def read(groups=None, time=None, X=None, n=1200):
    return read_dependence(X, n, groups, time)


def autoregressive(rng, shape, rho=0.8):
    return signal.lfilter([1], [1, -rho], rng.normal(size=shape), axis=0)


def test_time_in_any_form_and_order_gives_the_same_periods():
    ranks = np.random.default_rng(0).permutation(MONTH)
    dates = pd.Timestamp("1999-12-31") + pd.to_timedelta(ranks**2, "D")
    names = [f"month {k}" for k in range(40)]
    forms = [
        ranks.tolist(), ranks**2 / 7 - 3, dates, dates.to_period("D"), dates.date,
        pd.Series(dates.tz_localize("UTC")), pl.Series(dates.date.tolist()),
        pd.Series(ranks, dtype="Int64"), pd.Categorical.from_codes(ranks, names, ordered=True),
    ]  # fmt: skip
    for time in forms:
        np.testing.assert_array_equal(read(time=time).periods, ranks)
    for index in (dates, dates.to_period("D")):
        np.testing.assert_array_equal(read(X=pd.DataFrame({"a": 0}, index)).periods, ranks)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time": np.where(MONTH, MONTH, np.nan)}, "time contains missing"),
        ({"time": pd.to_datetime(np.where(MONTH, MONTH, np.nan))}, "time contains missing"),
        ({"time": MONTH.astype(str)}, "time must hold numbers, dates"),
        ({"time": MONTH % 3}, "time has 3 period"),
        ({"time": MONTH[1:]}, "time must have one value for each"),
        ({"groups": np.c_[FIRM, MONTH, MONTH]}, "groups must have one column or two"),
        ({"groups": np.c_[FIRM, (FIRM + MONTH) % 25], "time": MONTH}, "one column beside time"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        read(**arguments)


def test_a_panels_index_gives_its_units_and_dates_where_they_are_enough():
    def counts(*levels, **arguments):
        return read(X=pd.DataFrame({"a": 0}, pd.MultiIndex.from_arrays(levels)), **arguments).counts

    firm, month = FIRM.astype(str), pd.period_range("2000", periods=40, freq="M")[MONTH]
    assert counts(firm, month) == counts(month, firm) == ["30 clusters", "40 periods"]
    assert counts(firm, month, groups=FIRM // 2) == ["15 clusters", "40 periods"]
    assert counts(firm, month.asfreq("Y")) == ["30 clusters"]
    assert counts(FIRM % 3, month) == ["40 periods"]
    assert counts(firm, MONTH) == []
    assert read(pd.MultiIndex.from_arrays([firm, MONTH])).counts == ["30 clusters", "40 clusters"]


def test_a_way_that_lies_within_another_adds_nothing():
    assert read(pd.DataFrame({"firm": FIRM, "state": FIRM // 3})).counts == ["10 clusters"]
    assert read(np.c_[FIRM, MONTH], MONTH).counts == ["30 clusters", "40 periods"]
    assert read(MONTH, MONTH).counts == ["40 periods"]


@pytest.mark.parametrize(
    "arguments", [{"time": MONTH}, {"groups": FIRM, "time": MONTH}, {"groups": np.c_[FIRM, MONTH]}]
)
def test_folds_hold_each_row_out_once_and_train_on_none_that_it_depends_on(arguments):
    rng, dependence = np.random.default_rng(0), read(**arguments)
    folds = dependence.folds(rng.normal(size=(1200, 2)), rng.normal(size=1200), rng)
    np.testing.assert_array_equal(np.sort(folds.rows), np.arange(1200))
    for training, held_out in zip(folds.training, folds.held_out, strict=True):
        assert len(training) > 300
        for way in dependence.ways:
            assert not np.isin(way.labels[training], way.labels[held_out]).any()


def test_the_gap_is_as_long_as_the_noise_lasts():
    rng, serial = np.random.default_rng(0), Serial(np.arange(5000))
    z, noise = autoregressive(rng, (5000, 2), 0.98), rng.normal(size=5011)
    assert serial.gap(z, z[:, 0] + noise[11:]) == 0
    overlapping = np.convolve(noise, np.ones(12), "valid")
    assert 9 <= (gap := serial.gap(z, overlapping)) <= 13
    folds = serial.folds(z, overlapping, rng)
    for training, held_out in zip(folds.training, folds.held_out, strict=True):
        assert np.abs(training[:, None] - held_out[[0, -1]]).min() == gap + 1


def test_two_way_variance_is_statsmodels():
    rng = np.random.default_rng(0)
    y = rng.normal(size=30)[FIRM] + rng.normal(size=40)[MONTH] + rng.normal(size=1200)
    settings = {"groups": np.c_[FIRM, MONTH], "use_correction": False}
    peer = sm.OLS(y, np.ones(1200)).fit(cov_type="cluster", cov_kwds=settings)
    variance = read(np.c_[FIRM, MONTH]).variance(peer.resid[:, None] / 1200)
    np.testing.assert_allclose(variance.values, peer.bse**2)


def test_a_panels_variance_counts_each_pair_of_rows_once():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=30)[FIRM] + 2 * rng.normal(size=40)[MONTH] + rng.normal(size=1200)
    terms -= terms.mean()
    count = int(read(time=MONTH).variance(terms[:, None]).df[0])
    cosines = np.cos(np.pi * np.outer(MONTH + 0.5, np.arange(1, count + 1)) / 40)
    kernel = np.where(FIRM[:, None] == FIRM, 1, 2 * cosines @ cosines.T / count)
    ours = read(FIRM, MONTH).variance(terms[:, None])
    np.testing.assert_allclose(ours.values, terms @ kernel @ terms)


def coverage_of_mean(series):
    variance = Serial(np.arange(len(series))).variance(series)
    ratios = np.abs(series.sum(axis=0)) / np.sqrt(variance.values)
    return np.mean(ratios < stats.t.isf(0.025, variance.df))


@pytest.mark.parametrize(("length", "rho"), [(40, 0), (200, 0.8), (1000, 0.9)])
def test_intervals_for_the_mean_of_a_persistent_series_cover(length, rho):
    series = autoregressive(np.random.default_rng(0), (length, 2000), rho)
    assert 0.925 < coverage_of_mean(series) < 0.97


@pytest.mark.parametrize("kind", ["beneath noise", "seasonal"])
def test_intervals_cover_where_neighbours_are_barely_correlated(kind):
    rng = np.random.default_rng(0)
    series = rng.normal(size=(600, 2000))
    if kind == "seasonal":
        series = signal.lfilter([1], np.r_[1, np.zeros(11), -0.5], series, axis=0)
    else:
        series += autoregressive(rng, (600, 2000), 0.93) / 5
    assert 0.915 < coverage_of_mean(series) < 0.97


def test_sums_whose_memories_differ_keep_their_correlation():
    rng, serial = np.random.default_rng(0), Serial(np.arange(2000))
    white = rng.normal(size=2000)
    terms = np.c_[white, signal.lfilter([1], [1, -0.95], white)]  # the same at low frequencies
    assert np.ptp(serial.variance(terms).df) > 30
    root = serial.alike_for(terms).variance(terms).terms
    assert np.corrcoef(root.T)[0, 1] > 0.9


def noticed(residuals, y, dependence=INDEPENDENT, z=None):
    z = np.random.default_rng(0).normal(size=(len(y), 1)) if z is None else z
    return undeclared_dependence(residuals[:, None], y[:, None], z, y, dependence)


def test_noise_that_a_fit_learnt_from_its_neighbours_is_noticed_in_its_steps():
    rng = np.random.default_rng(0)
    white = rng.normal(size=1200)
    overlapping = np.convolve(white, np.ones(12), "same")
    from_neighbours = np.convolve(overlapping, [0.25, 0.25, 0, 0.25, 0.25], "same")
    assert noticed(overlapping - from_neighbours + rng.normal(size=1200), overlapping)
    slow = autoregressive(rng, 1200, 0.98)
    assert noticed(white + 0.05 * slow, slow + white) is None


def test_rare_events_copies_and_a_sorted_curve_are_no_dependence():
    rng = np.random.default_rng(0)
    chances = stats.norm.cdf(autoregressive(rng, 1200, 0.95) / 10 - 1.7)
    events = 1.0 * (rng.random(1200) < chances)
    assert noticed(events - chances, events) is None
    copies = rng.normal(size=(300, 2)).repeat(4, axis=0)
    assert noticed(copies[:, 0], copies[:, 0], z=copies[:, 1:]) is None
    x = np.linspace(0, 9, 1200)
    assert noticed(np.cos(3 * x) / 20, np.sin(x), z=x[:, None]) is None


def test_runs_that_x_tells_apart_are_noticed_but_not_an_experiments_cells():
    rng, runs = np.random.default_rng(0), np.arange(1200) // 10
    white, shared = rng.normal(size=1200), rng.normal(size=120)[runs]
    own_points, cells = rng.normal(size=(120, 4))[runs], rng.integers(4, size=(120, 4))[runs]
    assert "120 runs" in noticed(white, shared + white, z=own_points)
    assert noticed(white, shared + white, Clustered(runs), z=own_points) is None
    assert noticed(white, white, z=own_points) is None
    assert noticed(white, shared + white, z=cells) is None
    slow = 2 * np.sin(runs / 10) + white
    assert noticed(white, slow, z=np.sort(own_points, axis=0)) is None


def test_residuals_that_follow_their_neighbours_are_noticed_unless_that_is_explained():
    rng = np.random.default_rng(0)
    serial, white = autoregressive(rng, 1200), rng.normal(size=1200)
    assert "`time`" in noticed(serial, serial + white, INDEPENDENT)
    assert noticed(serial, serial + white, read(time=np.arange(1200))) is None
    assert noticed(white, serial + white, INDEPENDENT) is None
    for y in (np.sort(white), np.sort(white.reshape(3, -1)).ravel(), 1.0 * (np.sort(white) < 0)):
        assert noticed(y - y.mean(), y, INDEPENDENT) is None
    by_firm = white + 2 * rng.normal(size=30)[FIRM]
    assert noticed(by_firm, by_firm, INDEPENDENT)
    assert noticed(by_firm, by_firm, Clustered(FIRM)) is None

"""Levels: how they are told from numbers, matched, and used when they are many."""

import hashlib
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

import relusieve as rs
from relusieve.data.columns import Columns
from relusieve.data.observations import read_observations

RNG = np.random.default_rng(0)
AMOUNTS = RNG.uniform(1000, 90_000, 300)
DAYS = pd.Timestamp("2019-01-01") + pd.to_timedelta(RNG.integers(1000, size=300), "D")
NUMBERS = [
    "{:,.0f}", "${:.0f}", "{:.1f}%", "{:.0f} kg", "({:,.2f})", "{:.2e}", "USD {:.0f}", "R$ {:.0f}",
    "CHF {:.2f}", " {:.0f} ", "-{:.0f}€", "{:.1f}k",
]  # fmt: skip
DATES = ["%Y/%m/%d", "%d.%m.%y", "%b %d, %Y", "%d%b%Y", "%B %Y", "%b-%y", "%Y-%m", "%a %d %b %Y"]
QUANTITIES = {
    **{form: [form.format(each) for each in AMOUNTS] for form in NUMBERS},
    **{form: DAYS.strftime(form) for form in DATES},
    "decimal comma": [f"{each / 1e5:.2f}".replace(".", ",") for each in AMOUNTS],
    "quarters": [f"Q{k % 4 + 1} {1990 + k // 20}" for k in range(300)],
    "with gaps": [f"{k % 14}" if k % 5 else ("n/a", ".", "refused")[k % 3] for k in range(300)],
    "few rows": ["$12", "$15", "$7", "$30"],
}
NAMES = {
    "numbered": [f"firm {k // 4}" for k in range(300)],
    "registered": [f"F{int(each):06}" for each in AMOUNTS[:75].repeat(4)],
    "codes in parts": [f"US-{k // 40:02}-{k // 2:03}" for k in range(300)],
    "row labels": [f"p{k}" for k in range(300)],
    "hashes": [hashlib.sha1(bytes(k // 3)).hexdigest()[:8] for k in range(300)],
    "brackets": [f"{k}-{k + 4}" if k < 85 else "85+" for k in np.arange(300) % 18 * 5],
    "a few codes": list("12345") * 60,
    "classes": [f"{room}{k}" for room in "ABCDEFGHIJKLMNO" for k in range(1, 5)] * 5,
}


@pytest.mark.parametrize("form", QUANTITIES)
def test_quantities_as_text_are_refused_in_any_format(form):
    X = pd.DataFrame({"held": QUANTITIES[form]})
    with pytest.raises(ValueError, match=r"'held' holds (numbers|dates) as text"):
        Columns().learn(X)
    assert len(Columns().learn(X.astype("category")).codes) == 1


@pytest.mark.parametrize("form", NAMES)
def test_names_with_digits_are_categories(form):
    (codes,) = Columns().learn(pd.DataFrame({"name": NAMES[form]})).codes
    assert codes.max() + 1 == len(set(NAMES[form]))


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        ([1, 2, 10], [1.0, 2.0, 10.0]),
        ([1.0, 2.0, 10.0], np.array([1, 2, 10], np.uint8)),
        ([0.1, 0.2], np.array([0.1, 0.2], np.float32)),
        ([False, True], [0, 1]),
        ([1, 2], ["1", "2.0"]),
        (["1", "2"], [1.0, 2.0]),
        ([2**60, 2**60 + 1], [2**60, 2**60 + 1]),
        (pd.date_range("2020", periods=2, unit="ns"), pd.date_range("2020", periods=2, unit="s")),
        (pd.interval_range(0, 2), pd.interval_range(0.0, 2.0)),
    ],
    ids=str,
)
def test_levels_are_matched_by_value(fitted, new):
    columns = Columns()
    (want,) = columns.learn(pd.DataFrame({"k": pd.Categorical(fitted)})).codes
    assert len(set(want)) == len(fitted)
    for held in (pd.Categorical(new), new):
        np.testing.assert_array_equal(columns.read(pd.DataFrame({"k": held})).codes[0], want)


def test_text_is_matched_exactly():
    columns = Columns()
    columns.learn(pl.DataFrame({"k": ["02", "3"] * 2}))
    with pytest.warns(UserWarning, match=r"\['2'\]"):
        assert list(columns.read(pl.DataFrame({"k": ["2", "3"]})).codes[0]) == [-1, 1]


def test_a_new_level_is_named_and_is_the_average_row():
    X = pd.DataFrame({"a": np.arange(200) % 7, "b": ["u", "v"] * 100, "city": list("ppppq") * 40})
    X.loc[199, "city"] = "dropped"
    model = rs.SieveRegressor(random_state=0).fit(X, 10 * (X.city == "q"), X.city != "dropped")
    with pytest.warns(UserWarning, match=r"'city' .* 2 row.*'r', 'dropped'.*average") as caught:
        predicted = model.predict(X[:2].assign(city=["r", "dropped"]))
    np.testing.assert_allclose(predicted, 10 * 39 / 199, atol=0.01)
    assert caught[0].filename == __file__


def test_a_number_that_comes_back_as_text_is_refused():
    columns = Columns()
    columns.learn(pd.DataFrame({"income": [1200.0, 3.0]}))
    with pytest.raises(ValueError, match="'income' must hold numbers"):
        columns.read(pd.DataFrame({"income": ["1.200", "3"]}))


def test_one_long_label_does_not_widen_every_row():
    labels = ["x" * 10**5, *(f"firm {k // 4}" for k in range(999))]
    tracemalloc.start()
    sample = read_observations(Columns(), pd.DataFrame({"firm": labels}), labels, None, labels)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sample.dependence.clusters.max() == sample.x.codes[0].max() == 250
    assert peak < len(labels) * len(labels[0])


def panel(units=400, periods=7):
    rng = np.random.default_rng(0)
    unit = np.arange(units).repeat(periods)
    effects = rng.normal(size=units)[unit]
    X = pd.DataFrame({"x": effects + rng.normal(size=len(unit)), "unit": pd.Categorical(unit)})
    return X, effects, np.arange(len(unit)) % periods == 0, rng


@pytest.mark.parametrize("settings", [{}, {"loss": "absolute"}], ids=str)
@pytest.mark.parametrize("clustered", [False, True])
def test_a_regressor_uses_every_level(settings, clustered):
    """Six rows leave a unit's effect an error of 0.12, and two crossed categories a little more."""
    X, effects, new, rng = panel()
    X["shop"] = pd.Categorical(shop := rng.permutation(len(X)) % 280)
    truth = 2 * effects + rng.normal(size=280)[shop] + 3 * X.x + np.abs(X.x)
    y = truth + rng.normal(0, 0.3, len(X))
    model = rs.SieveRegressor(random_state=0, n_networks=2, **settings)
    model.fit(X[~new], y[~new], groups=X.unit[~new] if clustered else None)
    assert np.std(model.predict(X[new]) - truth[new]) < 0.3


def test_a_classifier_uses_every_level():
    X, effects, new, rng = panel(300, 16)
    X["x"] = rng.normal(size=len(X))
    chances = expit(2 * effects + X.x)
    y = rng.random(len(X)) < chances
    model = rs.SieveClassifier(random_state=0, n_networks=2).fit(X[~new], y[~new])
    best, blind = (log_loss(y[new], p[new]) for p in (chances, expit(0.6 * X.x)))
    assert log_loss(y[new], model.predict_proba(X[new])) < best + (blind - best) / 3


@pytest.mark.parametrize("copies", [1, 3])
def test_levels_that_say_nothing_are_not_learnt_by_heart(copies):
    X, _, new, rng = panel(500, 3)
    y, rows = X.x + rng.normal(size=len(X)), np.flatnonzero(~new).repeat(copies)
    model = rs.SieveRegressor(random_state=0, n_networks=2).fit(X.iloc[rows], y.iloc[rows])
    assert np.std(model.predict(X[new]) - X.x[new]) < 0.15

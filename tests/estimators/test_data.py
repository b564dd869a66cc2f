"""Data as people have them."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import RandomForestRegressor

import relusieve as rs

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-1, 1, (400, 3)), RNG.uniform(-1, 1, (3000, 3))


def truth(x):
    return np.sin(3 * x[:, 0]) + x[:, 1] ** 2


Y = truth(X) + RNG.normal(0, 0.3, 400)


def fit(x, y, **named):
    return rs.SieveRegressor(random_state=0).fit(x, y, **named)


def error(predictions):
    return np.mean((predictions - truth(NEW)) ** 2)


@pytest.fixture(scope="module")
def usual():
    """The error on the clean data, where a line's is 0.26 and the noise's variance 0.09."""
    return error(fit(X, Y).predict(NEW))


def test_the_clean_data_are_fitted_well(usual):
    assert usual < error(RandomForestRegressor(random_state=0).fit(X, Y).predict(NEW)) / 2


def rare(x):
    return np.arange(len(x)) == 7


CHANGES = {
    "units": lambda x: x * [1e-200, 1e200, -3],
    "offset": lambda x: x + 1e9,
    "constant": lambda x: np.column_stack(
        [x, np.full(len(x), 5.0), np.where(x[:, 2] > 0, 0.3, 0.1 * 3)]
    ),
    "rare dummy": lambda x: np.column_stack([x, rare(x)]),
    "repeated column": lambda x: x[:, [0, 1, 2, 2]],
    "long tail": lambda x: np.column_stack([np.exp(5 * x[:, 0]), x[:, 1:]]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_the_columns_keeps_the_quality(change, usual):
    predictions = fit(CHANGES[change](X), Y).predict(CHANGES[change](NEW))
    assert error(predictions) < usual * (2 if change == "long tail" else 1.3)


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e9)])
def test_the_units_of_y_keep_the_quality(scale, offset, usual):
    predictions = (fit(X, scale * Y + offset).predict(NEW) - offset) / scale
    assert error(predictions) == pytest.approx(usual, rel=0.05)


@pytest.mark.parametrize(
    "rows", [Y.argsort(), X[:, 0].argsort(), np.arange(1600) % 400], ids=["by y", "by x", "copies"]
)
def test_sorted_or_repeated_rows_keep_the_quality(rows, usual):
    assert error(fit(X[rows], Y[rows]).predict(NEW)) < 1.3 * usual


def test_rows_that_repeat_by_chance_are_not_taken_for_copies():
    x = np.random.default_rng(0).integers(0, 2, (200, 2))
    np.testing.assert_allclose(fit(x, x[:, 0] ^ x[:, 1]).predict(x), x[:, 0] ^ x[:, 1], atol=0.01)


def test_a_constant_y_or_x_predicts_a_constant():
    np.testing.assert_allclose(fit(X, np.full(400, 1e9 + 0.5)).predict(NEW), 1e9 + 0.5, rtol=1e-15)
    np.testing.assert_allclose(fit(np.ones((400, 2)), Y).predict(NEW[:, :2]), Y.mean())


@pytest.mark.filterwarnings("ignore:X has values far outside")
@pytest.mark.parametrize(("n", "d"), [(10, 1), (10, 3), (60, 200)])
def test_few_rows_beat_a_constant(n, d):
    x = np.random.default_rng(0).normal(size=(n + 1000, d))
    y = 3 * x[:, 0] + np.random.default_rng(1).normal(0, 0.5, len(x))
    assert fit(x[:n], y[:n]).score(x[n:], y[n:]) > 0.5


COLUMNS = {
    "size": X[:120, 0],
    "count": np.arange(120) % 7,
    "flag": X[:120, 1] > 0,
    "city": np.array(["oslo", "lima", "pune"])[np.arange(120) % 3],
}
EFFECT = X[:120, 0] + COLUMNS["flag"] + 2.0 * (COLUMNS["city"] == "oslo")
FRAME = pd.DataFrame(COLUMNS)
FRAMES = {
    "objects": FRAME.astype(object),
    "nullable": FRAME.convert_dtypes(),
    "categorical": FRAME.astype({"city": "category"}),
    "polars": pl.DataFrame(COLUMNS),
    "polars categorical": pl.DataFrame(COLUMNS).cast({"city": pl.Categorical}),
    "polars enum": pl.DataFrame(COLUMNS).cast({"city": pl.Enum(["pune", "oslo", "lima", "rome"])}),
}


@pytest.fixture(scope="module")
def on_frame():
    return fit(FRAME, EFFECT)


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame_gives_the_same_fit(kind, on_frame):
    y = pl.Series(EFFECT) if "polars" in kind else pd.Series(EFFECT, dtype="Float64")
    want = on_frame.predict(FRAME)
    np.testing.assert_allclose(want, EFFECT, atol=1e-3)
    np.testing.assert_array_equal(fit(FRAMES[kind], y).predict(FRAMES[kind]), want)
    np.testing.assert_array_equal(on_frame.predict(FRAMES[kind][:1]), want[:1])


def test_a_new_category_warns_and_is_average(on_frame):
    with pytest.warns(UserWarning, match="unknown categories"):
        shift = on_frame.predict(FRAME.assign(city="rome")) - on_frame.predict(
            FRAME.assign(city="lima")
        )
    np.testing.assert_allclose(shift, 2 / 3, atol=0.01)


def test_columns_in_another_order_are_refused(on_frame):
    with pytest.raises(ValueError, match="same order"):
        on_frame.predict(FRAME[FRAME.columns[::-1]])
    with pytest.raises(ValueError, match="must be a data frame"):
        on_frame.predict(FRAME.to_numpy())
    numbered = pd.DataFrame(X[:30])
    with pytest.raises(ValueError, match="in that order"):
        fit(numbered, Y[:30]).predict(numbered[[1, 0, 2]])


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (FRAME.assign(age=np.inf), EFFECT, r"infinity.*\['age'\]"),
        (FRAME.assign(day=pd.date_range("2020", periods=120)), EFFECT, r"dates.*\['day'\]"),
        (
            FRAME.assign(day=pd.date_range("2020", periods=120, tz="UTC")),
            EFFECT,
            r"dates.*\['day'\]",
        ),
        (
            FRAME.assign(day=pd.period_range("2020", periods=120, freq="M")),
            EFFECT,
            r"dates.*\['day'\]",
        ),
        (pl.DataFrame({"day": [datetime.date(2020, 1, 1)] * 2}), [1, 2], r"dates.*\['day'\]"),
        (np.arange(2).astype("datetime64[D]")[:, None], [1, 2], "dates"),
        (
            FRAME.assign(day=pd.date_range("2020", periods=120).astype(str)),
            EFFECT,
            "'day' holds dates as text",
        ),
        (FRAME.astype({"size": str}), EFFECT, "'size' holds numbers as text"),
        (FRAME.assign(odd=[1, "a"] * 60), EFFECT, "'odd' must hold numbers or text"),
        (FRAME, pd.Series(EFFECT).sort_values(), "indexes of X and y disagree"),
        (FRAME, np.where(EFFECT > 3, np.nan, 1), "y contains missing"),
        (FRAME, pd.Series(pd.date_range("2020", periods=120)), "y contains dates"),
        (FRAME, FRAME["city"], "y must hold numbers"),
        (FRAME, EFFECT[1:], "one value for each"),
    ],
)
def test_ambiguous_data_are_refused_by_name(x, y, message):
    with pytest.raises(ValueError, match=message):
        fit(x, y)


@pytest.mark.parametrize(
    "setting",
    [
        {"sieve": (3, 3)},
        {"sieve": rs.Sieve((3,), bound=rs.Box([1, 2]))},
        {"optimizer": "adam"},
        {"optimizer": rs.Nadam([0.1, 0.2])},
        {"loss": "logistic"},
        {"init": "zeros"},
        {"n_networks": 0},
        {"standardize": "no"},
        {"random_state": -1},
        {"device": "tpu"},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_a_senseless_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        rs.SieveRegressor(**setting).fit(X, Y)

"""Tables with holes, and with numbers far outside the training range."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import relusieve as rs
from relusieve.data import Repair, strays
from relusieve.data.missing import Imputer

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-1, 1, (400, 3)), RNG.uniform(-1, 1, (2000, 3))
NOISE = RNG.normal(0, 0.3, 400)


def fit(x, y, **named):
    return rs.SieveRegressor(random_state=0).fit(x, y, **named)


def truth(x):
    return np.sin(3 * x[:, 0]) + x[:, 1]


def changed(x, *cells):
    x = x.copy()
    for row, column, value in cells:
        x[row, column] = value
    return x


@pytest.mark.parametrize("seed", range(5))
def test_holes_are_filled_with_the_normal_conditional_mean(seed):
    rng = np.random.default_rng(seed)
    mixing, mean = rng.normal(size=(6, 6)) + 3 * np.eye(6), rng.normal(0, 100, 6)
    x, covariance = mean + rng.normal(size=(19_000, 6)) @ mixing, mixing.T @ mixing
    imputer = Imputer.fit(x, x.min(axis=0), x.max(axis=0))
    holes = rng.random((30, 6)) < 0.4
    filled = imputer.fill(np.where(holes, np.nan, x[:30]))
    np.testing.assert_array_equal(filled[~holes], x[:30][~holes])
    for row, own, hole in zip(x, filled, holes, strict=False):
        solved = np.linalg.solve(covariance[~hole][:, ~hole], (row - mean)[~hole])
        want = mean[hole] + covariance[hole][:, ~hole] @ solved
        assert (np.abs(own[hole] - want) < 0.1 * x.std(axis=0)[hole]).all()


def test_a_hole_that_tells_of_y_is_used():
    """Column 1 goes unreported when it is high."""
    x, new = (np.where((each > 0.3) & [False, True, False], np.nan, each) for each in (X, NEW))
    best = truth(np.nan_to_num(new, nan=0.65))
    assert np.mean((fit(x, truth(X) + NOISE).predict(new) - best) ** 2) < 0.015


def test_a_hole_only_at_predict_is_filled_from_the_other_columns():
    x = np.c_[X[:, 0], X[:, 0] + 0.05 * X[:, 1], X[:, 2]]
    model = fit(x, x.sum(axis=1))
    rows = [[0.8, np.nan, 0.5], [0.8, 0.8, None], [pd.NA] * 3]
    np.testing.assert_allclose(model.predict(rows), [2.1, 1.6, x.sum(axis=1).mean()], atol=0.06)
    masked = np.ma.array([[0.8, 99, 0.5]], mask=[[0, 1, 0]])
    assert model.predict(masked) == model.predict(rows)[0]


PLACE = np.arange(120)
COLUMNS = {
    "size": [None if k % 9 == 0 else X[k, 0] for k in range(120)],
    "count": [None if k % 11 == 0 else k % 7 for k in range(120)],
    "flag": [None if k % 13 == 0 else bool(X[k, 1] > 0) for k in range(120)],
    "city": [["oslo", "None", "pune", None][k % 4] for k in range(120)],
    "blank": [None] * 120,
}
EFFECT = np.where(PLACE % 9, X[:120, 0], 3) + PLACE % 4
FRAME = pd.DataFrame(COLUMNS)
FRAMES = {
    "objects": pd.DataFrame(COLUMNS, dtype=object),
    "NA": pd.DataFrame(COLUMNS, dtype=object).where(FRAME.notna(), pd.NA),
    "nullable": FRAME.convert_dtypes(),
    "categorical": FRAME.astype({"city": "category", "blank": float}),
    "polars": pl.DataFrame(COLUMNS),
    "polars categorical": pl.DataFrame(COLUMNS).cast({"city": pl.Categorical, "blank": pl.String}),
}


@pytest.fixture(scope="module")
def on_frame():
    return fit(FRAME, EFFECT)


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_hole_gives_the_same_fit(kind, on_frame):
    want = on_frame.predict(FRAME)
    assert np.sqrt(np.mean((want - EFFECT) ** 2)) < 0.05
    np.testing.assert_array_equal(fit(FRAMES[kind], EFFECT).predict(FRAMES[kind]), want)
    for row in (0, 3):  # alone, its missing values leave their columns no type
        assert on_frame.predict(FRAMES[kind][row : row + 1]) == pytest.approx(want[row], abs=1e-6)


def test_a_column_that_was_all_missing_is_ignored(on_frame):
    for value in (1e9, "text"):
        filled = FRAME.assign(blank=value)
        np.testing.assert_array_equal(on_frame.predict(filled), on_frame.predict(FRAME))
    nothing = fit(np.full((30, 2), np.nan), EFFECT[:30])
    np.testing.assert_allclose(nothing.predict([[1, np.nan]]), EFFECT[:30].mean())


def test_a_level_missing_only_at_predict_is_the_average_one():
    frame = pd.DataFrame({"city": ["oslo", "lima", "pune"] * 40})
    model = fit(frame, PLACE % 3)
    for hole in (None, np.nan, pd.NA):
        assert model.predict(pd.DataFrame({"city": [hole]})) == pytest.approx(1, abs=0.01)


def test_holes_go_with_weights_many_levels_and_classes():
    rng = np.random.default_rng(1)
    firm = np.where(rng.random(900) < 0.2, np.nan, rng.integers(300, size=900))
    age = np.where(rng.random(900) < 0.3, np.nan, rng.random(900))
    frame, label = pd.DataFrame({"firm": pd.Categorical(firm), "age": age}), np.isnan(firm + age)
    weights = np.r_[0, rng.random(899)]
    model = rs.SieveClassifier(random_state=0).fit(frame, label, sample_weight=weights)
    assert model.score(frame[1:], label[1:]) > 0.98


def test_holes_are_refused_where_x_is_taken_as_it_is():
    for method in (rs.SieveRegressor(standardize=False), rs.AverageEffects(["count"])):
        with pytest.raises(ValueError, match=r"missing values.*'size', 'count', 'flag', 'city'"):
            method.fit(FRAME, EFFECT)


def test_mistyped_training_rows_cost_little():
    clean, mistyped = [], []
    for wrong in (50, -1e6, 1e300):
        y = truth(X) + np.random.default_rng(len(clean)).normal(0, 0.3, 400)
        with pytest.warns(UserWarning, match=r"in the columns \[0, 1\].*as missing") as caught:
            model = fit(changed(X, (0, 0, wrong), (1, 1, wrong), (2, 1, -wrong)), y)
        # One whose true value was near the end of the range may be taken to lie there.
        assert sum(map(int, re.findall(r"(\d+) row", str(caught[0].message)))) == 3
        mistyped.append(model.predict(NEW) - truth(NEW))
        clean.append(fit(X, y).predict(NEW) - truth(NEW))
    assert np.square(mistyped).mean() < 1.5 * np.square(clean).mean()


def test_a_giant_whose_y_is_giant_too_is_kept():
    x = changed(X, (0, 0, 500))
    model = fit(x, 2 * x[:, 0] + NOISE)
    np.testing.assert_allclose(model.predict([[500, 0, 0], [900, 0, 0]]), [1000, 1800], rtol=0.01)


def test_giants_whose_effect_has_levelled_off_lie_at_the_end_of_the_range():
    x = changed(X, (0, 0, 40), (1, 0, 50), (2, 0, 60))
    with pytest.warns(UserWarning, match=r"3 row\(s\), in the columns \[0\].*nearer"):
        model = fit(x, 2 * x[:, 0].clip(max=1) + 3 * x[:, 1] + NOISE)
    with pytest.warns(UserWarning, match="far outside the training range in 1 row"):
        np.testing.assert_allclose(model.predict([[2, 0, 0], [45, 0, 0]]), 2, atol=0.2)


@pytest.mark.parametrize(
    ("effect", "expected"),
    [
        (lambda given, true: true, np.nan),
        (lambda given, true: given.clip(max=1), 1),
        (lambda given, true: given / 10, 25),
    ],
    ids=["mistyped", "levelled off", "on the trend"],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_y_decides_what_far_values_are_taken_for(effect, expected, sign):
    """The far rows' y is within the others' range, and a verdict may err."""
    rng, right = np.random.default_rng(0), 0
    for _ in range(20):
        true = rng.uniform(-1, 1, (400, 3))
        x = changed(true, *[(row, 0, 25) for row in range(4)])
        y = effect(x[:, 0], true[:, 0]) + 5 * x[:, 1] + rng.normal(0, 0.3, 400)
        numbers, _, missing, _ = Repair.fit(sign * x, y)(sign * x)
        np.testing.assert_array_equal(numbers[4:], sign * x[4:])
        taken = np.nan if missing[0, 0] else sign * numbers[0, 0]
        right += np.isclose(taken, expected, atol=0.05, equal_nan=True)
    assert right >= 17


def test_numbers_held_as_objects_are_no_classes():
    y = X[:, 0] + NOISE
    np.testing.assert_array_equal(strays._as_numbers(y.astype(object)), strays._as_numbers(y))


@pytest.mark.parametrize("labels", [[False, True], ["no", "yes"], [7, 1, 4]], ids=str)
def test_classes_vouch_for_far_values_too(labels):
    x = changed(X, *[(row, 0, 25) for row in range(4)])
    ends = np.linspace(-1, 1, len(labels) + 1)[1:-1]
    y = np.array(labels)[np.digitize(x[:, 0] + NOISE / 3, ends)]
    assert Repair.fit(x, y)(x).numbers[0, 0] == X[4:, 0].max()


def test_a_trend_extends_two_widths_and_then_stops():
    model = fit(X, 3 * X[:, 0] + NOISE)
    np.testing.assert_allclose(model.predict([[2, 0, 0], [-4.9, 0, 0]]), [6, -14.7], rtol=0.05)
    with pytest.warns(UserWarning, match=r"2 row\(s\), in the columns \[0\], such as 100:"):
        far = model.predict([[100, 0, 0], [-1e300, 0, 0]])
    np.testing.assert_allclose(far, model.predict([[4.9, 0, 0], [-4.9, 0, 0]]), rtol=0.02)


def test_columns_that_move_together_go_far_only_together():
    x = X[:, :1] + 0.02 * X
    model = fit(x, x.sum(axis=1))
    assert model.predict([[3, 3, 3]]) == pytest.approx(9, rel=0.02)
    with pytest.warns(UserWarning, match="far outside"):
        assert model.predict([[0, 0, 30]]) < 2

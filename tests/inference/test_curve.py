import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import relusieve as rs
from relusieve.inference import responses
from tests.support.samples import frame


def test_the_others_are_averaged_over_their_whole_distribution():
    X, rng = frame(1500)
    y = np.sin(2 * X.a) + X.a * X.b + 2 * X.b + X.c**2 + rng.normal(0, 0.5, 1500)
    table = rs.EffectCurve("a", level=0.99, random_state=0).fit(X, y).summary()
    np.testing.assert_allclose(table.index[[0, -1]], X.a.quantile([0.05, 0.95]), atol=0.02)
    truth = np.sin(2 * table.index) + 1
    assert ((table.band_low < truth) & (truth < table.band_high)).all()
    assert (table.band_high - table.band_low).max() < 1.2
    ordered = table[["band_low", "ci_low", "estimate", "ci_high", "band_high"]]
    assert (np.diff(ordered) > 0).all()


def test_with_one_feature_the_band_covers_the_regression_function():
    def covered(sample, fitted):
        table = fitted.summary()
        truth = np.sin(6 * table.index)
        return {"covered": ((table.band_low < truth) & (truth < table.band_high)).all()}

    design = rs.Design(lambda x: np.sin(6 * x[:, 0]), noise=0.7)
    method = rs.EffectCurve(0, grid=np.linspace(0.1, 0.9, 20), level=0.8, n_repeats=1)
    results = rs.simulate(design, method, 200, 100, statistics=covered).results
    assert results.covered.mean() == pytest.approx(0.8, abs=3 * 0.04)


def test_a_discrete_feature_gives_its_cells_means():
    rng = np.random.default_rng(0)
    x = rng.choice([0, 1, 2, 10], 800)
    y = (x == 1) + rng.normal(size=800)
    table = rs.EffectCurve(0, random_state=0).fit(x[:, None], y).summary()
    assert list(table.index) == [0, 1, 2, 10]
    np.testing.assert_allclose(table.estimate, [y[x == k].mean() for k in table.index], atol=0.02)
    np.testing.assert_allclose(table.std_error, 200**-0.5, rtol=0.15)


def test_the_plot_shows_the_summary_and_keeps_a_name_as_text():
    X, rng = frame(200)
    X = X.rename(columns={"a": r"$\nonsense$"})
    model = rs.EffectCurve(0, random_state=0).fit(X, X.b + rng.normal(size=200))
    ax = model.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), model.summary().estimate)
    assert (ax.get_xlabel(), len(ax.collections)) == (r"$\nonsense$", 3)


def test_extrapolation_warns():
    X, rng = frame(300)
    with pytest.warns(rs.OverlapWarning, match="extrapolated"):
        rs.EffectCurve("c", random_state=0).fit(X.assign(c=X.a + 0.2 * X.c), rng.normal(size=300))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"feature": "kind"}, "is a category"),
        ({"feature": "a", "grid": [0, 50]}, "each of grid"),
        ({"feature": "a", "grid": []}, "grid must be"),
        ({"feature": ["a", "b"]}, "one of X's columns"),
    ],
)
def test_what_has_no_curve_is_refused(settings, message):
    X, _ = frame(100)
    with pytest.raises(ValueError, match=message):
        rs.EffectCurve(**settings).fit(X.assign(kind=["p", "q"] * 50), X.a)


def test_a_feature_of_whole_clusters_has_the_clusters_errors():
    rng, groups = np.random.default_rng(0), np.arange(600) // 15
    x = rng.normal(size=(40, 3))[groups]
    y = x[:, 0] + rng.normal(size=40)[groups] + rng.normal(0, 0.1, 600)
    table = rs.EffectCurve(0, random_state=0).fit(x, y, groups).summary()
    assert table.std_error.between(40**-0.5, 2).all()
    assert ((table.band_low < table.index) & (table.index < table.band_high)).all()


def test_a_value_that_occurs_once_is_not_taken_for_certain():
    rng = np.random.default_rng(0)
    x = np.r_[1, rng.choice([0, 2], 199)]
    table = rs.EffectCurve(0, random_state=0).fit(x[:, None], rng.normal(size=200)).summary()
    assert table.std_error[1] > 0.8


@pytest.mark.parametrize(
    ("heap", "mass"),
    [
        (lambda u: np.maximum(u - 0.85, 0), 0),
        (lambda u: np.ceil(np.maximum(u - 0.96, 0) * 700), 0),
        (lambda u: np.minimum(u, 0.9), 0.9),
        (lambda u: np.where(np.abs(u - 0.5) < 0.3, 0.5, u), 0.5),
    ],
    ids=["85% zeros", "96% zeros and counts", "top code", "in the middle"],
)
def test_a_jump_at_a_mass_point_is_found(heap, mass):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": heap(rng.random(2500)), "age": rng.normal(size=2500)})
    y = 2 * (X.dose == mass) + X.age + rng.normal(0, 0.3, 2500)
    table = rs.EffectCurve("dose", level=0.99, n_repeats=1, random_state=0).fit(X, y).summary()
    truth = 2 * (table.index == mass)
    assert len(table) > 20
    assert truth.any()
    assert ((table.band_low < truth) & (truth < table.band_high)).all()
    assert table.std_error[mass] < 0.05


def test_the_seed_does_not_choose_the_smoothness():
    """Even values lie a little higher, so that a smooth fit and a sawtooth are close rivals."""
    X, rng = frame(750)
    X["a"] = rng.integers(30, size=750)
    noise = rng.normal(size=750)
    for tooth in (0.3, 0.5, 0.7, 0.9):
        samples = [(X, X.a / 10 + tooth * (X.a % 2) + X.b * X.c + noise)] * 3
        fits = rs.EffectCurve("a", n_repeats=1).fit_many(samples, range(3))
        errors = np.array([fit.summary().sampling_error for fit in fits])
        assert (errors.max(axis=0) < 1.2 * errors.min(axis=0)).all()


def test_rough_confounding_is_allowed_for_and_shown():
    X, rng = frame(500)
    rough = 1.5 * np.sin(X.a * X.c) + np.abs(X.b - X.c)
    X["x"], y = rough + rng.normal(size=500), 1.4 * rough + rng.normal(size=500)
    table = rs.EffectCurve("x", random_state=0).fit(X, y).summary()
    np.testing.assert_allclose(
        table.std_error, np.hypot(table.sampling_error, table.bias_allowance)
    )
    truth = 1.4 * rough.mean()
    assert ((table.band_low < truth) & (truth < table.band_high)).all()
    assert (table.bias_allowance > table.sampling_error).any()


def test_a_value_has_the_same_row_on_any_grid(monkeypatch):
    X, rng = frame(300)
    y = np.sin(X.a) + X.b**2 + rng.normal(size=300)
    few = rs.EffectCurve("a", grid=[-1, 1], random_state=0).fit(X, y).summary()
    monkeypatch.setattr(responses, "_CELLS_AT_ONCE", 3 * 300)
    many = rs.EffectCurve("a", grid=np.linspace(-1, 1, 11), random_state=0).fit(X, y).summary()
    pointwise = few.columns.drop(["band_low", "band_high"])
    np.testing.assert_allclose(many.loc[few.index, pointwise], few[pointwise])

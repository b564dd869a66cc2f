"""What all four methods make of their input."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import relusieve as rs
from relusieve.training import batching
from tests.support.samples import frame

BY_FEATURE = [rs.AverageEffects(["a"]), rs.SignificanceTest(["a"]), rs.EffectCurve("a")]


def each_of(methods):
    @pytest.fixture(params=methods, ids=lambda each: type(each).__name__)
    def fixture(request):
        return clone(request.param).set_params(random_state=0, n_repeats=2)

    return fixture


method, by_feature = each_of([*BY_FEATURE, rs.LinearityTest()]), each_of(BY_FEATURE)


def sample(n=150, seed=0):
    X, rng = frame(n, seed)
    return X, np.abs(X.a) + X.a + X.b + rng.normal(0, 0.5, n)


def test_a_result_depends_only_on_its_data_and_seed(method):
    alone = clone(method).fit(*sample()).summary()
    X, y = sample()
    among = method.set_params(n_jobs=1).fit_many([sample(90, 1), {"X": X, "y": y}], [5, 0])[1]
    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(among)).summary(), alone, check_exact=True
    )
    polars = method.fit(pl.DataFrame(X.to_dict("list")), pl.Series(list(y))).summary()
    pd.testing.assert_frame_equal(polars, alone)


@pytest.mark.parametrize("kind", [rs.AverageEffects, rs.SignificanceTest])
def test_a_features_answer_is_the_same_among_others(kind):
    whole, part = (
        kind(which, random_state=0).fit(*sample()).summary() for which in (None, [2, "a"])
    )
    pd.testing.assert_frame_equal(part, whole.loc[["c", "a"]], check_exact=True)


def test_a_job_for_each_sample_changes_nothing(method, monkeypatch):
    whole = clone(method).fit(*sample()).summary()
    monkeypatch.setattr(batching, "_MOST_COPIED", 0)
    pd.testing.assert_frame_equal(method.fit(*sample()).summary(), whole, check_exact=True)


def test_units_offsets_and_a_constant_column_do_not_matter(method):
    X, y = sample()
    plain = method.fit(X, y).summary()
    moved = method.fit((X * 1e-6 + 1).assign(one=1), 1e9 + 1e3 * y).summary()
    if "statistic" in plain:
        np.testing.assert_allclose(moved.statistic, plain.statistic, rtol=0.02)
    else:
        back = (moved.estimate - 1e9) / 1e3 if "band_low" in plain else moved.estimate / 1e9
        np.testing.assert_allclose(back, plain.estimate, atol=0.05 * plain.std_error.min())


def test_a_cluster_stays_in_one_fold(method, monkeypatch):
    seen, shape = [], batching._shape
    monkeypatch.setattr(batching, "_shape", lambda order: seen.append(order) or shape(order))
    days = pd.date_range("2020", periods=30).repeat(5)
    method.fit(*sample(), groups=days)
    assert seen
    for order in seen:
        assert set(np.bincount(order.rows[0] // 5, minlength=30)) == {0, 5}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X[:40], y[:40]), "40 rows, too few"),
        (lambda X, y: (X.assign(id=[f"p{i}" for i in range(150)]), y), "too few .* 153 column"),
        (lambda X, y: (X, y, np.arange(150) % 6), "6 cluster"),
        (lambda X, y: (X, y, np.minimum(np.arange(150), 30)), "80% of the rows"),
        (lambda X, y: (X, y, [None, *range(149)]), "groups contains missing"),
        (lambda X, y: (X, y, range(10)), "groups must have one value for each"),
        (lambda X, y: (X, y, y.index.to_series()[::-1]), "indexes of X and groups"),
        (lambda X, y: (X.assign(c=X.c.where(X.c < 1)), y), r"missing values.*\['c'\]"),
        (lambda X, y: (X, 0 * y), "y is constant"),
        (lambda X, y: (X, ["yes", "no"] * 75), "y must hold numbers"),
    ],
)
def test_bad_data_give_an_error_and_no_number(method, change, message):
    method.set_params(n_repeats=1).fit(*sample(60))
    with pytest.raises(ValueError, match=message):
        method.fit(*change(*sample()))
    with pytest.raises(NotFittedError):
        method.summary()


@pytest.mark.parametrize(
    "column",
    [lambda X: 2 * X.b - X.c, lambda X: X.b * X.c, lambda X: np.maximum(X.b, X.c), lambda X: 0],
    ids=["sum", "product", "maximum", "constant"],
)
def test_a_determined_feature_is_refused(by_feature, column):
    X, y = sample(300)
    with pytest.raises(ValueError, match=r"'a' is (determined|constant)"):
        by_feature.fit(X.assign(a=column(X)), y)


@pytest.mark.parametrize("kind", [rs.AverageEffects, rs.SignificanceTest])
def test_a_treatment_that_follows_a_rule_is_refused(kind):
    X, y = sample(600)
    with pytest.raises(ValueError, match="'d' is determined"):
        kind(["d"], random_state=0).fit(X.assign(d=X.a > 0), y)


def test_a_close_but_free_feature_and_redundant_controls_are_kept():
    X, y = sample(300)
    X = X.assign(a=X.b + 0.03 * X.a, again=X.c)
    assert rs.AverageEffects(["a"], random_state=0).fit(X, y).summary().std_error["a"] > 0.5


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (rs.AverageEffects(["z"]), r"one of X's columns, \['a'"),
        (rs.AverageEffects([]), "one or more"),
        (rs.AverageEffects(["a", 0]), "free of repeats"),
        (rs.AverageEffects([["a", "b"]]), "single columns"),
        (rs.AverageEffects(["rare"]), r"level '1' \(4 rows\)"),
        (rs.AverageEffects(level=0.05), "chance that an interval covers"),
        (rs.LinearityTest(n_repeats=0), "n_repeats"),
    ],
)
def test_bad_settings_are_named(model, message):
    X, y = sample()
    with pytest.raises(ValueError, match=message):
        model.fit(X.assign(rare=X.index < 4), y)


def test_a_study_scores_each_feature_against_its_truth():
    design = rs.Design(lambda x: 2 * x[:, 0], covariates=2, truth={0: 2, 1: 0})
    study = rs.simulate(design, {"m": rs.AverageEffects(n_repeats=1)}, 100, 60)
    table = study.summary("estimate")
    assert list(table.truth) == [2, 0]
    assert (table.coverage >= 0.85).all()
    assert (table.bias.abs() < 3 * table.bias_mcse).all()
    _, again = rs.rerun(design, rs.AverageEffects(n_repeats=1), 100, 59)
    assert list(again.summary().estimate) == list(study.results.estimate[-2:])


@pytest.mark.parametrize("kind", [rs.AverageEffects, rs.SignificanceTest])
@pytest.mark.parametrize("names", [[7, 0, 5], [("u", "v"), ("u", "w"), ("t", "v")]])
def test_any_names_index_the_summary(kind, names):
    X, y = sample(60)
    X.columns = pd.Index(names)
    assert list(kind(n_repeats=1, random_state=0).fit(X, y).summary().index) == names

"""The estimators as scikit-learn, and what is built on it, uses them."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import relusieve as rs
from tests.support import cases

# The folds and the batches are drawn over rows, as a forest's resamples are.
NOT_EXACT = {"check_sample_weight_equivalence_on_dense_data": "see the statistical test below"}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks(
    [rs.SieveRegressor(), rs.SieveClassifier()], expected_failed_checks=lambda model: NOT_EXACT
)
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [rs.SieveRegressor, rs.SieveClassifier])
def test_weights_act_like_repeated_rows(kind):
    """Rows with y = 1 count three times on the right, so there its chance is 3/4 and not 1/2."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-1, 1, (3000, 1)), rng.integers(0, 2, 3000)
    weights = np.where((x[:, 0] > 0) & (y == 1), 3, 1)
    weighted = kind(random_state=0).fit(x, y, sample_weight=weights)
    repeated = kind(random_state=0).fit(x.repeat(weights, axis=0), y.repeat(weights))
    for model in (weighted, repeated):
        points = np.linspace([-0.9, 0.2], [-0.2, 0.9], 50).T.reshape(-1, 1)
        chance = (
            model.predict(points)
            if kind is rs.SieveRegressor
            else model.predict_proba(points)[:, 1]
        )
        np.testing.assert_allclose(chance.reshape(2, -1).mean(axis=1), [0.5, 0.75], atol=0.04)


def test_a_weight_of_zero_drops_its_row():
    x, y = cases.sample(80, 2)
    kept = np.arange(80) % 3 > 0
    weighted = rs.SieveRegressor(random_state=0).fit(x, np.where(kept, y, 1e9), 7 * kept)
    np.testing.assert_array_equal(
        weighted.predict(x), clone(weighted).fit(x[kept], y[kept]).predict(x)
    )


def test_a_grid_search_over_a_pipeline_pickles():
    x, y = cases.sample(300, 2)
    pipeline = make_pipeline(StandardScaler(), rs.SieveRegressor(random_state=0))
    sieves = [rs.Sieve((1,), "tanh"), rs.schedules.fixed_depth(exponent=0.6, bound=rs.UnitL1(4))]
    search = GridSearchCV(pipeline, {"sieveregressor__sieve": sieves}, cv=3).fit(x, y)
    assert search.best_index_ == 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(x), search.predict(x))


def test_they_are_nuisance_learners_for_doubleml():
    doubleml = pytest.importorskip("doubleml")
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (1500, 3))
    treated = rng.random(1500) < 0.2 + 0.6 * x[:, 0] ** 2
    y = 0.5 * treated + 4 * x[:, 0] ** 2 + np.sin(3 * x[:, 1]) + rng.normal(0, 0.5, 1500)
    model = doubleml.DoubleMLIRM(
        doubleml.DoubleMLData.from_arrays(x, y, treated.astype(float)),
        rs.SieveRegressor(random_state=0),
        rs.SieveClassifier(random_state=0),
        draw_sample_splitting=False,
    )
    halves = np.arange(750), np.arange(750, 1500)
    model.set_sample_splitting([halves, halves[::-1]]).fit()
    assert abs(model.coef[0] - 0.5) < 3 * model.se[0] < 0.12
    assert y[treated].mean() - y[~treated].mean() > 1  # what adjusting for nothing gives

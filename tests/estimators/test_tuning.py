import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import relusieve as rs

X = np.linspace(-2, 2, 120)[np.random.default_rng(0).permutation(120), None]
y = X[:, 0] ** 2


def small(**changes):
    settings = {"sieve": rs.Sieve((8,), bound=rs.UnitL1(9)), "optimizer": rs.Nadam(0.03, 8, 20)}
    return rs.SieveRegressor(**settings | {"n_networks": 1, "random_state": 0} | changes)


def test_a_nested_name_replaces_a_setting_and_leaves_the_shared_one():
    first = small(loss=rs.Lp(3))
    second = rs.SieveRegressor(**first.get_params())
    second.set_params(optimizer__epochs=3, sieve__widths=[4, 4], sieve__bound__m=2, loss__p=4)
    assert second.optimizer == rs.Nadam(0.03, 8, 3)
    assert (second.sieve, second.loss) == (rs.Sieve((4, 4), bound=rs.UnitL1(2)), rs.Lp(4))
    assert first.get_params() == small(loss=rs.Lp(3)).get_params()


def test_a_new_setting_takes_the_nested_names_beside_it():
    model = rs.SieveClassifier().set_params(sieve__depth=3, sieve=rs.schedules.fixed_depth())
    assert model.sieve == rs.schedules.fixed_depth(depth=3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"optimizer__rate": 1}, "'rate' for Nadam.*learning_rate"),
        ({"optimiser__epochs": 1}, "'optimiser' for SieveRegressor"),
        ({"optimizer__epochs": 0}, "epochs must be"),
        ({"optimizer": None, "optimizer__epochs": 1}, "optimizer is None"),
    ],
)
def test_a_bad_name_or_value_changes_nothing(change, message):
    model = small()
    with pytest.raises(ValueError, match=message):
        model.set_params(n_networks=2, **change)
    assert model.get_params() == small().get_params()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_grid_search_reaches_through_a_pipeline():
    grid = {
        "sieveregressor__optimizer__learning_rate": [1e-7, 0.03],
        "sieveregressor__sieve__widths": [(1,), (8,)],
    }
    search = GridSearchCV(make_pipeline(small()), grid, cv=2).fit(X, y)
    np.testing.assert_array_equal(search.predict(X), small().fit(X, y).predict(X))


def test_the_optimizer_may_depend_on_n():
    model = small(optimizer=lambda n: rs.Nadam(0.03, n // 15, 20))
    fits = model.fit_many([(X, y), (X[:60], y[:60])])
    for fit, n, batch_size in zip(fits, (120, 60), (8, 4), strict=True):
        alone = small(optimizer=rs.Nadam(0.03, batch_size, 20)).fit(X[:n], y[:n])
        np.testing.assert_array_equal(fit.predict(X), alone.predict(X))
    with pytest.raises(ValueError, match="optimizer must be"):
        small(optimizer=lambda n: 0.1).fit(X, y)

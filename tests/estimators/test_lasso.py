"""The sparse linear candidate."""

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, LassoCV, RidgeCV

import relusieve as rs
from relusieve.fitting.lasso import lasso_path


@pytest.mark.parametrize(("n", "d"), [(200, 15), (40, 90), (300, 600)])
def test_the_path_is_that_of_a_fit_to_the_standardised_rows(n, d):
    rng = np.random.default_rng(d)
    x, weights = rng.normal(3, 10 ** rng.uniform(-2, 2, d), (n, d)), rng.integers(1, 4, n)
    y = 5 * x[:, 0] / x[:, 0].std() - 2 * x[:, -1] / x[:, -1].std() + rng.normal(size=n)
    rows, targets = x.repeat(weights, axis=0), y.repeat(weights)
    z, penalties = (rows - rows.mean(axis=0)) / rows.std(axis=0), np.array([4.0, 1.0])
    for penalty, line in zip(penalties, lasso_path(x, y, 1.0 * weights, penalties), strict=True):
        peer = ElasticNet(penalty / n**0.5, l1_ratio=0.98, tol=1e-10)
        want = peer.fit(z, targets / targets.std()).predict(z) * targets.std()
        np.testing.assert_allclose(line[0, 0] + rows @ line[1:, 0], want, atol=0.02)


def test_a_few_weak_signals_are_found_as_the_lasso_finds_them():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 80))
    f = 0.2 * x[:, :3].sum(axis=1)
    y = f[:1000] + rng.normal(size=1000)
    models = rs.SieveRegressor(random_state=0), LassoCV(), RidgeCV(np.logspace(0, 4, 9))
    ours, lasso, ridge = (np.mean((m.fit(x[:1000], y).predict(x) - f) ** 2) for m in models)
    assert ours < min(1.2 * lasso, ridge / 2)
    assert "a lasso with penalty" in models[0].summary()


@pytest.mark.parametrize("case", ["copies", "constant x", "constant y"])
def test_degenerate_data_raise_no_warning(case):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(60, 1)) + rng.normal(0, 1e-7, (60, 40))) * (case != "constant x")
    y = x[:, 0] * (case != "constant y") + 1
    np.testing.assert_allclose(rs.SieveRegressor(random_state=0).fit(x, y).predict(x), y, atol=0.01)

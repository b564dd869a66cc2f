import numpy as np
import pandas as pd
import pytest
from scipy import stats

import relusieve as rs
from tests.support.samples import frame


def significance(X, y, features=None):
    return rs.SignificanceTest(features, random_state=0).fit(X, y).summary()


def test_horel_and_gieseckes_design():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (8, 2000))
    f0 = 8 + x[0] ** 2 + x[1] * x[2] + np.cos(x[3]) + np.exp(x[4] * x[5]) + 0.1 * x[6]
    table = significance(x.T, f0 + rng.normal(0, 0.1, 2000), [0, 1, 6, 7])
    assert (table.p_value[[0, 1, 6]] < 1e-6).all()
    assert table.p_value[7] > 0.01
    # E (2 x)^2, E x^2, 0.1^2 and 0
    np.testing.assert_allclose(table.mean_squared_derivative, [4 / 3, 1 / 3, 0.01, 0], 0.1, 0.002)


def test_a_weak_straight_effect_is_found_as_a_t_test_would():
    X, rng = frame(400)
    y = 0.2 * X.c + X.a + rng.normal(size=400)
    t = stats.linregress(X.c, y - X.a)
    assert significance(X, y, "c").statistic["c"] == pytest.approx(t.slope / t.stderr, rel=0.25)


def test_a_category_and_a_group_are_each_one_test():
    X, rng = frame(500)
    X["kind"], X["idle"] = rng.choice(list("pqr"), (2, 500))
    y = X.a * (X.kind == "q") * 2 + rng.normal(size=500)
    table = significance(X, y, ["kind", "idle", ["b", "c"], ("a", "idle")])
    assert list(table.index) == ["kind", "idle", "b, c", "a, idle"]
    assert list(table.p_value < 0.001) == [True, False, False, True]
    assert table.mean_squared_derivative["kind"] == pytest.approx(2, rel=0.4)


def test_a_full_set_of_dummies_can_be_tested_only_together():
    X, rng = frame(300)
    X = X.join(pd.get_dummies(rng.choice(list("pqr"), 300)))
    y = X.p + rng.normal(size=300)
    assert significance(X, y, {"kind": list("pqr")}).p_value["kind"] < 0.001
    with pytest.raises(ValueError, match="'p' is determined"):
        significance(X, y)


@pytest.mark.parametrize("method", [rs.SignificanceTest([1], n_repeats=1), rs.LinearityTest()])
def test_a_true_null_is_rarely_rejected(method):
    def covariates(rng, n):
        return rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], n)

    design = rs.Design(
        lambda x: x[:, 0], lambda rng, x: x[:, 1] * rng.normal(size=len(x)), covariates
    )
    p_values = rs.simulate(design, method, 120, 100).results.p_value
    assert (p_values < 0.05).sum() <= stats.binom.ppf(0.99, 100, 0.05)
    assert (p_values < 0.5).sum() >= 25


@pytest.mark.parametrize("bend", [lambda X: X.a * X.c, lambda X: np.abs(X.b), lambda X: X.c > 0.5])
def test_a_bend_is_found(bend):
    X, rng = frame(500)
    table = (
        rs.LinearityTest(random_state=0).fit(X, X.a + bend(X) + rng.normal(0, 0.5, 500)).summary()
    )
    assert table.shape == (1, 2)
    assert table.p_value.iloc[0] < 0.001


def test_rounding_is_not_evidence():
    X, _ = frame(200)
    y = 1 + X.a / 3
    assert rs.LinearityTest(random_state=0).fit(X, y).summary().p_value.iloc[0] > 0.05
    assert list(significance(X, y).p_value < 0.05) == [True, False, False]

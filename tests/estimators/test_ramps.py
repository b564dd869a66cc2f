"""The piecewise-linear encoding: against NumPy's interpolation, and on fine detail."""

import pickle

import numpy as np
import pytest

import relusieve as rs
from relusieve.fitting.defaults import RAMP_HEIGHT
from relusieve.fitting.ramps import Ramps
from tests.support import reference


def detailed(n, seed=0):
    """Each of 25 values of the first column has its own effect. The second has a trend."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(size=25)
    x = np.c_[rng.integers(25, size=n), rng.uniform(-1, 1, n)]
    f0 = effects[x[:, 0].astype(int)] + 3 * x[:, 1]
    return x, f0 + rng.normal(0, 0.2, n), f0


@pytest.fixture(scope="module")
def fitted():
    x, y, _ = detailed(600)
    return rs.SieveRegressor(random_state=0).fit(x, y), x, y


def test_each_ramp_interpolates_between_two_quantiles():
    rng = np.random.default_rng(0)
    z, new = rng.normal(size=(321, 1)), rng.normal(0, 3, (5000, 1))
    knots = np.quantile(z, np.linspace(0, 1, 33))

    def rises(x):
        return np.hstack([np.interp(x, knots[k : k + 2], [0, 1]) for k in range(32)])

    expected = np.c_[new, RAMP_HEIGHT * (rises(new) - rises(z).mean(axis=0))]
    np.testing.assert_allclose(Ramps.fit(z)(new), expected, atol=1e-5)


def test_dummies_and_constants_get_none_and_ties_get_few():
    rng = np.random.default_rng(0)
    z = np.c_[rng.integers(2, size=500), np.ones(500), rng.integers(4, size=500)]
    assert Ramps.fit(z).columns.tolist() == [2, 2, 2]
    assert Ramps.fit(z[:, :2]) is None
    assert Ramps.fit(rng.normal(size=(500, 100))) is None


def test_fine_detail_is_learnt_nearly_as_well_as_by_its_dummies(fitted):
    model, x, y = fitted
    new, _, f0 = detailed(2000, seed=1)
    design = [np.c_[np.eye(25)[each[:, 0].astype(int)], each[:, 1]] for each in (x, new)]
    oracle = design[1] @ np.linalg.lstsq(design[0], y, rcond=None)[0]
    assert "with ramps" in model.summary()
    assert np.mean((model.predict(new) - f0) ** 2) < 4 * np.mean((oracle - f0) ** 2)


def test_a_trend_goes_on_beyond_the_ramps(fitted):
    near, far = (fitted[0].predict(np.c_[np.arange(25), np.full(25, t)]) for t in (1.0, 3.0))
    assert np.mean(far - near) == pytest.approx(6, rel=0.15)


def test_the_networks_are_in_the_sieve_and_give_the_prediction(fitted):
    model, x, y = fitted
    nets, inputs = model.networks_, model.network_inputs(x)
    assert inputs.shape[1] == nets.n_inputs > 2
    np.testing.assert_allclose(inputs[:, :2], (x - x.mean(axis=0)) / x.std(axis=0), atol=1e-6)
    for weight, bias in nets.layers:
        assert (np.abs(weight).sum(axis=1) + np.abs(bias)).max() <= model.sieve_.bound.m
    matrices = (reference.as_matrices(nets.layers, r) for r in range(len(nets)))
    mean = np.mean([reference.forward(nets.sieve, each, inputs)[0] for each in matrices], axis=0)
    np.testing.assert_allclose(model.predict(x), model.scale_ * mean + model.intercept_, atol=1e-3)
    assert np.mean(y - model.predict(x)) == pytest.approx(0, abs=1e-6)
    assert f"within +-{np.abs(inputs).max():.3g}" in model.summary()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(x), model.predict(x))


@pytest.mark.parametrize(
    "given", [{"standardize": False}, {"sieve": rs.Sieve((8, 8), "elu")}], ids=["raw", "sieve"]
)
def test_explicit_settings_get_no_ramps(given):
    x, y, _ = detailed(300)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    model = rs.SieveRegressor(n_networks=1, random_state=0, **given).fit(x, y)
    assert model.networks_.n_inputs == 2


def test_a_smooth_surface_gets_no_ramps():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (400, 3))
    y = 3 * x[:, 0] * x[:, 1] + rng.normal(0, 0.3, 400)
    assert rs.SieveRegressor(random_state=0).fit(x, y).networks_.n_inputs == 3


def test_a_classifier_and_a_model_of_any_loss_take_them():
    x, y, _ = detailed(600)
    new, _, f0 = detailed(2000, seed=1)
    classifier = rs.SieveClassifier(random_state=0).fit(x, y > 3 * x[:, 1])
    assert classifier.score(new, f0 > 3 * new[:, 1]) > 0.85
    median = rs.SieveModel(lambda f, y: abs(y - f), random_state=0).fit(x, y)
    assert np.mean((median.predict(new) - f0) ** 2) < 0.02
    assert min(classifier.networks_.n_inputs, median.networks_.n_inputs) > 2

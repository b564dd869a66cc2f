"""Counts, several quantiles and many classes; and optimisers that stop early."""

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance

import relusieve as rs
from relusieve.fitting import scheduler
from tests.estimators.test_model import GIVEN, NEW, QUICK, curve, draw, rms

LEVELS = [0.9, 0.1, 0.5]


def test_the_poisson_regressor_predicts_the_mean_in_any_unit():
    x, _, _ = draw(1000)
    y = np.random.default_rng(1).poisson(np.exp(curve(x)))
    model = rs.SieveRegressor(loss="poisson", **QUICK).fit(x, y)
    assert rms(np.log(model.predict(NEW)) - curve(NEW)) < 0.2  # a linear index is 0.5 away
    assert model.predict(x).mean() == pytest.approx(y.mean(), rel=1e-3)
    assert (
        f"In sample   deviance {mean_poisson_deviance(y, model.predict(x)):.4g}" in model.summary()
    )
    for unit in (1e-9, 1e9):
        other = clone(model).fit(x, unit * y)
        np.testing.assert_allclose(other.predict(NEW) / unit, model.predict(NEW), rtol=0.01)


def test_several_quantiles_are_in_the_given_order_and_never_cross():
    x, _, noise = draw(1500)
    y = 1e9 + curve(x) + (1 + x[:, 0]) / 2 * noise
    model = rs.SieveRegressor(loss=rs.Quantile(LEVELS), **QUICK).fit(x, y)
    truth = 1e9 + curve(NEW)[:, None] + (1 + NEW[:, :1]) / 2 * stats.norm.ppf(LEVELS)
    assert (rms(model.predict(NEW) - truth) < 0.2).all()
    with pytest.warns(UserWarning, match="far outside"):
        upper, lower, middle = model.predict(20 * NEW).T  # the spread is negative beyond x = -1
    assert ((lower <= middle) & (middle <= upper)).all()

    def check_losses(fitted):
        by_level = zip(np.broadcast_to(fitted, (1500, 3)).T, LEVELS, strict=True)
        return np.array([mean_pinball_loss(y, f, alpha=tau) for f, tau in by_level])

    own, constants = check_losses(model.predict(x)), check_losses(np.quantile(y, LEVELS))
    np.testing.assert_allclose((y[:, None] < model.predict(x)).mean(axis=0), LEVELS, atol=0.02)
    assert model.score(x, y) == pytest.approx(np.mean(1 - own / constants), abs=1e-4)
    assert f"In sample   check loss {own.mean():.4g}" in model.summary()


def test_a_quantile_that_is_mostly_a_tie_is_still_learnt():
    """y is 0 in most rows, so its median is 0 too, except on the right."""
    x, _, noise = draw(800)
    y = np.where(x[:, 0] > 0.85, 1000 + 100 * noise, 0)
    model = rs.SieveRegressor(loss=rs.Quantile([0.25, 0.5]), random_state=0).fit(x, y)
    np.testing.assert_allclose(model.predict([[0, 0], [0.95, 0]]), [[0, 0], [933, 1000]], atol=100)


def test_many_classes_train_together_and_keep_networks_for_each():
    x, _, noise = draw(300)
    y = np.digitize(curve(x) + 0.2 * noise, [-0.3, 0.3, 0.9])
    sieve, optimizer = rs.Sieve((8,), "elu", outputs=4), GIVEN["optimizer"]
    logits = rs.train(sieve, x, y, optimizer, "softmax", "knots", seed=[0, 1 << 48]).predict(x)
    model = rs.SieveClassifier(standardize=False, **GIVEN).fit(x, y)
    np.testing.assert_allclose(model.decision_function(x), logits.mean(axis=0), atol=1e-5)
    for fitted in (model, clone(model).set_params(sieve=None).fit(x, y)):
        means = fitted.networks_.predict(x).reshape(4, 2, -1).mean(axis=1).T
        promised = fitted.scale_ * means + fitted.intercept_
        np.testing.assert_allclose(fitted.decision_function(x), promised, atol=1e-5)
        assert fitted.networks_.sieve == fitted.sieve_


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (rs.SieveRegressor(loss="poisson"), [1, 2, -1, 0], "cannot be negative"),
        (rs.SieveRegressor(loss="poisson"), [0, 0, 0, 0], "0 in every row"),
        (rs.SieveRegressor(loss=lambda f, y: f - y), [0, 1, 2, 3], "use SieveModel"),
        (rs.SieveRegressor(sieve=rs.Sieve((4,), outputs=2)), [0, 1, 2, 3], "outputs=2.* needs 1"),
        (rs.SieveClassifier(sieve=rs.Sieve((4,), outputs=2)), [0, 1, 0, 1], "outputs=2.* needs 1"),
        (rs.SieveClassifier(sieve=rs.Sieve((4,), outputs=2)), [0, 1, 2, 2], "outputs=2.* needs 3"),
    ],
)
def test_what_does_not_suit_the_loss_is_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.arange(4)[:, None], y)


@pytest.mark.parametrize(
    "kind", [rs.SieveRegressor, rs.SieveClassifier, lambda **k: rs.AverageEffects([0], **k)]
)
def test_patience_holds_out_whole_groups(kind, monkeypatch):
    x, _, noise = draw(200)
    groups, optimizer = np.arange(200) % 40, rs.Adam(0.02, epochs=200, patience=2, l1=1e-4)
    requests, train = [], scheduler.train_together
    monkeypatch.setattr(scheduler, "train_together", lambda *a: requests.extend(a[0]) or train(*a))
    model = kind(optimizer=lambda n: optimizer, random_state=0)
    model.fit(x, curve(x) + 0.3 * noise > 0.3, groups=groups).summary()
    assert {request.optimizer for request in requests} == {optimizer}
    for request in requests:
        for rows, held_out in zip(request.rows, request.validation_rows, strict=True):
            assert not set(groups[rows]) & set(groups[held_out])
            assert len(rows) + len(held_out) in (160, 200)  # a fold's training rows, or all


def test_patience_stops_an_overfit():
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2, 200, 10))
    y = x[:, 0] + rng.normal(size=200)
    model = rs.SieveRegressor(sieve=rs.Sieve((64,)), optimizer=rs.Adam(0.01, epochs=300))
    overfit = rms(model.set_params(random_state=0).fit(x, y).predict(new) - new[:, 0])
    model.set_params(optimizer__patience=5).fit(x, y)
    assert rms(model.predict(new) - new[:, 0]) < 0.7 * overfit
    assert (model.networks_.best_epoch < 100).all()
    assert model.diagnosis_.settled


def test_a_study_stops_early_as_fit_does():
    method = rs.SieveRegressor(
        sieve=rs.Sieve((8,), outputs=1), optimizer=lambda n: rs.Adam(0.05, patience=2),
        n_networks=1, standardize=False,
    )  # fmt: skip
    design = rs.Design(curve, noise=0.3, covariates=2)
    study = rs.simulate(design, method, 100, 3, progress=False)
    sample, fitted = rs.rerun(design, method, n=100)
    assert study.results["rho2"][0] == np.mean((fitted.predict(sample.x) - sample.f0) ** 2)

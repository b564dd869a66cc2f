"""`SieveModel`, against known truths and statsmodels."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import log_ndtr
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import relusieve as rs
from relusieve.training import batching

QUICK = {"optimizer": rs.Nadam(0.01, 32, 20, decay=0.9), "n_networks": 2, "random_state": 0}
GIVEN = QUICK | {"sieve": rs.Sieve((8,), "elu"), "optimizer": rs.Nadam(0.05, 32, 40, decay=0.9)}
NEW = np.random.default_rng(9).uniform(-1, 1, (500, 2))


def curve(x):
    return np.sin(3 * x[:, 0]) + x[:, 1] ** 2


def draw(n, seed=0):
    """x, a dose that depends on it, and standard normal noise."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (n, 2))
    return x, curve(x) + rng.normal(0, 0.5, n), rng.normal(size=n)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors), axis=0))


def squares(f, y, dose, effect):
    return (y - f - effect * dose) ** 2


def median(f, y, dose, effect):
    return abs(y - f - effect * dose)


def poisson(f, y, price, shift):
    index = f[0] + f[1] * price + shift
    return np.exp(index) - y * index


def normal(f, y):
    return ((y - f[0]) * np.exp(-f[1])) ** 2 / 2 + f[1]


def partially_linear(loss=squares, **settings):
    return rs.SieveModel(loss, **{"coefficients": {"effect": 0.0}} | settings)


def test_a_poisson_slope_varies_whatever_the_units_of_the_price():
    x, _, price = draw(1500)
    y = np.random.default_rng(1).poisson(np.exp(1 + curve(x) / 2 - x[:, 1] ** 2 * price))
    model = rs.SieveModel(poisson, outputs=2, coefficients={"shift": 0.0}, **QUICK)
    f = model.fit(x, y, data={"price": price}).predict(NEW)
    assert (rms(f - np.c_[1 + curve(NEW) / 2, -(NEW[:, 1] ** 2)]) < 0.12).all()
    assert model.coefficients_ == {"shift": 0.0}
    assert "shift = 0 (its start: it is not identified)" in model.summary()

    level, slope = model.fit(x, y, data={"price": 1e6 * price + 1e12}).predict(NEW).T
    np.testing.assert_allclose(np.c_[level + 1e12 * slope, 1e6 * slope], f, atol=0.02)


@pytest.mark.parametrize(("loss", "error"), [(squares, 1e-3), (median, 0.02)])
@pytest.mark.parametrize(("unit", "offset"), [(1e6, 1e13), (1e-6, 10.0)])
def test_units_and_offsets_change_nothing(loss, error, unit, offset):
    """At a kink, rounding acts as another seed does. The effect's standard error is 0.04."""
    x, dose, noise = draw(300)
    y = dose + curve(x) + 0.3 * noise
    plain = partially_linear(loss, **QUICK).fit(x, y, data={"dose": dose})
    other = clone(plain).fit(x, unit * y + offset, data={"dose": (dose + 1e5) / unit})
    effect = other.coefficients_["effect"] / unit**2
    assert effect == pytest.approx(plain.coefficients_["effect"], abs=error)
    f = (other.predict(NEW) - offset) / unit + 1e5 * effect
    assert rms(f - plain.predict(NEW)) < 3 * error


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_variance_is_learnt_on_any_scale_and_within_its_domain(unit):
    x, _, noise = draw(1500)
    y = unit * (1e4 + curve(x) + np.exp(x[:, 0] ** 2 - 1) * noise)
    logs = rs.SieveModel(normal, outputs=2, **QUICK).fit(x, y).predict(NEW)
    plain = rs.SieveModel(lambda f, y: (y - f[0]) ** 2 / f[1] + np.log(f[1]), outputs=2, **QUICK)
    means, variances = plain.fit(x, y).predict(NEW).T
    for mean, log_sd in [logs.T, (means, np.log(variances) / 2)]:
        assert rms(mean / unit - 1e4 - curve(NEW)) < 0.15
        assert rms(log_sd - np.log(unit) - (NEW[:, 0] ** 2 - 1)) < 0.15  # a constant's is 0.3


def test_tobit_finds_the_latent_curve_and_its_noise():
    def tobit(f, y, sd):
        return np.where(y > 0, ((y - f) / sd) ** 2 / 2 + np.log(sd), -log_ndtr(-f / sd))

    x, _, noise = draw(1500)
    y = 1000 * np.maximum(curve(x) + 0.5 * noise, 0)
    model = rs.SieveModel(tobit, coefficients={"sd": 1.0}, **QUICK).fit(x, y)
    assert model.coefficients_["sd"] == pytest.approx(500, rel=0.06)
    assert rms(model.predict(NEW) / 1000 - curve(NEW)) < 0.15  # y's own mean is 0.38 away


def test_linear_models_are_statsmodels():
    rng = np.random.default_rng(0)
    x, doses = rng.normal(size=(2, 1000, 2))
    doses += x
    index, design = x @ [0.3, -0.2] + doses @ [0.2, 0.4], sm.add_constant(np.c_[x, doses])

    def huber(f, y, doses, effects):
        size = abs(y - f - np.dot(effects, doses))
        return np.where(size < 1, size**2 / 2, size - 0.5)

    def counts(f, y, doses, effects):
        return poisson([f, 1], y, np.dot(effects, doses), 0)

    y, events = index + rng.standard_cauchy(1000), rng.poisson(np.exp(index))
    robust = sm.RLM(y, design, sm.robust.norms.HuberT(1)).fit(update_scale=False, start_scale=1)
    glm = sm.GLM(events, design, sm.families.Poisson()).fit()
    for loss, target, peer in [(huber, y, robust), (counts, events, glm)]:
        model = rs.SieveModel(loss, coefficients={"effects": [0, 0]}, random_state=0)
        model.fit(x, target, data={"doses": doses})
        assert (abs(model.coefficients_["effects"] - peer.params[3:]) < peer.bse[3:] / 2).all()
        assert rms(model.predict(x) - design[:, :3] @ peer.params[:3]) < 2 * peer.bse[0]


def test_a_network_that_is_held_back_lends_its_coefficient_little_bias():
    """A line is all that so tight a sieve can fit, and a line's coefficient is far from 1."""
    x, dose, noise = draw(1500)
    y = dose + curve(x) + 0.5 * noise
    model = partially_linear(median, sieve=rs.Sieve((2,), "elu", rs.UnitL1(0.3)), n_networks=1)
    with pytest.warns(ConvergenceWarning, match="above a linear model's"):
        model.set_params(random_state=0).fit(x, y, data={"dose": dose})
    assert sm.QuantReg(y, sm.add_constant(np.c_[dose, x])).fit().params[1] > 1.4
    assert model.coefficients_["effect"] == pytest.approx(1, abs=0.15)


def test_a_coefficient_of_a_column_of_x_warns():
    x, _, noise = draw(200)
    with pytest.warns(ConvergenceWarning, match="effect cannot be told from f"):
        partially_linear(**QUICK).fit(x, curve(x) + noise, data={"dose": x[:, 0]})


def test_a_bounded_loss_finds_data_that_are_far_away():
    x, _, noise = draw(500)
    y = 1e4 + curve(x) + np.where(noise > 1.5, 50, 0.2 * noise)
    model = rs.SieveModel(lambda f, y: -np.exp(-((y - f) ** 2)), **QUICK).fit(x, y)
    assert rms(model.predict(NEW) - 1e4 - curve(NEW)) < 0.15


def test_networks_in_opposite_valleys_are_not_averaged():
    """f and -f are equally good, and from 0 the seeds go either way."""
    x, _, noise = draw(200)
    y = (2 + x[:, 0]) ** 2 + 0.1 * noise
    settings = GIVEN | {"n_networks": 8, "standardize": False, "init": "glorot"}
    model = rs.SieveModel(lambda f, y: (y - f**2) ** 2, **settings)
    model.fit(x, y)
    assert len(model.networks_) < 8
    assert rms(abs(model.predict(NEW)) - 2 - NEW[:, 0]) < 0.1


def test_explicit_settings_are_exactly_train():
    x, _, price = draw(100)
    y, named = np.arange(100) % 3, {"data": {"price": price}, "coefficients": {"shift": 0.5}}
    sieve, optimizer = rs.Sieve((8,), outputs=2), rs.Adam(0.03, epochs=100, l1=1e-3)
    nets = rs.train(sieve, x, y, optimizer, poisson, "knots", seed=0, **named)
    model = rs.SieveModel(
        poisson, coefficients={"shift": 0.5}, sieve=sieve, optimizer=optimizer,
        n_networks=1, standardize=False, random_state=0,
    )  # fmt: skip
    model.fit(x, y, data={"price": price})
    np.testing.assert_array_equal(model.predict(x), nets.predict(x)[0])
    assert model.coefficients_["shift"] == nets.coefficients["shift"][0]


def test_its_attributes_give_its_predictions_and_its_score_is_the_loss():
    x, _, price = draw(200)
    y, data = np.arange(200) % 3 + (x[:, 0] > 0), {"price": 5 + price}
    model = rs.SieveModel(poisson, outputs=2, coefficients={"shift": 0.0}, **QUICK)
    model = pickle.loads(pickle.dumps(model.fit(x, y, data=data)))
    means = model.networks_.predict((x - x.mean(axis=0)) / x.std(axis=0)).reshape(2, -1, 200)
    f = model.predict(x)
    np.testing.assert_allclose(
        (model.scale_ @ means.mean(axis=1)).T + model.intercept_, f, 1e-4, 1e-5
    )
    loss = poisson(f.T, y, 5 + price, 0).mean()
    assert model.score(x, y, data=data) == pytest.approx(-loss)
    assert f"In sample   loss {loss:.4g}" in model.summary()
    with pytest.raises(ValueError, match="data must have the names and shapes of fit"):
        model.score(x, y)


def test_samples_in_any_units_share_kernel_calls(monkeypatch):
    samples = []
    for seed in range(3):
        x, dose, noise = draw(150, seed)
        samples.append({"X": x, "y": 10**seed * (curve(x) + noise), "data": {"dose": dose + seed}})
    calls, job = [], batching.training_job
    monkeypatch.setattr(batching, "training_job", lambda *a, **k: calls.append(1) or job(*a, **k))
    fits = partially_linear(**GIVEN).fit_many(samples)
    assert len(calls) == 1
    for sample, fit in zip(samples, fits, strict=True):
        alone = partially_linear(**GIVEN).fit(**sample)
        assert alone.coefficients_ == fit.coefficients_
        np.testing.assert_array_equal(alone.predict(NEW), fit.predict(NEW))


def test_data_may_be_held_in_any_way():
    x, dose, noise = draw(100)
    treated = dose > 0
    y, index = treated + curve(x) + noise, np.arange(100)[::-1]
    clean = partially_linear(**GIVEN).fit(x, y, data={"dose": 1.0 * treated}).coefficients_
    for data in [
        {"dose": treated.tolist()},
        {"dose": pd.Series(treated, index, "boolean")},
        pd.DataFrame({"dose": treated}, index).astype("Int64"),
        pl.DataFrame({"dose": treated}),
    ]:
        model = partially_linear(**GIVEN).fit(pd.DataFrame(x, index), y, data=data)
        assert model.coefficients_ == clean


def test_data_follow_their_rows_through_weights_and_tables_of_counts():
    x, dose, noise = draw(90)
    y, kept = dose + noise, np.arange(90) % 3 > 0
    weighted = partially_linear(**GIVEN).fit(x, y, 2 * kept, data={"dose": dose})
    dropped = partially_linear(**GIVEN).fit(x[kept], y[kept], data={"dose": dose[kept]})
    assert weighted.coefficients_ == dropped.coefficients_

    site, dose, y = np.indices((3, 2, 2)).reshape(3, -1)
    counts = np.where(y, 20 + 10 * site + 30 * dose, 80 - 10 * site - 30 * dose)
    model = partially_linear(random_state=0).fit(site[:, None], y, counts, data={"dose": dose})
    assert "600 rows" in model.summary()
    assert model.coefficients_["effect"] == pytest.approx(0.3, abs=0.01)


def test_a_category_of_many_levels_reaches_each_output():
    rng = np.random.default_rng(0)
    firm, means, log_sds = np.arange(3000) % 300, rng.normal(size=300), rng.normal(0, 0.7, 300)
    y = means[firm] + np.exp(log_sds[firm]) * rng.normal(size=3000)
    frame = pd.DataFrame({"firm": pd.Categorical(firm)})
    f = rs.SieveModel(normal, outputs=2, **GIVEN).fit(frame, y).predict(frame[:300])
    assert np.corrcoef(f[:, 0], means)[0, 1] > 0.8
    assert np.corrcoef(f[:, 1], log_sds)[0, 1] > 0.5


SIX = np.arange(6.0)


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({}, None, "takes 'dose', which nothing supplies"),
        ({}, {"dose": SIX, "age": SIX}, r"no argument for data\['age'\]"),
        ({}, SIX, "data must be a dict or a frame"),
        ({}, {"dose": SIX[1:]}, r"data\['dose'\] must have one value for each of X's 6 rows"),
        ({}, {"dose": [None, *SIX[1:]]}, r"data\['dose'\] contains missing"),
        ({}, {"dose": np.ma.masked_equal(SIX, 1)}, r"data\['dose'\] contains missing"),
        ({}, {"dose": [np.inf, *SIX[1:]]}, r"data\['dose'\] contains infinity"),
        ({}, {"dose": list("123456")}, r"data\['dose'\] must hold numbers"),
        ({}, {"dose": pd.date_range("2020", periods=6)}, r"data\['dose'\] contains dates"),
        ({}, pd.DataFrame({"dose": SIX})[::-1], r"indexes of X and data\['dose'\] disagree"),
        ({"coefficients": ["effect"]}, {"dose": SIX}, "coefficients must be a dict"),
        ({"coefficients": {"effect": np.nan}}, {"dose": SIX}, r"coefficients\['effect'\]"),
        ({"outputs": 0}, {"dose": SIX}, "outputs must be an integer"),
        ({"outputs": 1, "sieve": rs.Sieve((4,), outputs=2)}, {"dose": SIX}, "has outputs=2"),
        ({"loss": lambda *a, **k: -squares(*a, **k)}, {"dose": SIX}, "no minimum"),
        (
            {"loss": lambda f, y, dose, effect: (np.log(y) - f - effect * dose) ** 2},
            {"dose": SIX},
            "not finite at the start, in 1 of 6 rows: the first is row 2",
        ),
    ],
)
def test_bad_input_is_named(settings, data, message):
    with pytest.raises(ValueError, match=message):
        partially_linear(**settings).fit(pd.DataFrame({"x": SIX}), (SIX - 2) ** 2, data=data)

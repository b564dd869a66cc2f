"""`SieveModel` and several quantiles in a study."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import relusieve as rs
from relusieve.fitting import scheduler
from tests.support.studies import DESIGN

QUICK = {"sieve": rs.Sieve((8,)), "optimizer": rs.Nadam(0.03, epochs=20, decay=1), "n_networks": 1}


def partly_linear(rng, n):
    x, dose, w = rng.random(n), rng.normal(size=n), rng.normal(size=(n, 2))
    y = 2 * x + 3 * dose + w @ [1, -1] + rng.normal(0, 0.3, n)
    return rs.Sample(x, y, 2 * x, data={"dose": dose, "w": w}, truth={"b": 3, "g": [1, -1]})


LONG = rs.SieveModel(
    lambda f, y, dose, w, b, g: (y - f - b * dose - np.dot(g, w)) ** 2,
    coefficients={"b": 0, "g": [0, 0]},
    **QUICK,
)
SHORT = rs.SieveModel(lambda f, y, dose, b: (y - f - b * dose) ** 2, coefficients={"b": 0}, **QUICK)


def test_its_coefficients_are_estimates_and_its_replications_share_calls(monkeypatch):
    rounds, answer = [], scheduler._answer
    monkeypatch.setattr(scheduler, "_answer", lambda *a: rounds.append(a[0]) or answer(*a))
    study = rs.simulate(partly_linear, {"long": LONG, "short": SHORT}, 400, 8, batch_size=8)
    assert {len(asked) for asked in rounds} == {8}
    summary = study.summary().droplevel("n")
    assert summary.loc["long"].index.tolist() == ["rho2", "centered_sum", "b", "g[0]", "g[1]"]
    assert summary.loc["long", "truth"].dropna().tolist() == [3, 1, -1]
    assert summary.loc["long", "rmse"].max() < 0.05
    assert summary.loc[("long", "rho2"), "mean"] < 0.02
    sample, fitted = rs.rerun(partly_linear, SHORT, 400, 7)
    assert study.results["b"].iloc[-1] == fitted.coefficients_["b"]
    rho2 = np.mean((fitted.predict(sample.x) - sample.f0) ** 2)
    assert study.results["rho2"].iloc[-1] == pytest.approx(rho2, rel=1e-12)


def test_data_that_no_loss_names_is_refused():
    with pytest.raises(ValueError, match=r"data \['w'\], which no method takes"):
        rs.simulate(partly_linear, SHORT, 50)


@pytest.mark.filterwarnings("ignore:.*The fit failed")
def test_a_search_fits_and_scores_it_on_each_folds_own_data():
    grid = {"sievemodel__optimizer__learning_rate": [1e-4, 0.03]}
    search = GridSearchCV(make_pipeline(LONG), grid, cv=2, error_score="raise")
    sample, fitted = rs.rerun(partly_linear, search, 400)
    model, scores = clone(fitted.best_estimator_[-1]), []

    def part(rows):
        data = {name: column[rows] for name, column in sample.data.items()}
        return {"X": sample.x[rows], "y": sample.y[rows], "data": data}

    for training, held_out in KFold(2).split(sample.x):
        scores.append(model.fit(**part(training)).score(**part(held_out)))
    assert fitted.best_score_ == pytest.approx(np.mean(scores))
    assert rs.simulate(partly_linear, search, 400, 1).results["b"][0] == pytest.approx(3, abs=0.05)


def test_what_is_not_on_the_scale_of_f0_is_not_scored():
    logit = rs.SieveModel(lambda f, y: np.logaddexp(0, f) - y * f, **QUICK)
    quantiles = rs.SieveRegressor(loss=rs.Quantile([0.1, 0.9]), **QUICK)
    chances = rs.Design(lambda x: x, response="bernoulli")
    for design, method in ((chances, logit), (DESIGN, quantiles)):
        results = rs.simulate(design, method, 100, 2).results
        assert set(results["status"]) == {"ok"}
        assert results[["rho2", "q_n", "test_rho2"]].isna().all(axis=None)

"""What a batch asks of the kernels, and that batching changes no result."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone

import relusieve as rs
from relusieve.fitting import scheduler
from relusieve.montecarlo import batched
from relusieve.training import Request
from tests.support.studies import DESIGN, NETWORK, assert_same, simulate


@pytest.fixture
def rounds(monkeypatch):
    seen, answer = [], scheduler._answer
    monkeypatch.setattr(scheduler, "_answer", lambda *a: seen.append(a[0]) or answer(*a))
    return seen


@pytest.mark.filterwarnings("ignore::relusieve.StudyWarning")
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("size", [2, 9])
def test_a_batch_is_three_rounds_and_predicts_on_the_array_that_trained(size, standardize, rounds):
    method = clone(NETWORK).set_params(standardize=standardize)
    simulate(methods=method, n=40, replications=size, batch_size=size, n_jobs=1)
    requests, on_sample, *on_test = rounds
    assert len(on_test) == standardize  # the paper's estimator asks for both at once
    assert all(asked.x is trained.x for trained, asked in zip(requests, on_sample, strict=False))


def test_inference_on_many_samples_trains_in_the_rounds_of_its_longest_fit(rounds):
    def trainings(samples):
        rounds.clear()
        rs.AverageEffects(n_repeats=2, random_state=0).fit_many(samples, diagnose=False)
        assert len(rounds) < 40
        return sum(Request in map(type, asked) for asked in rounds)

    x, noise = np.random.default_rng(0).normal(size=(2, 100, 3))
    samples = [(x, noise[:, 0]), (x, x[:, 0] ** 2 + noise[:, 1] / 5)]
    assert trainings(samples * 2) == max(trainings([each]) for each in samples)


@pytest.mark.parametrize(
    ("design", "changes"),
    [
        (DESIGN, {}),
        (DESIGN, {"sieve": rs.Sieve((4,), clip=(-0.1, 0.2)), "init": "knots"}),
        (DESIGN, {"optimizer": rs.Nadam(1e30)}),
        (replace(DESIGN, covariates=60), {"optimizer": rs.Nadam(1e-5)}),
        (rs.Design(lambda x: x[:, 0], covariates=3, response="bernoulli"), {}),
        (lambda rng, n: rs.Sample(rng.integers(9, size=n), rng.random(n, np.float32)), {}),
    ],
)
def test_stacked_fits_are_the_estimators_own(design, changes, monkeypatch, rounds):
    method = clone(NETWORK).set_params(**changes)
    with warnings.catch_warnings(action="ignore", category=rs.StudyWarning):
        stacked = simulate(design=design, methods=method, n=[40, 300], batch_size=3)
        assert {each.x.ndim for asked in rounds for each in asked} == {3}
        monkeypatch.setattr(batched, "can_stack", lambda method: False)
        apart = simulate(design=design, methods=method, n=[40, 300], batch_size=3)
    assert_same(stacked.results, apart.results)
    assert_same(stacked.warnings, apart.warnings)

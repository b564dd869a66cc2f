"""What the search trains, and how candidates share the average."""

from collections import Counter

import numpy as np
import pytest

from relusieve.data import INDEPENDENT
from relusieve.fitting import (
    CrossValidation,
    Linear,
    Regression,
    Settings,
    run,
    scheduler,
    staged_search,
)
from relusieve.fitting.candidates import Tuning
from relusieve.fitting.defaults import ESTIMATOR_BUDGET, NARROW, NUISANCE_BUDGET, SHORT
from relusieve.fitting.final import train_parts
from relusieve.fitting.selection import OutOfFold
from relusieve.fitting.shares import earned_shares
from relusieve.losses import SQUARED


def validation(z, y):
    rng, problem = np.random.default_rng(0), Regression(z, 2, y, None, INDEPENDENT, SQUARED)
    settings = Settings(len(y), None, None, "knots", 8, 0)
    cv = CrossValidation(problem, settings, problem.folds(rng), rng)
    return cv, cv.try_linear(problem.penalties[:1])


def test_a_line_earns_no_wide_ramped_or_long_training():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 2))
    cv, line = validation(z, z[:, 0] + rng.normal(size=300))
    assert run(staged_search(cv, line, ESTIMATOR_BUDGET), "cpu", 1)
    tried = cv.ranked_networks
    assert all(each.sieve.widths[0] == NARROW and not each.ramps for each in tried)
    assert len({each.optimizer for each in tried}) == 2


def test_a_sharp_nuisance_reaches_beyond_the_first_bounds():
    rng = np.random.default_rng(0)
    z = np.c_[rng.uniform(-1.7, 1.7, 300), np.zeros(300)]
    cv, line = validation(z, np.sin(8 * z[:, 0]) + rng.normal(0, 0.1, 300))
    run(staged_search(cv, line, NUISANCE_BUDGET), "cpu", 1)
    first_loosest = cv.settings.candidate(Tuning(NUISANCE_BUDGET.bounds[-1], False, line, SHORT))
    assert max(each.sieve.bound.layers for each in cv.ranked_networks) > (
        first_loosest.sieve.bound.layers
    )
    assert cv.results[cv.ranked_networks[0]].risk < 0.05


def test_a_clear_loser_shares_the_average_if_its_errors_are_its_own():
    """Independent errors of variance 1 and 1.4 average to 0.6. Doubled ones are no help."""
    rng = np.random.default_rng(0)
    z, (one, other) = rng.normal(size=(4000, 2)), rng.normal(0, 0.1, (2, 4000, 1))
    cv, _ = validation(z, z[:, 0] ** 2)
    candidates = [cv.settings.candidate(Tuning(bound, False, None, SHORT)) for bound in range(3)]
    for each, errors in zip(candidates, (one, 1.4**0.5 * other, 2 * one), strict=True):
        scores = cv.problem.y[cv.folds.rows, None] + errors
        cv.results[each] = OutOfFold.of(cv.problem, scores, cv.folds)
    shares = earned_shares(cv, rng)
    assert [shares[each] for each in [*candidates, Linear(0.0)]] == pytest.approx([0.5, 0.5, 0, 0])


def test_a_final_network_that_got_stuck_is_trained_again(monkeypatch):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 2))
    cv, line = validation(z, z[:, 0] ** 2 + rng.normal(0, 0.3, 300))
    candidate = cv.settings.candidate(Tuning(3, False, line, SHORT))
    run(cv.try_networks([candidate]), "cpu", 1)
    train, rounds = scheduler.train_together, []

    def spoil_one(*arguments):
        (networks,) = train(*arguments)
        if not rounds:
            networks.parameters[1], networks.loss[1] = 0, 1
        rounds.append(len(networks))
        return [networks]

    monkeypatch.setattr(scheduler, "train_together", spoil_one)
    (part,) = run(train_parts(cv, Counter({candidate: 3})), "cpu", 1)
    errors = part.networks.predict(z) - cv.targets(candidate).values[0]
    assert rounds == [3, 1]
    assert np.square(errors).mean(axis=1).max() < 0.2

"""Odd shapes and settings, through the public interface: a right answer, or a clear error."""

import inspect
import math
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression

import relusieve as rs
from tests.support import cases, reference


def pick(rng, *options):
    return options[rng.integers(len(options))]


def size(rng, most):
    """As often small as large, and often beside a power of two."""
    power = 2 ** rng.integers(most.bit_length())
    return int(max(pick(rng, power - 1, power, power + 1, rng.integers(1, power + 1)), 1))


@pytest.mark.parametrize("seed", range(100))
def test_any_shape_trains_and_predicts_as_the_reference_does(seed, real_device):
    rng = np.random.default_rng(seed)
    d, n, widths = size(rng, 64), size(rng, 256), [size(rng, 64) for _ in range(size(rng, 4))]
    radii = [pick(rng, None, 0.05, 1.0, 1e30) for _ in range(len(widths) + 1)]
    bounds = (
        rs.UnitL1(layers=radii),
        rs.Box(layers=radii),
        rs.OutputLp(pick(rng, 1, 3, math.inf), 0.3),
    )
    sieve = rs.Sieve(widths, pick(rng, "relu", "elu", "sigmoid", "tanh"), pick(rng, None, *bounds))
    loss = pick(rng, "squared", "absolute", "logistic", rs.Lp(2.5), rs.Quantile(0.01))
    # An epsilon well above float32's rounding keeps a gradient of about 0 from taking a whole step.
    optimizer = rs.Nadam(
        3e-3, size(rng, 256) + n // 8, size(rng, 2), 1e-3, False, *rng.integers(3, size=3) / 2
    )
    x, y = cases.sample(n, d, seed, binary=loss == "logistic")
    weights = pick(rng, None, rng.integers(3, size=n) + (np.arange(n) == 0))
    nets = cases.assert_follows_reference(real_device, sieve, x, y, optimizer, loss, None, weights)
    wanted = reference.forward(sieve, reference.as_matrices(nets.layers), x)[0]
    np.testing.assert_allclose(nets.predict(x)[0], wanted, atol=2e-5)


X, Y = cases.sample(60, 2)
SIEVE, QUICK = rs.Sieve((3,)), rs.Nadam(epochs=1)
NETS = rs.train(SIEVE, X, Y, QUICK)
DESIGN = rs.Design(lambda x: x[:, 0])
STUDY = rs.simulate(DESIGN, LinearRegression(), [10, 20], 3)
SMALL = {"sieve": SIEVE, "optimizer": QUICK}


def fit(y):
    return lambda model: model.fit_many([(X, y)], diagnose=False)


# What is called, with which good arguments, and what must then be done to use its result.
CALLS = [
    (rs.Sieve, {"widths": (3,)}, lambda sieve: rs.train(sieve, X, Y, QUICK)),
    (rs.UnitL1, {"m": 1.0}, None),
    (rs.Box, {"m": 1.0}, None),
    (rs.Box, {"layers": (1.0, 2.0)}, None),
    (rs.OutputLp, {"p": 2, "beta": 1.0}, None),
    (rs.Lp, {"p": 2}, None),
    (rs.Quantile, {"tau": 0.5}, None),
    (rs.Nadam, {}, lambda optimizer: rs.train(SIEVE, X, Y, optimizer)),
    (rs.schedules.fixed_depth, {}, lambda schedule: schedule(100)),
    (rs.schedules.growing_depth, {}, lambda schedule: schedule(100)),
    (rs.schedules.lugosi_zeger, {}, lambda schedule: schedule(100)),
    (rs.schedule_report, {"schedule": rs.schedules.fixed_depth()}, None),
    (SIEVE.complexity, {"n": 10}, None),
    (rs.train, SMALL | {"x": X, "y": Y}, None),
    (NETS.predict, {"x": X}, None),
    (NETS.gradient, {"x": X}, None),
    (rs.SieveRegressor, SMALL, fit(Y)),
    (rs.SieveClassifier, SMALL, fit(Y > 0)),
    (rs.SieveRegressor(**SMALL).fit_many, {"datasets": [(X, Y)], "diagnose": False}, None),
    (rs.AverageEffects, {"features": [0], "n_repeats": 1}, fit(Y)),
    (rs.SignificanceTest, {"features": [0], "n_repeats": 1}, fit(Y)),
    (rs.LinearityTest, {"n_repeats": 1}, fit(Y)),
    (rs.EffectCurve, {"feature": 0, "n_repeats": 1}, fit(Y)),
    (rs.Design, {"target": np.ravel}, lambda design: design(np.random.default_rng(0), 5)),
    (
        rs.simulate,
        {"design": DESIGN, "methods": LinearRegression(), "n": 9, "replications": 2},
        None,
    ),
    (rs.rerun, {"design": DESIGN, "method": LinearRegression(), "n": 9}, None),
    (STUDY.summary, {}, None),
    (STUDY.normality, {}, None),
    (STUDY.rate, {}, None),
]
NONSENSE = ["nonsense", math.nan, -(10**40), 1j, object(), [[1], [2, "x"]], {"no": ...}, b"1"]
MEANINGFUL = [("checkpoint", "nonsense"), ("n_jobs", -(10**40))]  # a path, and joblib's one thread


def names_it(error, name):
    """As a word of its own, in the singular or the plural."""
    word = rf"(?<![\w']){name.removesuffix('s')}s?(?![\w'])"
    return isinstance(error, ValueError) and bool(re.search(word, str(error)))


def test_only_a_value_error_with_the_whole_name_is_a_refusal_by_name():
    assert names_it(ValueError("p must be positive"), "p")
    assert names_it(ValueError("a feature must be a column"), "features")
    for outcome in (None, TypeError("p"), ValueError("input must be positive")):
        assert not names_it(outcome, "p")


@pytest.mark.parametrize(("call", "good", "use"), CALLS, ids=[c.__qualname__ for c, _, _ in CALLS])
def test_nonsense_in_any_argument_is_refused_by_name(call, good, use):
    def outcome(arguments):
        try:
            (use or id)(call(**arguments))
        except Exception as error:
            return error
        return None

    assert outcome(good) is None
    unclear = [
        (name, value, said)
        for name in inspect.signature(call).parameters
        for value in NONSENSE
        if (name, value) not in MEANINGFUL
        and not names_it(said := outcome(good | {name: value}), name)
    ]
    assert not unclear


def odd_table(rng):
    n = pick(rng, 2, 3, 7, 50, 64, 101)
    columns = [
        rng.normal(size=n), rng.standard_cauchy(n), 1e15 + rng.integers(9, size=n), np.full(n, 0.1),
        1e-200 * rng.random(n), np.arange(n) == 1, rng.choice(list("pqr"), n), rng.poisson(0.3, n),
        np.arange(n), 1e200 * rng.normal(size=n), rng.random(n) < 0.5,
    ]  # fmt: skip
    chosen = rng.choice(len(columns), size(rng, 4), replace=False)
    y = pick(rng, *columns[:6], *columns[7:])
    groups = pick(rng, None, None, np.arange(n) // 2, np.minimum(np.arange(n), 24))
    return pd.DataFrame({f"x{k}": columns[k] for k in chosen}), rng.permutation(y), groups


@pytest.mark.filterwarnings("ignore:X has values far outside")  # as a Cauchy column may
@pytest.mark.parametrize("seed", range(40))
def test_any_table_gives_a_regression_with_the_right_mean(seed):
    X, y, groups = odd_table(np.random.default_rng(seed))
    model = rs.SieveRegressor(optimizer=QUICK, n_networks=2, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = model.fit(X, y, groups=groups).predict(X)
    assert fitted.mean() == pytest.approx(y.mean(), abs=1e-5 * np.ptp(y.astype(float)), rel=1e-14)


@pytest.mark.parametrize("seed", range(60))
def test_any_table_gives_inference_or_says_why_not(seed):
    rng = np.random.default_rng(seed)
    X, y, groups = odd_table(rng)
    method = pick(
        rng, rs.AverageEffects([0]), rs.SignificanceTest([0]), rs.LinearityTest(), rs.EffectCurve(0)
    )
    method.set_params(n_repeats=1, random_state=0)
    try:
        table = method.fit_many([(X, y, groups)], diagnose=False)[0].summary()
    except ValueError as error:
        reasons = ("too few", "is constant", "is determined", "is a category", "units")
        assert any(reason in str(error) for reason in reasons)  # noqa: PT017
        return
    assert np.isfinite(table.select_dtypes("number")).all(axis=None)
    if "p_value" in table:
        assert table.p_value.between(1e-4, 1).all()  # y was shuffled
    if "estimate" in table:
        assert table.estimate.between(table.ci_low, table.ci_high).all()

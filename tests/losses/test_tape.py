"""The kernels' values and slopes of single functions, against SciPy, on every back end."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special

import relusieve as rs
from relusieve.losses import Shapes, Signature, TracedLoss, as_loss
from tests.support import cases


def both_signs(low, high):
    sizes = np.geomspace(low, high, 20)
    return np.r_[-sizes, 0, sizes]


def in_kernels(function, points, device):
    """Each point is a network's y. With this epsilon, Adam's first step is minus the slope."""
    signature = Signature(coefficients=Shapes([("shift", ())]))
    loss = TracedLoss.of(lambda f, y, shift: function(y + shift), signature)
    nets = rs.train(
        rs.Sieve((1,)), [0], points[:, None], rs.Adam(1e20, epochs=1, epsilon=1e20), loss,
        coefficients={"shift": 0.0}, device=device,
    )  # fmt: skip
    return nets.loss[:, 0], -nets.coefficients["shift"], loss.traced


def mills(x):
    return np.exp(-(x**2) / 2 - special.log_ndtr(x)) / np.sqrt(2 * np.pi)


POSITIVE = np.geomspace(1e-8, 1e8, 41)
# The function, its slope, the points, and the absolute error allowed beside a relative one of 1e-5.
FUNCTIONS = {
    "exp": (np.exp, np.exp, both_signs(1e-3, 20), 0),
    "expm1": (np.expm1, np.exp, both_signs(1e-9, 20), 0),
    "log": (np.log, np.reciprocal, np.r_[POSITIVE, 0.999, 1.001], 0),
    "log1p": (np.log1p, lambda x: 1 / (1 + x), np.r_[POSITIVE, -np.geomspace(1e-9, 0.99, 9)], 0),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x), POSITIVE, 0),
    "tanh": (np.tanh, lambda x: np.cosh(x) ** -2, both_signs(1e-3, 100), 3e-7),
    "x**1.7": (lambda x: x**1.7, lambda x: 1.7 * x**0.7, np.r_[0, POSITIVE], 0),
    "x**-3": (lambda x: x**-3, lambda x: -3 * x**-4, np.r_[-2.5, -0.1, 0.1, 7], 0),
    "x**7": (lambda x: x**7, lambda x: 7 * x**6, both_signs(0.1, 9), 0),
    "x**71": (lambda x: x**71, lambda x: 71 * x**70, both_signs(0.9, 1.1), 0),
    "2**x": (lambda x: 2**x, lambda x: np.log(2) * 2**x, both_signs(0.1, 30), 0),
    "logaddexp": (lambda x: np.logaddexp(x, 0), special.expit, both_signs(1e-2, 1e9), 1e-17),
    "expit": (special.expit, lambda x: special.expit(x) * special.expit(-x),
              both_signs(0.01, 1e3), 1e-17),
    "log_expit": (special.log_expit, lambda x: special.expit(-x), both_signs(0.01, 1e9), 1e-17),
    "ndtr": (special.ndtr, lambda x: mills(x) * special.ndtr(x), both_signs(0.01, 8), 0),
    "log_ndtr": (special.log_ndtr, mills, np.r_[both_signs(0.01, 1e4), -8:8:30j], 1e-17),
    "gammaln": (special.gammaln, special.digamma, np.r_[POSITIVE, np.arange(-6.1, 9, 0.4)], 2e-6),
}  # fmt: skip


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_and_its_slope_are_accurate_far_into_the_tails(name, device):
    function, slope, points, absolute = FUNCTIONS[name]
    points = points.astype(np.float32).astype(float)
    values, slopes, tape = in_kernels(function, points, device)
    np.testing.assert_allclose(values, function(points), 1e-5, absolute)
    np.testing.assert_allclose(slopes, slope(points), 1e-5, absolute)
    exact = tape.evaluate(0.0, points, coefficients={"shift": 0.0})
    np.testing.assert_allclose(exact.loss, function(points), 1e-12)
    np.testing.assert_allclose(exact.coefficient_slopes["shift"], slope(points), 1e-7, 1e-15)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "function",
    [
        np.exp, np.expm1, np.log, np.log1p, np.sqrt, special.gammaln, special.log_ndtr,
        lambda x: x**-1.5, lambda x: x**x, lambda x: 0 * np.exp(x), lambda x: np.exp(np.log(x)),
        lambda x: np.maximum(0, np.log(x)), lambda x: np.minimum(np.log(x), 0),
        lambda x: np.logaddexp(np.log(x), np.log(x)), lambda x: special.ndtr(1 / x),
    ],
)  # fmt: skip
def test_infinity_and_nan_come_where_numpy_has_them(function, real_device):
    points = np.float32([-1e30, -3, -1.5, -1, 0, 1, 88.5, 89, 1e30])
    values, _, _ = in_kernels(function, points, real_device)
    np.testing.assert_allclose(values, function(points), 1e-5, 2e-6)


@pytest.mark.parametrize(
    ("function", "point", "slope"),
    [
        (lambda x: np.where(x > 0, np.log(x), 3 * x), -1, 3),
        (lambda x: np.where(x > 0, np.sqrt(x) / x, 3 * x), 0, 3),
        (lambda x: np.where(x < 9, np.exp(np.exp(x)), 3 * x), 100, 3),
        (lambda x: np.minimum(np.exp(x), 3 * x), 100, 3),
        (lambda x: np.where(x < 0, np.where(x < -1, np.log(-x), x) ** 2.5, x), 2, 1),
        (lambda x: x**0.5 + x**0.3, 0, 0),
        (lambda x: np.sqrt(x**2), 0, 0),
        (lambda x: np.sqrt(np.maximum(x, 0)), -1, 0),
        (lambda x: x**0, 0, 0),
        (lambda x: x**1, 0, 1),
        (abs, 0, 0),
        (lambda x: np.maximum(x, 3 * x), 0, 2),
        (lambda x: np.clip(x, -1, 1), 2, 0),
        (lambda x: special.xlogy(0, x) + x, 0, 1),
    ],
)
def test_neither_a_kink_nor_an_untaken_branch_poisons_a_slope(function, point, slope, device):
    _, slopes, tape = in_kernels(function, np.array([point]), device)
    assert slopes[0] == pytest.approx(slope)
    assert tape.evaluate(0, point, None, {"shift": 0}).coefficient_slopes == {"shift": slope}


@pytest.mark.parametrize(
    "loss", ["squared", "absolute", "logistic", rs.Lp(1.3), rs.Quantile(0.3)], ids=str
)
def test_a_compiled_loss_trains_as_its_tape_does(loss):
    tape = as_loss(loss).tape(Signature())
    assert tape.shortcut
    x, y = cases.sample(100, 2, binary=loss == "logistic")
    compiled, interpreted = (
        rs.train(rs.Sieve((9,)), x, y, rs.Nadam(0.01, epochs=5), each, device="cpu")
        for each in (loss, TracedLoss(replace(tape, shortcut=None), "tape"))
    )
    np.testing.assert_allclose(compiled.parameters, interpreted.parameters, atol=1e-6)
    np.testing.assert_allclose(compiled.loss, interpreted.loss, rtol=1e-6)

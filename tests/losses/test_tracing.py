"""What a loss may be written with, and what it is told when it is not."""

import math
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import relusieve as rs
from relusieve.losses import Shapes, Signature, TracedLoss
from tests.support import cases, reference

MATRIX = np.arange(6.0).reshape(2, 3)


def accumulating(f, y):
    total = 0
    for k, output in enumerate(f):
        total += (output - k * y) ** 2
    total *= 2
    return total


def in_place(f, y):
    copy = +f
    tail = copy[1:]
    tail *= y
    copy[0] = np.exp(copy[2])
    return copy @ f


def scaled(f, y, scale, *, power=2):
    return np.sum(scale * f) ** power


class Callable:
    def __call__(self, f, y):
        return f[0] * y


SPELLINGS = [
    accumulating,
    in_place,
    lambda f, y: special.xlog1py(y, f @ f),
    partial(scaled, scale=3),
    partial(scaled, scale=[1, 2, 3], power=3),
    Callable(),
    lambda *both: both[0][0] - both[1],
    lambda f, y: sum(abs(each - y) for each in f),
    lambda f, y: (
        sum(f[1:]) + f[::-1][0] * f[-2] + f[[0, 2]].sum() + f[np.array([True, False, True])][1]
    ),
    lambda f, y: f @ f + np.dot(f, [1, 2, 3]) + np.dot([1, 0, y], f) + f.dot(f) + np.dot(y, f[0]),
    lambda f, y: (MATRIX @ f).prod() + np.sum(f[:2] @ MATRIX) + np.sum(MATRIX * f, axis=1)[1],
    lambda f, y: np.sum([f[0] * y, np.exp(f[1]), 2]) + np.mean([f[0], f[2]]),
    lambda f, y: np.exp(np.array([f[0], f[1] * y])).sum() + np.sum(np.log([2 + f[0] ** 2])),
    lambda f, y: np.sum(np.stack([f[0], y]) ** 2) + np.concatenate([f, [y, 1]]).mean(),
    lambda f, y: np.logaddexp.reduce(np.append(f, 0)) + np.max(f) * f.min() + np.diff(f)[1],
    lambda f, y: np.cumsum(np.exp(f))[1] + np.add.reduce(f) + np.maximum.accumulate(f)[1],
    lambda f, y: f[0] * (y > 1) + f[1] * (1 - (y >= 1)) + f[2] * ((y == 2) | (y != y)),
    lambda f, y: f[0] * ((f[1] > 0) & ~(f[2] > 0)) + f[1] * ((f[0] < 0) ^ (f[1] <= 0)),
    lambda f, y: f[0] * ((f[1] > 0) + (f[2] > 0)) + f[1] * np.sum(f > 0) + f[2] * sum(f > 0),
    lambda f, y: f[0] * (f > 0).astype(int).sum() + f[1] * np.any(f > 1) + f[2] * (f > -1).all(),
    lambda f, y: np.sum(np.where(f > 0, f, [1, y, 3]) + np.clip(f, -0.5, None) + f.clip(-1, y)),
    lambda f, y: np.square(f[0]) + np.power(f[1], 3) + pow(f[2], 2) + np.fabs(f[0]) * np.sign(f[1]),
    lambda f, y: abs(f[0]) ** f[1] + np.sum(f ** np.array([1, 2, 3])) + np.float32(2) / (+f[2]),
    lambda f, y: np.log2(f @ f) + np.log10(f @ f) + special.logit(special.expit(f[0]) / 2),
    lambda f, y: special.xlogy(y, np.exp(f[0])) + special.erf(f[1]) * special.erfc(f[2]),
    lambda f, y: np.log(np.cosh(f[0] - y)) + np.sinh(f[1]) + np.linalg.norm(f),
    lambda f, y: np.sum(f[:, None] * f[None, :] * np.eye(3).T) + (MATRIX * f).T[2, 1],
    lambda f, y: f[:1] * y,
]


@pytest.mark.parametrize("function", SPELLINGS)
def test_a_tape_computes_what_numpy_does(function):
    tape = TracedLoss.of(function, Signature(3)).traced
    outputs, targets = np.random.default_rng(0).normal(size=(12, 3)), np.arange(12.0) % 3
    values, slopes, _ = tape.evaluate(outputs, targets)
    for f, y, value, slope in zip(outputs, targets, values, slopes, strict=True):
        want, want_slope, _ = reference.score_row(lambda f, y: np.sum(function(f, y)), f, y, {}, {})
        assert value == pytest.approx(want)
        assert slope == pytest.approx(want_slope, rel=1e-5, abs=1e-6)


def test_y_picks_an_output():
    tape = TracedLoss.of(lambda f, y: f[y] ** 2, Signature(3)).traced
    values, slopes, _ = tape.evaluate([4, 5, 6], [2, 0, 3, 0.5])
    np.testing.assert_array_equal(values, [36, 16, np.nan, np.nan])
    np.testing.assert_array_equal(slopes[:2], [[0, 0, 12], [8, 0, 0]])


def test_losses_that_compute_the_same_are_equal_and_need_no_function():
    first, second, other = (
        TracedLoss.of(lambda f, y, c=c: (y - c * f) ** 2, Signature()) for c in (3, 3.0, 4)
    )
    assert len({first, pickle.loads(pickle.dumps(second)), other}) == 2


X, Y = cases.sample(30, 2)
SIEVE, ONCE = rs.Sieve((4,)), rs.Nadam(epochs=1)


def test_what_a_function_reads_from_outside_is_read_again_in_each_call():
    def loss(f, y):
        return (f - y - shift) ** 2

    for shift in (0.0, 8.0):
        np.testing.assert_allclose(
            rs.train(SIEVE, X, Y, ONCE, loss).loss, rs.train(SIEVE, X, Y + shift, ONCE).loss, 1e-6
        )


def into_an_array(f, y):
    terms = np.zeros(2)
    terms[0] = f
    return terms.sum()


def too_long(f, y):
    for k in range(10**9):
        f = f * y + k
    return f


@pytest.mark.parametrize(
    ("loss", "named", "message"),
    [
        (lambda f, y: f if f > y else y, {}, r"Python's if.*np\.where"),
        (lambda f, y: max(f, y), {}, r"max and min.*np\.maximum"),
        (lambda f, y: f * (0 < y < 1), {}, r"and, or.*&"),
        (lambda f, y: math.exp(f), {}, r"np\.exp for math\.exp"),
        (into_an_array, {}, r"assignment into an array.*np\.stack"),
        (lambda f, y: f * [1, 2][int(y)], {}, r"an integer is asked.*f\[y\]"),
        (lambda f, y: f * np.arange(3)[y], {}, r"an integer is asked.*np\.dot"),
        (lambda f, y: np.sin(f), {}, r"sin is not supported.*log_ndtr.*pass it as data"),
        (lambda f, y: f % 2, {}, "remainder is not supported"),
        (lambda f, y: np.median(f), {}, r"numpy\.median is not supported"),
        (lambda f, y: np.sum(f, keepdims=True), {}, r"numpy\.sum with these arguments.*keepdims"),
        (lambda f, y: np.exp(f, where=y > 0), {}, "'where' of exp is not supported"),
        (lambda f, y: special.logsumexp([f, y]), {}, r"logsumexp of scipy.*np\.logaddexp\.reduce"),
        (lambda f, y: stats.norm.logcdf(f), {}, r"logcdf of scipy\.stats.*log_ndtr"),
        (lambda f, y: f[0], {}, "one number is used as a sequence.*outputs="),
        (lambda f, y: f[:, 0], {}, "written for one row"),
        (lambda f, y: f * 1j, {}, "not a real number"),
        (lambda f, y: f * Y, {}, "one number for a row, not 30.*`data`"),
        (lambda f, y: f * pd.Series(Y), {}, "one number for a row, not 30.*`data`"),
        (lambda f, y: (f, y), {}, "one number for a row, not 2"),
        (lambda f, y: None, {}, "one number for a row, not None"),
        (lambda f, y: y**2, {}, "does not depend on f"),
        (lambda f: f, {}, "must take the outputs and y first"),
        (lambda f, y, price: f * price, {}, "'price', which nothing supplies"),
        (lambda f, y, price: f * price, {"data": {"prize": Y}}, r"'price'.*data\['prize'\]"),
        (lambda f, y: f, {"data": {"y": Y}}, r"data\['y'\].*unused"),
        (lambda f, y, price: f, {"data": {"price": Y}}, r"not depend on data\['price'\]"),
        (lambda f, y, **more: f, {"coefficients": {"b": 0}}, r"not depend on coefficients\['b'\]"),
        (lambda f, y, b: f * b, {"data": {"b": Y}, "coefficients": {"b": 0}}, "both data and a"),
        ("squared", {"data": {"price": Y}}, "'price' would go unused"),
        ("softmax", {}, "an output for each class"),
        ("poisson", {}, "cannot be negative"),
        (rs.Quantile([0.1, 0.9]), {}, "outputs=2"),
        (rs.Quantile, {}, "loss must be"),
        (too_long, {}, "limit of 100,000 operations"),
        (lambda f, y, a: f * a, {"data": [Y]}, "data must be a dict"),
        (lambda f, y, a: f * a, {"data": {"a": Y[1:]}}, r"data\['a'\] must have shape \(30,\)"),
        (lambda f, y, a: f * a, {"data": {"a": 2.0}}, r"data\['a'\] must have shape"),
        (lambda f, y, a: f * a, {"data": {"a": Y * np.nan}}, r"data\['a'\] contains NaN"),
        (lambda f, y, a: f * a, {"data": {"a": ["a"] * 30}}, "must hold real numbers"),
        (lambda f, y, a: f * a, {"data": {"a": np.eye(30)}}, r"could be \(R, n\) or \(n, k\)"),
        (lambda f, y, a: f * a, {"data": {"a": np.ones((30, 10_001))}}, "columns.*10,000"),
        (lambda f, y, a: f * a, {"data": {"a": [Y, Y]}, "seed": [1, 2, 3]}, "for 2 networks"),
        (lambda f, y, a: f * a, {"coefficients": {"a": np.inf}}, "contains infinity"),
        (lambda f, y, a: f * a, {"coefficients": {"a": []}}, "is empty"),
        (lambda f, y, a: f * a, {"coefficients": {"a": np.eye(2)}}, "a number, or a list of them"),
        (lambda f, y, a: f + a @ [1, 2], {"coefficients": {"a": [0, 0, 0]}}, r"\(3,\) and \(2,\)"),
    ],
)  # fmt: skip
def test_a_bad_loss_is_told_the_cause_and_the_cure(loss, named, message):
    with pytest.raises(ValueError, match=message):
        rs.train(SIEVE, X, Y, rs.Nadam(epochs=10**6), loss, **named)


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        ("squared", Y, "for one output, and the sieve has 3"),
        ("softmax", np.arange(30) % 4, "from 0 to 2.*contains 3"),
        ("softmax", np.full(30, 0.5), r"contains 0\.5"),
        (lambda f, y: (f - y) ** 2, Y, r"not 3\. Add them up with np\.sum"),
        (lambda f, y: f[3], Y, "index 3 is out of bounds"),
        (lambda f, y: f[f > 0].sum(), Y, r"np\.where\(mask"),
    ],
)
def test_a_loss_must_fit_the_outputs(loss, y, message):
    with pytest.raises(ValueError, match=message):
        rs.train(rs.Sieve((4,), outputs=3), X, y, ONCE, loss)


@pytest.mark.parametrize(
    ("named", "place"),
    [
        ({}, "row 17 of network 1, where y is -2"),
        ({"rows": [29, 3, 23, 17]}, "row 23 of network 1, where y is 0"),
        ({"rows": range(9), "validation_rows": range(20, 30)}, "row 23 of network 1"),
        ({"sample_weight": np.arange(30) != 17}, "row 23 of network 1"),
        ({"rows": [[0], [17, 1], [2]]}, "row 17 of network 1"),
    ],
)
def test_a_loss_that_is_not_finite_at_the_start_names_its_row(named, place, device):
    y = np.ones((3, 30))
    y[1, [17, 23]] = -2, 0
    with pytest.raises(ValueError, match=f"not finite at the start, on {place}"):
        rs.train(
            SIEVE, X, y, rs.Nadam(epochs=10**6), lambda f, y: (f - np.log(y)) ** 2,
            device=device, **named,
        )  # fmt: skip


def test_data_in_any_form_give_the_same_networks():
    def loss(f, y, treated, controls, beta):
        return (y - f * treated - np.dot(beta, controls)) ** 2

    def train(treated, controls, beta=(0, 1)):
        data = {"treated": treated, "controls": controls}
        return rs.train(
            SIEVE, X, Y, ONCE, loss, seed=[4, 5], data=data, coefficients={"beta": beta}
        )

    treated, index = Y > 0, np.arange(30)[::-1]
    clean = train(1.0 * treated, X)
    for other in (
        train(pd.Series(treated, index), pd.DataFrame(X, index), pd.Series([0, 1])),
        train(treated.tolist(), X.tolist(), np.array([False, True])),
        train(np.stack([treated, treated]), np.asfortranarray(X, float)),
        train(treated[:, None], np.stack([X, X])),
    ):
        cases.assert_identical(other, clean)
        np.testing.assert_array_equal(other.coefficients["beta"], clean.coefficients["beta"])


def test_a_traced_loss_takes_a_start_for_each_network():
    signature = Signature(coefficients=Shapes([("shift", ())]))
    loss = TracedLoss.of(lambda f, y, shift: (y - f - shift) ** 2, signature)
    both = rs.train(SIEVE, X, Y, ONCE, loss, seed=[7, 7], coefficients={"shift": [0, 5]})
    cases.assert_identical(
        both[1], rs.train(SIEVE, X, Y, ONCE, loss, seed=[7], coefficients={"shift": 5})
    )

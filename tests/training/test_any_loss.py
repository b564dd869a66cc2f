"""Losses as functions, several outputs, Adam and l1, on every back end against float64 NumPy."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import relusieve as rs
from tests.support import cases, models, reference

followed = {}


def assert_follows(key, device, sieve, model, optimizer, built_in=None, weights=None):
    """The reference is slow, so its result is kept under `key` for the other back ends."""
    init = cases.start(sieve, model.x.shape[1])
    if key not in followed:
        named = {name: np.array(start, float) for name, start in model.coefficients.items()}
        followed[key] = named, *reference.train(
            sieve, reference.as_matrices(init), model.x, model.y, optimizer, model.loss, weights,
            data=model.data, coefficients=named,
        )  # fmt: skip
    coefficients, matrices, losses = followed[key]
    nets = rs.train(
        sieve, model.x, model.y, optimizer, built_in or model.loss, init, device=device,
        data=model.data, coefficients=model.coefficients, sample_weight=weights,
    )  # fmt: skip
    assert cases.gap(nets, matrices) < 5e-5
    np.testing.assert_allclose(nets.loss[0], losses, rtol=1e-4, atol=1e-6)
    assert nets.coefficients.keys() == coefficients.keys()
    for name, want in coefficients.items():
        np.testing.assert_allclose(nets.coefficients[name], want[None], atol=5e-5, strict=False)
        assert nets.coefficients[name].shape == (1, *want.shape)


@pytest.mark.parametrize("name", models.NAMES)
def test_each_model_follows_the_reference_for_twenty_steps(name, device):
    model = models.model(name, 150)
    sieve, optimizer = (
        rs.Sieve((21, 21), outputs=model.outputs),
        rs.Nadam(3e-3, 32, 4, shuffle=False),
    )
    assert_follows(name, device, sieve, model, optimizer)


@pytest.mark.parametrize("seed", range(12))
def test_a_random_expression_follows_the_reference_for_twenty_steps(seed, device):
    sieve, optimizer = rs.Sieve((9, 7), outputs=2), rs.Nadam(3e-3, 5, 4, shuffle=False)
    assert_follows(("random", seed), device, sieve, models.random_model(seed, 23), optimizer)


def test_adam_matches_optax(device):
    with np.load(Path(__file__).parents[1] / "data" / "optax" / "adam.npz") as file:
        run = dict(file)
    before, after = (
        [(run[f"w{when}_{i}"][None], run[f"b{when}_{i}"][None]) for i in range(3)]
        for when in (0, 1)
    )

    def gap(optimizer):
        nets = rs.train(
            rs.Sieve((12, 8), outputs=2), run["x"], run["y"],
            optimizer(1e-3, 16, epochs=50, epsilon=1e-8, shuffle=False), models.poisson, before,
            device=device, data={"price": run["price"]}, coefficients={"shift": 0.1},
        )  # fmt: skip
        shift = abs(nets.coefficients["shift"][0] - run["shift"])
        return max(cases.gap(nets, reference.as_matrices(after)), shift)

    assert gap(rs.Adam) < 5e-5 < gap(rs.Nadam) / 10


BOUNDS = [None, rs.UnitL1(1.2), rs.Box(0.3), rs.OutputLp(1, 0.4), rs.OutputLp(1.5, 0.4)]
# widths, batch, rows
SHAPES = [((5,), 1, 7), ((17, 33), 3, 10), ((9, 16), 18, 40), ((70,), 150, 290)]


@pytest.mark.parametrize("case", range(20))
def test_the_settings_combine(case, device):
    (widths, batch, n), bound = SHAPES[case % 4], BOUNDS[case % 5]
    model = models.model(
        ["poisson", "softmax", "partially_linear_quantile"][case % 3], n, seed=case
    )
    sieve = rs.Sieve(widths, ["relu", "tanh", "sigmoid"][case // 7], bound, outputs=model.outputs)
    optimizer = [rs.Nadam, rs.Adam][case // 4 % 2](
        3e-3, batch, 2, shuffle=False, l1=0.01 * (case % 7 < 3), weight_decay=case // 2 % 2
    )
    weights = np.random.default_rng(case).exponential(5, n) if case % 6 > 3 else None
    assert_follows(case, device, sieve, model, optimizer, weights=weights)


def three_quantiles(f, y):
    tau = np.array([0.1, 0.5, 0.8])
    return np.mean(np.maximum(tau * (y - f), (tau - 1) * (y - f)))


@pytest.mark.parametrize(
    ("built_in", "function", "outputs"),
    [
        ("poisson", lambda f, y: np.exp(f) - y * f, None),
        ("squared", lambda f, y: (f[0] - y) ** 2, 1),
        (rs.Quantile([0.1, 0.5, 0.8]), three_quantiles, 3),
        ("softmax", models.softmax, 5),
        ("softmax", models.softmax, 200),
        (None, models.softmax, 70),  # which has more values than the tape has registers
    ],
)
def test_a_built_in_loss_follows_its_formula(built_in, function, outputs, device):
    x, _ = cases.sample(19, 2)
    y = np.arange(19) * 37 % (outputs or 4)
    model = models.Model(function, outputs, x, y, {}, {})
    sieve, optimizer = rs.Sieve((6,), outputs=outputs), rs.Adam(3e-3, 10, 2, shuffle=False)
    assert_follows((built_in, outputs), device, sieve, model, optimizer, built_in)


@pytest.mark.parametrize("l1", [0, 1e-3])
def test_units_sleep_and_wake_under_several_outputs_but_not_under_l1(l1, real_device):
    """Some units fire only on the first and last rows, with 300 silent steps between."""
    model = models.model("poisson", 320, d=1)
    model.x[:] = -0.2 - abs(model.x)
    model.x[:5] *= -1
    model.x[-15:] *= -1
    optimizer = rs.Adam(1e-4, 1, epochs=1, shuffle=False, l1=l1)
    assert_follows(("sleep", l1), real_device, rs.Sieve((12, 12), outputs=2), model, optimizer)


@cache
def trained(outputs):
    x, y = cases.sample(150, 4)
    sieve = rs.Sieve((18, 35), "tanh", clip=(-0.4, 0.5), outputs=outputs)
    return x, rs.train(
        sieve, x, y, rs.Nadam(epochs=1), lambda f, y: sum((f - y) ** 2), "he", [0, 1], "cpu"
    )


@pytest.mark.parametrize("outputs", [1, 2, 9])
def test_each_output_has_its_prediction_and_gradient(outputs, device):
    x, nets = trained(outputs)
    predictions, gradients = nets.predict(x, device), nets.gradient(x, device)
    assert (predictions.shape, gradients.shape) == ((2, 150, outputs), (2, 150, outputs, 4))
    matrices = reference.as_matrices(nets.layers, 1)
    f, inputs, slopes = reference.forward(nets.sieve, matrices, x)
    np.testing.assert_allclose(predictions[1], f.clip(-0.4, 0.5), atol=1e-5)
    for k, one in enumerate(np.eye(outputs)):
        _, want = reference.backward(matrices, inputs, slopes, one * ((f > -0.4) & (f < 0.5)))
        np.testing.assert_allclose(gradients[1, :, k], want, atol=1e-5)
    np.testing.assert_array_equal(nets.predict(x[70:73], device), predictions[:, 70:73])

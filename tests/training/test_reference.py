"""Every back end against Keras 2.2.4, and against float64 NumPy."""

from pathlib import Path

import numpy as np
import pytest

import relusieve as rs
from tests.support import cases, reference

KERAS = Path(__file__).parents[1] / "data" / "keras-2.2.4"
KERAS_RUNS = [
    "elu_3x17_b7",
    "relu_2x21_b32",
    "relu_2x32_d500_b1",
    "relu_5x60_b4",
    "sigmoid_1x12_absolute",
    "sigmoid_1x30_b32",
]


def keras_run(name):
    with np.load(KERAS / f"{name}.npz") as file:
        run = dict(file)
    count = sum(key.startswith("w0_") for key in run)
    before, after = (
        [(run[f"w{when}_{i}"][None], run[f"b{when}_{i}"][None]) for i in range(count)]
        for when in (0, 1)
    )
    sieve = rs.Sieve([bias.size for _, bias in before[:-1]], str(run["activation"]))
    settings = {
        key: run[key].item() for key in ("learning_rate", "batch_size", "epochs", "epsilon")
    }
    problem = run["x"], run["y"], rs.Nadam(**settings, shuffle=False), str(run["loss"])
    return sieve, problem, before, reference.as_matrices(after)


@pytest.mark.parametrize("name", KERAS_RUNS)
def test_matches_keras(name, device):
    sieve, problem, before, after = keras_run(name)
    assert cases.gap(rs.train(sieve, *problem, init=before, device=device), after) < 5e-5


@pytest.mark.parametrize("name", KERAS_RUNS)
def test_the_reference_matches_keras(name):
    sieve, problem, before, after = keras_run(name)
    trained, _ = reference.train(sieve, reference.as_matrices(before), *problem)
    assert max(np.abs(a - b).max() for a, b in zip(trained, after, strict=True)) < 2e-6


ACTIVATIONS = [("relu", None), ("relu", 0.4), ("elu", None), ("sigmoid", None), ("tanh", None)]
LOSSES = ["squared", "absolute", "logistic", rs.Lp(1.5), rs.Lp(3), rs.Quantile(0.8)]
BOUNDS = [None, rs.UnitL1(1.2), rs.Box(0.3), *(rs.OutputLp(p, 0.4) for p in (1, 1.5, 2, 4))]
# inputs, widths, batch, rows: around each vector width, tile, slice and window
SHAPES = [
    (1, (1,), 1, 5), (1, (21, 21), 32, 70), (3, (5, 17, 2), 2, 9), (2, (16, 32), 3, 10),
    (17, (33,), 4, 13), (5, (65, 7), 5, 16), (4, (9, 81, 15), 7, 20), (70, (8, 8), 13, 27),
    (2, (3, 4, 3, 4, 3, 5), 64, 129), (1, (49, 18), 65, 197), (6, (12, 6), 300, 650),
]  # fmt: skip


@pytest.mark.parametrize("case", range(77))
def test_follows_the_reference_over_a_grid(case, device):
    """The lists' lengths share no factor, so 77 cases meet every pair of settings."""
    (activation, cap), loss, bound, (d, widths, batch, n) = (
        options[case % len(options)] for options in (ACTIVATIONS, LOSSES, BOUNDS, SHAPES)
    )
    x, y = cases.sample(n, d, case, binary=loss == "logistic")
    sieve = rs.Sieve(widths, activation, bound, cap)
    optimizer = rs.Nadam(3e-3, batch, epochs=2, shuffle=False)
    weights = np.random.default_rng(case).exponential(5, n) if case % 4 == 3 else None
    init = cases.start(sieve, d, case)
    cases.assert_follows_reference(device, sieve, x, y, optimizer, loss, init, weights)


@pytest.mark.parametrize(
    "settings",
    [
        {"warmup": 0.3},
        {"decay": 0.6},
        {"warmup": 0.7, "decay": 1.0},
        {"weight_decay": 2.0},
        {"weight_decay": 2.0, "decay": 1.0},
        {"epsilon": 1.0},
        {"batch_size": 10**12},
    ],
    ids=str,
)
def test_follows_the_reference_under_each_setting(settings, device):
    optimizer = rs.Nadam(
        **{"learning_rate": 0.01, "batch_size": 6, **settings}, epochs=4, shuffle=False
    )
    sieve = rs.Sieve((7, 5), bound=rs.UnitL1(layers=(1.0, None, 0.8)))
    cases.assert_follows_reference(device, sieve, *cases.sample(20, 2), optimizer)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_follows_the_reference_for_two_thousand_steps(activation, real_device):
    optimizer = rs.Nadam(1e-4, batch_size=8, epochs=20, shuffle=False)
    cases.assert_follows_reference(
        real_device, rs.Sieve((12, 9), activation), *cases.sample(800, 2), optimizer
    )


@pytest.mark.parametrize("batch", [1, 40])
@pytest.mark.parametrize("bound", [None, rs.UnitL1(1.5)], ids=["free", "bound"])
def test_a_unit_sleeps_and_wakes_exactly(bound, batch, device):
    """Half of the units fire only on the first and last rows, with 300 silent steps between."""
    steps, sieve = 320, rs.Sieve((6, 6), bound=bound)
    x = np.random.default_rng(0).uniform(-1, -0.2, (steps * batch, 1)).astype(np.float32)
    x[: 5 * batch] *= -1
    x[-15 * batch :] *= -1
    init = cases.start(sieve, 1)
    init[0][0][:], init[0][1][:] = [1, -1, 0.8, -0.7, 1.2, -0.9], 0
    init[1][0][:, 1::2, :3], init[1][1][:, :3] = -0.4, -0.01
    init[1][0][:, ::2, :3] = 0.3
    optimizer = rs.Nadam(1e-3, batch, epochs=1, shuffle=False)
    nets = cases.assert_follows_reference(
        device, sieve, x, 2 * np.abs(x[:, 0]), optimizer, init=init
    )

    def fires(at):
        return [
            a[0, 1:] > 0
            for a in reference.forward(sieve, reference.as_matrices(nets.layers), [[at]])[1][1:]
        ]

    for on_the_left, on_the_right in zip(fires(-0.2), fires(1.0), strict=True):
        assert (on_the_right & ~on_the_left).any()

"""With one input, a CPU takes a ReLU network's first two layers as a linear spline."""

import numpy as np
import pytest

import relusieve as rs
from relusieve import _kernels
from tests.support import cases

DEVICES = [f"cpu:{each.name}" for each in _kernels.instruction_sets()]

pytestmark = pytest.mark.parametrize("device", DEVICES)

# Not x = -1: there w and b take opposite steps, and an l1 bound leaves units exactly at a knot.
INPUTS = {
    "both signs": lambda rng, n: rng.uniform(-1, 1, n),
    "positive": lambda rng, n: rng.uniform(0, 1, n),
    "ties and zeros": lambda rng, n: rng.choice([-0.7, -0.0, 0.0, 0.5], n),
    "constant": lambda rng, n: np.full(n, -0.3),
    "heavy tails": lambda rng, n: rng.standard_t(1, n) / 10,
}
# widths, batch, rows: around each vector width, panel and slice, with short last batches
SHAPES = [
    ((21, 21), 32, 70), ((40, 1), 17, 60), ((33, 67, 5), 64, 150), ((130, 9), 9, 31),
    ((17, 35), 150, 330), ((64, 32), 31, 62), ((5, 20), 64, 128),
]  # fmt: skip
BOUNDS = [None, rs.UnitL1(1.2), rs.Box(0.3)]


@pytest.mark.parametrize("case", range(35))
def test_follows_the_reference(case, device):
    widths, batch, n = SHAPES[case % len(SHAPES)]
    rng = np.random.default_rng(case)
    x = list(INPUTS.values())[case % len(INPUTS)](rng, (n, 1)).astype(np.float32)
    y = (np.sin(3 * x[:, 0]) + rng.normal(0, 0.3, n)).astype(np.float32)
    sieve = rs.Sieve(widths, bound=BOUNDS[case % len(BOUNDS)])
    optimizer = rs.Nadam(3e-3, batch, epochs=3, shuffle=False)
    cases.assert_follows_reference(device, sieve, x, y, optimizer, init=cases.start(sieve, 1, case))


def test_no_unit_fires_at_a_knot(device):
    """With biases of 0, as training starts, every unit of both layers is exactly 0 at x = 0."""
    sieve = rs.Sieve((40, 20))
    init = [(weights, 0 * biases) for weights, biases in cases.start(sieve, 1)]
    x = np.resize(np.float32([-0.7, 0, 0.3, 0, 0.9]), (32, 1))
    y = np.float32(10) * (x[:, 0] == 0)
    cases.assert_follows_reference(device, sieve, x, y, rs.Nadam(0.01, 32, 1), init=init)


def test_units_of_both_layers_sleep_and_wake(device):
    """Rising units fire only on the first and last rows, with 300 silent steps between."""
    sieve, batch = rs.Sieve((40, 18)), 16
    x = np.random.default_rng(0).uniform(-1, -0.2, (320 * batch, 1)).astype(np.float32)
    x[: 5 * batch] *= -1
    x[-15 * batch :] *= -1
    init = cases.start(sieve, 1)
    init[0][1][:] = 0
    rising = init[0][0][0, 0] > 0
    init[1][0][0, :, :9], init[1][1][0, :9] = np.where(rising, 0.1, -0.2)[:, None], -0.01
    optimizer = rs.Nadam(1e-4, batch, epochs=1, shuffle=False)
    cases.assert_follows_reference(device, sieve, x, 2 * np.abs(x[:, 0]), optimizer, init=init)


def test_a_silent_second_layer_leaves_the_first_alone(device):
    sieve = rs.Sieve((40, 18))
    init = cases.start(sieve, 1)
    init[1][1][:] = -50
    optimizer = rs.Nadam(0.01, 32, 2, shuffle=False)
    nets = cases.assert_follows_reference(device, sieve, *cases.sample(64, 1), optimizer, init=init)
    np.testing.assert_array_equal(nets.layers[0][0], init[0][0])

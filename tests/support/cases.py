"""Seeded problems, and their comparison with the reference trainer."""

import numpy as np

import relusieve as rs
from tests.support import reference


def sample(n, d, seed=0, binary=False):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (n, d)).astype(np.float32)
    y = np.sin(3 * x[:, 0]) + x[:, -1] ** 2 + rng.normal(0, 0.3, n)
    return x, (y > 0.3 if binary else y).astype(np.float32)


def start(sieve, d, seed=0, scale=1.0):
    """One network's layers, with the leading axis."""
    rng = np.random.default_rng([seed, 1])
    return [
        (
            rng.normal(0, scale / np.sqrt(fan_in), (1, fan_in, fan_out)).astype(np.float32),
            rng.normal(0, 0.3 * scale, (1, fan_out)).astype(np.float32),
        )
        for fan_in, fan_out in sieve.shapes(d)
    ]


def gap(nets, matrices, r=0):
    """The largest difference in any parameter."""
    ours = reference.as_matrices(nets.layers, r)
    return max(np.abs(a - b).max() for a, b in zip(ours, matrices, strict=True))


def assert_follows_reference(
    device, sieve, x, y, optimizer, loss="squared", init=None, weights=None
):
    init = init or start(sieve, x.shape[1])
    nets = rs.train(sieve, x, y, optimizer, loss, init, device=device, sample_weight=weights)
    want, losses = reference.train(
        sieve, reference.as_matrices(init), x, y, optimizer, loss, weights
    )
    assert gap(nets, want) < 5e-5
    np.testing.assert_allclose(nets.loss[0], losses, rtol=1e-4)
    return nets


def assert_identical(a, b):
    np.testing.assert_array_equal(a.parameters, b.parameters)
    np.testing.assert_array_equal(a.loss, b.loss)
    assert not a.diverged.any()

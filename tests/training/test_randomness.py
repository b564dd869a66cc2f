"""Starting weights and batch order."""

import numpy as np
import pytest
from scipy import stats

import relusieve as rs
from tests.support import cases, reference

STILL = rs.Nadam(1e-30, epochs=1)


@pytest.mark.parametrize(
    ("init", "weight_law", "bias_scale"),
    [
        ("normal", lambda fan_in, fan_out: stats.norm(0, 0.1), 0.1),
        ("he", lambda fan_in, fan_out: stats.norm(0, (2 / fan_in) ** 0.5), 0),
        (
            "glorot",
            lambda i, o: stats.uniform(-((6 / (i + o)) ** 0.5), 2 * (6 / (i + o)) ** 0.5),
            0,
        ),
    ],
)
def test_each_initialiser_draws_from_its_law(init, weight_law, bias_scale):
    nets = rs.train(rs.Sieve((30, 11)), np.ones((1, 5)), [0], STILL, init=init, seed=range(500))
    for weight, bias in nets.layers:
        assert stats.kstest(weight.ravel(), weight_law(*weight.shape[1:]).cdf).pvalue > 1e-3
        assert bias.std() == pytest.approx(bias_scale, rel=0.1, abs=1e-20)
    draws = nets.layers[1][0].reshape(500, -1)
    for a, b in ((draws[1:], draws[:-1]), (draws[:, 1:], draws[:, :-1])):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 4 / a.size**0.5


@pytest.mark.parametrize("bound", [None, rs.UnitL1(0.5), rs.Box(0.2)], ids=str)
def test_each_knot_is_at_one_of_its_networks_rows(bound):
    x, rows = np.random.default_rng(0).normal(size=(2, 30, 3)), [range(5), range(20, 30)]
    nets = rs.train(rs.Sieve((200, 4), bound=bound), x, np.ones(30), STILL, init="knots", rows=rows)
    weight, bias = nets.layers[0]
    for r in range(2):
        distances = np.abs(x[r] @ weight[r] + bias[r])
        assert distances.min(axis=0).max() < 1e-5
        assert set(distances.argmin(axis=0)) == set(rows[r])


def visits(n, seeds, device):
    """The step at which each network met each row in its first epoch, read off its weights.

    Row i alone has input i, so weight i gets one gradient. With a large epsilon and a falling rate,
    how far it then moves tells when that was.
    """
    sieve = rs.Sieve((1,), "elu")
    init = [(np.zeros((n, 1)), np.ones(1)), (np.ones((1, 1)), np.zeros(1))]

    def movement(shuffle, seed):
        optimizer = rs.Nadam(1e-5, 1, epochs=1, epsilon=1e4, shuffle=shuffle, decay=1.0)
        nets = rs.train(sieve, np.eye(n), np.full(n, 9), optimizer, "absolute", init, seed, device)
        return nets.layers[0][0][:, :, 0]

    by_step = movement(False, 0)[0]
    return np.abs(movement(True, seeds)[:, :, None] - by_step).argmin(axis=2)


@pytest.mark.parametrize("n", [2, 3, 4, 5])
def test_every_order_of_a_few_rows_is_equally_likely(n):
    orders, counts = np.unique(visits(n, range(3000), "cpu"), axis=0, return_counts=True)
    assert len(orders) == np.prod(range(1, n + 1))
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("n", [17, 64, 301])
def test_an_order_is_a_permutation_with_no_pattern(n):
    steps = visits(n, range(300), "cpu")
    assert (np.sort(steps) == np.arange(n)).all()
    for row in (0, n - 1):
        expected = 300 * np.bincount(np.arange(n) * 8 // n) / n
        assert (
            stats.chisquare(np.bincount(steps[:, row] * 8 // n, minlength=8), expected).pvalue
            > 1e-3
        )
    for lag in (1, 2, 8, 16):
        gaps = ((steps[:, lag:] - steps[:, :-lag]) % n).ravel()
        assert stats.chisquare(np.bincount(gaps, minlength=n)[1:]).pvalue > 1e-4


def test_training_takes_the_rows_in_that_order(device):
    x, y = cases.sample(23, 2)
    sieve, optimizer = rs.Sieve((5,)), rs.Nadam(0.01, batch_size=4, epochs=1)
    init, order = cases.start(sieve, 2), visits(23, [11], "cpu")[0].argsort()
    want, _ = reference.train(sieve, reference.as_matrices(init), x, y, optimizer, orders=[order])
    assert (
        cases.gap(rs.train(sieve, x, y, optimizer, init=init, seed=11, device=device), want) < 5e-5
    )


def test_each_epoch_has_a_new_order():
    """Two rows have two orders, so two epochs have four outcomes."""
    init = cases.start(rs.Sieve((3,), "tanh"), 1)
    optimizer = rs.Nadam(0.1, batch_size=1, epochs=2)
    nets = rs.train(rs.Sieve((3,), "tanh"), [0, 1], [1, -1], optimizer, init=init, seed=range(100))
    assert len(np.unique(nets.parameters, axis=0)) == 4


@pytest.mark.parametrize("n", [1, 255, 256, 257, 65_537, 1_000_003])
def test_an_epoch_meets_every_row_once(n, real_device):
    y = np.random.default_rng(0).lognormal(0, 2, n).astype(np.float32)
    init = [(np.zeros((1, 1)), np.zeros(1))] * 2
    nets = rs.train(
        rs.Sieve((1,)), y, y, rs.Nadam(1e-30, epochs=2), "absolute", init, device=real_device
    )
    np.testing.assert_allclose(nets.loss[0], y.mean(dtype=float), rtol=2e-7)


def test_every_back_end_has_the_same_start_and_order(device):
    problem = rs.Sieve((6, 5), "tanh"), *cases.sample(300, 2), rs.Nadam(0.01, 50, epochs=2)
    ours, other = (rs.train(*problem, seed=[1, 2], device=each) for each in (device, "cpu"))
    np.testing.assert_allclose(ours.parameters, other.parameters, atol=5e-6)

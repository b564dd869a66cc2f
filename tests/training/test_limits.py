"""What is past a stated limit is refused before any work, and no index wraps short of one."""

import numpy as np
import pytest

import relusieve as rs
from tests.support import cases

X, Y = cases.sample(8, 2)
ONCE = rs.Nadam(0.01, epochs=1)


def repeated(*shape):
    return np.broadcast_to(np.int8(0), shape)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rs.Sieve(range(1, 10**12)), "number of widths .* 10,000"),
        (lambda: rs.schedules.fixed_depth(depth=10**12), "depth .* 10,000"),
        (lambda: rs.schedules.growing_depth(depth_scale=1e12), "depth_scale"),
        (lambda: rs.train(rs.Sieve((2**22 + 1,)), X, Y), "widths .* 4,194,304"),
        (lambda: rs.train(rs.Sieve((1,)), repeated(1, 2**22 + 1), [0]), "inputs .* 4,194,304"),
        (lambda: rs.train(rs.Sieve((2**14, 2**14)), X, Y), "limit is 268,435,456"),
        (lambda: rs.train(rs.Sieve((1,)), repeated(2**32 + 8), Y), "limit is 536,870,912"),
        (lambda: rs.train(rs.Sieve((1,)), X, Y, rows=repeated(2**32 + 8)), "length of rows"),
        (lambda: rs.train(rs.Sieve((1,)), X, Y, rows=range(2**40)), "length of rows"),
        (lambda: rs.train(rs.Sieve((1,)), X, Y, seed=range(2**40)), "GiB of memory"),
    ],
)
def test_past_a_limit(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_deepest_network_follows_the_reference(real_device):
    optimizer = rs.Nadam(epochs=1, shuffle=False)
    cases.assert_follows_reference(real_device, rs.Sieve([2] * 10_000, "tanh"), X, Y, optimizer)


@pytest.mark.large
@pytest.mark.parametrize("shape", [(2**22, 1), (1, 2**22)])
def test_the_widest_layers_predict(shape, real_device):
    d, sieve = shape[0], rs.Sieve(shape[1:])
    x, init = np.ones((2, d)), [(np.zeros(s), np.zeros(s[1])) for s in sieve.shapes(d)]
    init[0][0][-1, -1], init[1][0][-1] = 2, 3
    nets = rs.train(
        sieve, x, [6, 6], rs.Nadam(batch_size=2, epochs=1), init=init, device=real_device
    )
    assert list(nets.predict(x)[0]) == [6, 6]
    assert nets.gradient(x)[0, 1, -1] == 6


@pytest.mark.large
def test_rows_beyond_element_two_to_the_31(real_device):
    n, d = 2**21 + 8, 2**10
    x, y = np.zeros((n, d), np.float32), np.zeros(n, np.float32)  # untouched pages cost nothing
    x[-8:], y[-8:] = cases.sample(8, d)
    sieve = rs.Sieve((3,), "tanh")
    whole = rs.train(sieve, x, y, ONCE, rows=range(n - 8, n), device=real_device)
    cases.assert_identical(whole, rs.train(sieve, x[-8:], y[-8:], ONCE, device=real_device))
    np.testing.assert_array_equal(whole.gradient(x)[:, -8:], whole.gradient(x[-8:]))


@pytest.mark.large
def test_networks_beyond_element_two_to_the_31(real_device):
    x = np.zeros((2**11 + 1, 2**10, 2**10), np.float32)
    x[-1], y = cases.sample(2**10, 2**10)
    sieve = rs.Sieve((3,), "tanh")
    whole = rs.train(sieve, x, y, ONCE, seed=range(len(x)), device=real_device)
    alone = rs.train(sieve, x[-1], y, ONCE, seed=[len(x) - 1], device=real_device)
    cases.assert_identical(whole[-1], alone)
    np.testing.assert_array_equal(whole.predict(x)[-1:], alone.predict(x[-1]))

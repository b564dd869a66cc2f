"""`predict` and `gradient`, beside batched float32 products in NumPy."""

import numpy as np
import pytest

import relusieve as rs
from bench.workloads import PAPER


def numpy_predict(layers, h):
    for weight, bias in layers[:-1]:
        h = h @ weight
        h += bias[:, None]
        np.maximum(h, 0, out=h)
    return (h @ layers[-1][0])[..., 0] + layers[-1][1]


@pytest.mark.parametrize("contender", ["predict", "gradient", "NumPy's predict"])
@pytest.mark.parametrize(
    ("workload", "networks", "m"),
    [(PAPER[0], 1, 100), (PAPER[0], 1000, 2000), (PAPER[5], 4, 20_000), (PAPER[6], 16, 5000)],
    ids=str,
)
def test_evaluate(workload, networks, m, contender, device, timed):
    x, y = (a[0] for a in workload.data(1, m))
    nets = rs.train(
        workload.sieve(), x[:32], y[:32], rs.Nadam(epochs=1), seed=range(networks), device=device
    )
    run = {
        "predict": lambda: nets.predict(x),
        "gradient": lambda: nets.gradient(x),
        "NumPy's predict": lambda: numpy_predict(nets.layers, x),
    }[contender]
    rounds = 3 if m > 100 else 1000  # microseconds are easily disturbed
    group = f"evaluation, per row: {nets!r} at {m:,} rows"
    assert timed(group, contender, run, networks * m, rounds).shape[:2] == (networks, m)

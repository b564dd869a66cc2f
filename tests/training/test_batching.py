from dataclasses import dataclass, replace

import numpy as np
import pytest

import relusieve as rs
from relusieve.losses import Shapes, Signature, TracedLoss
from relusieve.training import Request, Samples, batching, train_together
from tests.support import cases


@pytest.mark.parametrize(
    "bounds",
    [
        [None] * 3,
        [rs.UnitL1(1), rs.UnitL1(layers=(None, 0.5)), rs.UnitL1(2)],
        [rs.OutputLp(2, 0.1), rs.OutputLp(2, 0.2), rs.OutputLp(2, 0.3)],
    ],
    ids=["free", "l1", "lp"],
)
@pytest.mark.parametrize("ragged", [False, True])
def test_orders_share_a_call_and_equal_their_own(bounds, ragged, monkeypatch):
    orders = []
    for k, bound in enumerate(bounds):
        x, y = cases.sample(20 + 5 * k * ragged, 2, k)
        order = Request(
            rs.Sieve((5,), bound=bound),
            rs.Nadam(0.01, 4, 3),
            "absolute",
            "knots",
            x,
            y,
            3**k * y**2,
            [k],
        )
        orders.append(
            replace(order, seeds=[7, 8], rows=[np.arange(9), np.arange(5, 20)])
            if ragged and k
            else order
        )
    orders.insert(1, replace(orders[0], sieve=rs.Sieve((6,))))
    calls, job = [], batching.training_job
    monkeypatch.setattr(batching, "training_job", lambda *a, **k: calls.append(1) or job(*a, **k))
    for order, nets in zip(orders, train_together(orders, "auto", -1), strict=True):
        problem = (
            order.sieve,
            order.x,
            order.y,
            order.optimizer,
            order.loss,
            order.init,
            order.seeds,
        )
        cases.assert_identical(
            nets, rs.train(*problem, sample_weight=order.sample_weight, rows=order.rows)
        )
        assert nets.sieve == order.sieve
    assert len(calls) == 2


@pytest.mark.parametrize("stops", [False, True])
@pytest.mark.parametrize("count", [1, 3])
def test_requests_have_their_own_data_starts_and_validation_rows(count, stops, monkeypatch):
    def loss(f, y, columns, price, beta, shift):
        return (y - f[0] - f[1] * price - np.dot(beta, columns) - shift) ** 2

    data_shapes = Shapes([("columns", (3,)), ("price", ())])
    traced = TracedLoss.of(loss, Signature(2, data_shapes, Shapes([("beta", (3,)), ("shift", ())])))
    sieve, optimizer = rs.Sieve((5,), outputs=2), rs.Adam(0.1, 4, 20, patience=1 if stops else None)
    x, y = cases.sample(20, 2, 0)
    requests = []
    for k in range(count):  # on the same x and y, so that only their data tell them apart
        rng = np.random.default_rng(k)
        data = {"price": rng.normal(size=20), "columns": rng.normal(size=(20, 3))}
        starts = {"shift": float(k), "beta": rng.normal(size=3)}
        request = Request(sieve, optimizer, traced, "he", x, y, None, [k], None, None, data, starts)
        if stops:
            rows, held_out = [np.arange(12), np.arange(8, 20)], [np.arange(12, 20), np.arange(5)]
            request = replace(request, seeds=[k, 9], rows=rows, validation_rows=held_out)
        requests.append(request)
    calls, job = [], batching.training_job
    monkeypatch.setattr(batching, "training_job", lambda *a, **k: calls.append(1) or job(*a, **k))
    for each, nets in zip(requests, train_together(requests, "auto", -1), strict=True):
        names = ("rows", "validation_rows", "data", "coefficients")
        named = {name: getattr(each, name) for name in names}
        alone = rs.train(sieve, x, y, optimizer, loss, "he", each.seeds, **named)
        for name in ("parameters", "loss", "validation_loss", "coefficients", "best_epoch"):
            np.testing.assert_equal(getattr(nets, name), getattr(alone, name))
    assert len(calls) == 1


@pytest.mark.parametrize("large", [False, True])
def test_inputs_are_not_copied_for_each_target(large, monkeypatch):
    """A large sample is not copied to join another's job either."""
    monkeypatch.setattr(batching, "_MOST_COPIED", 39 if large else 40)
    inputs = [cases.sample(20, 2, k)[0].astype(np.float32) for k in range(1 + large)]
    sieve, optimizer, rng = rs.Sieve((5,)), rs.Nadam(0.01, 4, 3), np.random.default_rng(0)
    requests = [
        Request(sieve, optimizer, "squared", "knots", x, rng.normal(size=20), None, seeds, rows)
        for x in inputs
        for seeds, rows in [([0], None), ([1, 2], [np.arange(9), np.arange(5, 20)]), ([3], None)]
    ]
    samples = Samples()
    for each, nets in zip(requests, train_together(requests, "auto", 1, samples), strict=True):
        alone = rs.train(
            sieve, each.x, each.y, optimizer, "squared", "knots", each.seeds, rows=each.rows
        )
        cases.assert_identical(nets, alone)
        assert np.shares_memory(samples.find(each.x).block, each.x)


def test_a_new_field_keeps_unlike_networks_apart():
    @dataclass(frozen=True)
    class Later(rs.Sieve):
        outputs: int = 1

    def shape(sieve):
        x = np.zeros((4, 1))
        return batching._shape(Request(sieve, rs.Nadam(), "squared", "he", x, x[:, 0], None, [0]))

    assert shape(Later([3], outputs=1)) != shape(Later([3], outputs=2))
    assert shape(Later([3], bound=rs.Box(1))) == shape(Later([3], bound=rs.Box(2), clip=(0, 1)))

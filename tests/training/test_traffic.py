"""What passes between the host and a card: launches, waits and copies, and on which streams."""

import threading

import numpy as np
import pytest

import relusieve as rs
from relusieve.training import Prediction, Request, Samples, predict_together, train_together
from tests.support import cases

SIEVE, OPTIMIZER = rs.Sieve((5, 4)), rs.Nadam(batch_size=8, epochs=1)


def request(x, y, sieve=SIEVE):
    return Request(sieve, OPTIMIZER, "squared", "he", x, y, None, seeds=[0, 1])


@pytest.mark.parametrize("standardize", [False, True])
def test_a_batch_of_replications_makes_as_many_calls_whatever_its_size(standardize, shim):
    model = rs.SieveRegressor(
        sieve=SIEVE, optimizer=OPTIMIZER, n_networks=1, standardize=standardize
    )
    design = rs.Design(lambda x: np.sin(3 * x[:, 0]), noise=0.3)
    traffic = []
    for replications in (4, 24):
        cupy = shim(multiprocessors=12)
        cupy.calls.clear()
        study = rs.simulate(design, model, n=20, replications=replications, progress=False)
        assert (study.results["backend"] == "cuda").all()
        del cupy.calls["bytes_uploaded"]
        traffic.append((len(cupy.launches), cupy.calls))
    assert traffic[0] == traffic[1]


def test_a_sample_stays_on_the_card_from_training_to_scoring(shim):
    cupy, samples = shim(), Samples()
    data = [cases.sample(n, 30, seed=n) for n in (70, 90, 100)]
    trained = train_together([request(*each) for each in data], "cuda", 1, samples)
    rows = [np.arange(1, len(y), 9)[:8] for _, y in data]
    for chosen in ([None] * 3, rows):
        asked = [
            Prediction(nets, x, own)
            for nets, (x, _), own in zip(trained, data, chosen, strict=True)
        ]
        cupy.calls.clear()
        cupy.launches.clear()
        results = predict_together(asked, "cuda", 1, samples)
        assert len(cupy.launches) == 1
        assert cupy.calls["bytes_uploaded"] < data[0][0].nbytes
        for (nets, x, own, _), values in zip(asked, results, strict=True):
            np.testing.assert_array_equal(values, nets.predict(x if own is None else x[own]))


def test_groups_of_different_shapes_train_side_by_side_on_their_own_streams(shim):
    cupy, (x, y) = shim(), cases.sample(20, 2)
    requests = [request(x, y, rs.Sieve((width,))) for width in (3, 9, 20)]
    alone = [train_together([each], "cuda", 1)[0] for each in requests]
    all_running = threading.Barrier(len(requests), timeout=60)
    cupy.launches.clear()
    cupy.before_launch = all_running.wait
    for nets, wanted in zip(train_together(requests, "cuda", 1), alone, strict=True):
        cases.assert_identical(nets, wanted)
    assert len({launch.stream for launch in cupy.launches}) == len(requests)

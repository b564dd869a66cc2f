"""A network depends on its own data, settings and seed, and on nothing else."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import relusieve as rs
from tests.support import cases, reference

SIEVE, OPTIMIZER = rs.Sieve((11, 7), bound=rs.UnitL1(1.5)), rs.Nadam(0.01, batch_size=8, epochs=3)
X, Y = cases.sample(45, 2)


def test_the_same_alone_or_among_a_thousand_on_one_thread_or_two(real_device):
    optimizer = replace(OPTIMIZER, epochs=60)  # long enough for units to sleep and wake
    one, two = (
        rs.train(SIEVE, X, Y, optimizer, seed=range(1000), device=real_device, n_jobs=threads)
        for threads in (1, 2)
    )
    cases.assert_identical(one, two)
    assert len(np.unique(one.parameters, axis=0)) == 1000
    for r in (0, 1, 517, 999):
        alone = rs.train(SIEVE, X, Y, optimizer, seed=r, device=real_device)
        cases.assert_identical(alone, two[r])
        np.testing.assert_array_equal(alone.predict(X)[0], two.predict(X)[r])


@pytest.mark.parametrize("batch", [1, 7, 200])
def test_the_same_however_the_work_is_cut_into_calls(batch, device, cut_calls):
    x, y = cases.sample(300, 2)
    sieve, optimizer = (
        replace(SIEVE, widths=(5, 4)),
        rs.Nadam(0.03, batch, epochs=1 if batch == 1 else 2),
    )

    def run(slices, calls):
        cut_calls(slices)
        return rs.train(
            sieve,
            x,
            y,
            optimizer,
            seed=[3, 4],
            device=device,
            n_jobs=1,
            validation_rows=range(150),
            progress=calls.append,
        )

    few, many = [], []
    whole, cut = run(10**6, few), run(1, many)
    assert len(many) >= 4 * len(few)
    assert many == sorted(many)
    assert many[-1] == 1
    cases.assert_identical(whole, cut)
    np.testing.assert_array_equal(whole.validation_loss, cut.validation_loss)


def test_everything_may_differ_between_networks(device):
    rng = np.random.default_rng(0)
    x, y, weights = rng.random((3, 45, 2)), rng.random((3, 45)), rng.random((3, 45))
    rates, decays, radii, seeds = [0.01, 0.02, 0.003], [0, 0.5, 2], [0.5, 1, 9], [5, 2**64 - 1, 5]
    rows = [np.arange(45), [3, 3, 7], rng.integers(0, 45, 100)]
    held = [[1], np.arange(20), [0, 44]]

    def train(pick):
        return rs.train(
            rs.Sieve((6, 5), bound=rs.UnitL1(layers=(pick(radii), 2.0, pick(radii)))),
            pick(x),
            pick(y),
            replace(OPTIMIZER, learning_rate=pick(rates), weight_decay=pick(decays), decay=0.5),
            seed=pick(seeds),
            sample_weight=pick(weights),
            rows=pick(rows),
            validation_rows=pick(held),
            device=device,
        )

    together = train(lambda values: values)
    for r in range(3):
        alone = train(lambda values, r=r: values[r])
        cases.assert_identical(alone, together[r])
        np.testing.assert_array_equal(alone.validation_loss, together[r].validation_loss)


def test_rows_are_the_same_as_a_copy_of_those_rows(device):
    weights, rows = (
        np.random.default_rng(0).random(45),
        np.array([40, 2, 2, 17, 9, 30, 31, 5, 6, 44]),
    )
    copied = rs.train(
        SIEVE, X[rows], Y[rows], OPTIMIZER, sample_weight=weights[rows], device=device
    )
    indexed = rs.train(SIEVE, X, Y, OPTIMIZER, sample_weight=weights, rows=rows, device=device)
    cases.assert_identical(copied, indexed)


def test_validation_reports_each_epochs_loss_and_changes_nothing(device):
    x, y = cases.sample(400, 2)
    x[:30], x[30:] = np.abs(x[:30]), -4 * np.abs(x[30:])  # validation fires units that sleep
    weights, loss = np.random.default_rng(0).random(400), rs.Quantile(0.3)

    def train(epochs, **more):
        optimizer = replace(OPTIMIZER, epochs=epochs)
        return rs.train(
            SIEVE,
            x,
            y,
            optimizer,
            loss,
            rows=range(30),
            sample_weight=weights,
            device=device,
            **more,
        )

    validated = train(3, validation_rows=np.arange(400) >= 30)
    cases.assert_identical(validated, train(3))
    assert train(3).validation_loss is None
    for epoch in range(3):
        losses, _ = reference.score(loss, train(epoch + 1).predict(x[30:])[0], y[30:])
        assert validated.validation_loss[0, epoch] == pytest.approx(
            np.average(losses, weights=weights[30:]), 1e-5
        )


def test_one_seed_gives_each_network_its_own_stream():
    three = np.broadcast_to(X, (3, 45, 2))
    nets = rs.train(SIEVE, three, Y, OPTIMIZER, seed=7)
    assert len(np.unique(nets.parameters, axis=0)) == 3
    cases.assert_identical(nets, rs.train(SIEVE, three, Y, OPTIMIZER, seed=[7]))
    listed = rs.train(SIEVE, X, Y, OPTIMIZER, seed=[7, 7, 8])
    cases.assert_identical(listed[0], nets[0])
    cases.assert_identical(listed[1], nets[0])
    assert not np.array_equal(listed.parameters[2], nets.parameters[1])


@pytest.mark.parametrize("fault", ["rate", "loss", "moment"])
def test_a_network_that_diverges_is_flagged_and_alone(fault, device):
    x, y, rates = np.stack([X] * 3), np.stack([Y] * 3), [0.01] * 3
    if fault == "rate":
        rates[1] = 1e30
    elif fault == "loss":
        y[1] = 1e30
    else:  # the loss stays finite, but the gradient's square does not
        x[1] *= 1e15
    sieve = rs.Sieve((11, 7), clip=(-1, 1))
    with pytest.warns(rs.DivergenceWarning, match="1 of 3"):
        nets = rs.train(
            sieve, x, y, replace(OPTIMIZER, learning_rate=rates), seed=range(3), device=device
        )
    assert nets.diverged.tolist() == [False, True, False]
    for result in (nets.predict(X), nets.gradient(X)):
        assert np.isnan(result[1]).all()
        assert np.isfinite(result[[0, 2]]).all()
    cases.assert_identical(
        nets[[0, 2]], rs.train(sieve, X, Y, OPTIMIZER, seed=[0, 2], device=device)
    )


def on_the_cpu(seed):
    return rs.train(
        SIEVE, X, Y, replace(OPTIMIZER, epochs=3000), seed=[seed, 9], device="cpu", n_jobs=2
    )


def test_training_works_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        for seed, nets in enumerate(pool.map(on_the_cpu, range(8))):
            cases.assert_identical(nets, on_the_cpu(seed))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_training_works_after_fork():
    before = on_the_cpu(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        cases.assert_identical(before, pool.apply_async(on_the_cpu, [0]).get(timeout=60))


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_job_of_days(threads, real_device):
    x, y = cases.sample(100_000, 2)
    before, sent = threading.active_count(), []

    def interrupt_once(share):
        if share > 0 and not sent:
            sent.append(share)
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        rs.train(
            rs.Sieve((300, 300)),
            x,
            y,
            rs.Nadam(batch_size=100_000, epochs=10**6),
            seed=range(4),
            device=real_device,
            n_jobs=threads,
            progress=interrupt_once,
        )
    assert threading.active_count() == before


def test_the_callers_denormals_are_left_alone():
    rs.train(SIEVE, X, Y, OPTIMIZER, device="cpu", n_jobs=1).predict(X)
    assert (np.float32(1e-38) / np.float32(100)).view(np.uint32) > 0

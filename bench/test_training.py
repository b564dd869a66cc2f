"""Whole calls of `rs.train`, set-up included, beside the peers' compiled steps alone."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

import relusieve as rs
from bench import peers
from bench.workloads import CORNERS, DEFAULT, DENSE, PAPER

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the peers' own

PEER_ROWS = 512  # a sample that stays in cache, which favours the peers


def named(kind, workloads):
    return [pytest.param(each, id=f"{kind} {each}") for each in workloads]


def shortened(workload):
    return replace(workload, n=4 * workload.batch, epochs=3)


def whole_call(workload, networks, device, bound=None, n_jobs=-1):
    x, y = workload.data(networks)
    sieve, optimizer = workload.sieve(bound), workload.optimizer()
    return lambda: rs.train(sieve, x, y, optimizer, device=device, n_jobs=n_jobs)


def peer_entry(peer, workload, networks, gpu, brief):
    cost = networks * workload.sieve().n_parameters(workload.inputs) * (workload.batch + 8)
    steps = 2 if brief else int(np.clip(3e9 // cost, 20, 400))
    n = workload.n if workload in CORNERS else PEER_ROWS  # some corners are about the data's size
    x, y = workload.data(networks, n)
    order = np.random.default_rng(1).integers(0, n, (steps, workload.batch))
    start = peers.start(workload, networks)
    run = peers.TRAINERS[peer](workload, start, x, y[..., None], order, gpu and not brief)
    return peer, run, networks * steps


@pytest.mark.parametrize(
    "workload", named("paper", PAPER) + named("dense", DENSE) + named("corner", CORNERS)
)
def test_train(workload, device, gpu_networks, brief, race):
    """On a CPU each contender counts at its best number of networks. On a GPU all train as many."""
    gpu = device == "cuda"
    is_small = workload.sieve().n_parameters(workload.inputs) < 2000  # so more may share a core
    workload = shortened(workload) if brief else workload
    entries = [
        ("relusieve", whole_call(workload, networks, device), networks * workload.steps)
        for networks in ([gpu_networks] if gpu else [4, 32] if is_small else [4])
    ]
    entries += [
        peer_entry(peer, workload, networks, gpu, brief)
        for peer in filter(find_spec, peers.TRAINERS)
        for networks in ([gpu_networks] if gpu else [1, 4, 32])
    ]
    nets, *_ = race(str(workload), entries, rounds=3 if gpu else 5)
    assert nets.loss[:, -1].mean() < nets.loss[:, 0].mean()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("workload", "networks"), [(PAPER[0], 400), (PAPER[3], 16)], ids=str)
def test_threads(workload, networks, threads, device, timed, all_cores):
    if device == "cuda" or all_cores < 2:
        pytest.skip("needs two cores")
    run = whole_call(workload, networks, device, n_jobs=threads)
    timed(
        f"threads, per step of {workload}", f"{threads}", run, networks * workload.steps, rounds=5
    )


BOUNDS = {
    "no bound": None,
    "UnitL1 that never binds": rs.UnitL1(1000),
    "UnitL1 that always binds": rs.UnitL1(1.5),
    "Box that always binds": rs.Box(0.1),
    "OutputLp(2) that always binds": rs.OutputLp(2, 0.1),
    "OutputLp(1.5) that always binds": rs.OutputLp(1.5, 0.1),
}


@pytest.mark.parametrize(
    "workload",
    [
        replace(each, epochs=8, activation=kind)
        for each in (PAPER[0], PAPER[3], PAPER[6])
        for kind in ("relu", "elu")
    ]
    + [DEFAULT],
    ids=str,
)
def test_bounds(workload, device, gpu_networks, brief, race):
    workload = shortened(workload) if brief else workload
    networks = gpu_networks if device == "cuda" else 4
    entries = [
        (name, whole_call(workload, networks, device, bound), networks * workload.steps)
        for name, bound in BOUNDS.items()
    ]
    for nets in race(f"bounds, per step of {workload}", entries):
        assert not nets.diverged.any()

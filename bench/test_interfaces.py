"""Start-up, one network beside scikit-learn's MLP, and how time grows with the work."""

import subprocess
import sys
from dataclasses import replace

import pytest
from sklearn.neural_network import MLPRegressor

import relusieve as rs
from bench.workloads import CORNERS, PAPER, Workload


@pytest.mark.parametrize(
    "arguments",
    [
        ["-c", "pass"],
        ["-m", "relusieve", "--help"],
        ["-c", "import relusieve"],
        ["-c", "from relusieve import train"],
    ],
    ids=" ".join,
)
def test_start_up(arguments, timed):
    def run():
        return subprocess.run([sys.executable, *arguments], capture_output=True, check=True)

    timed("start-up, per thousandth of a call", " ".join(arguments[1:]), run, 1000)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("contender", ["train", "SieveRegressor", "scikit-learn"])
@pytest.mark.parametrize("workload", [PAPER[0], *CORNERS[:5]], ids=str)
def test_one_network(workload, contender, device, timed):
    workload = replace(workload, epochs=min(workload.epochs, 32))
    x, y = (array[0] for array in workload.data(1))
    sieve, optimizer = workload.sieve(), workload.optimizer()
    ours = rs.SieveRegressor(
        sieve=sieve, optimizer=optimizer, init="he", n_networks=1, standardize=False, device=device
    )
    theirs = MLPRegressor(
        hidden_layer_sizes=sieve.widths,
        activation=sieve.activation,
        batch_size=workload.batch,
        max_iter=workload.epochs,
        n_iter_no_change=workload.epochs,
    )
    run = {
        "train": lambda: rs.train(sieve, x, y, optimizer, init="he", device=device),
        "SieveRegressor": lambda: ours.fit(x, y),
        "scikit-learn": lambda: theirs.fit(x, y),
    }[contender]
    timed(f"one network, per step of {workload}", contender, run, workload.steps, rounds=2)


@pytest.mark.parametrize("size", [1, 10, 100, 1000, 10_000])
@pytest.mark.parametrize("axis", ["networks", "hundreds of rows"])
def test_growth(axis, size, device, timed):
    """A time per unit that stays flat, or falls, is a total that grows no faster than the work."""
    networks, n = (size, 100) if axis == "networks" else (2, 100 * size)
    workload = Workload(10, 2, 24, 32, n=n, epochs=4, activation="elu")
    x, y = (array[0] for array in workload.data(1))

    def run():
        nets = rs.train(
            workload.sieve(), x, y, workload.optimizer(), seed=range(networks), device=device
        )
        return nets.predict(x), nets.gradient(x)

    timed(
        f"train, predict and gradient, per row of a network, by {axis}",
        f"{size:,}",
        run,
        networks * n,
    )

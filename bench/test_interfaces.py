"""Start-up, small calls, one network beside scikit-learn, and how time grows with the work."""

import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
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


SIEVE, BRIEF = rs.Sieve((16, 16)), rs.Nadam(0.01, epochs=1)
pytestmark = pytest.mark.filterwarnings("ignore:The fit failed", "ignore::relusieve.StudyWarning")


def regressor(**more):
    return rs.SieveRegressor(sieve=SIEVE, optimizer=BRIEF, n_networks=1, n_jobs=1, **more)


def linear(n, d):
    x = np.random.default_rng(0).normal(size=(n, d + 1))
    return x[:, 1:], x[:, 0] + x[:, 1]


@pytest.mark.parametrize(
    "call",
    ["train", "fit", "predict an array's row", "predict a frame's row", "save", "load"],
)
def test_a_small_call(call, timed, tmp_path):
    (x, y), path = linear(32, 5), tmp_path / "networks.npz"
    frame = pd.DataFrame(x).add_prefix("x").assign(city=["oslo", "lima"] * 16)
    on_array, on_frame = regressor().fit(x, y), regressor().fit(frame, y)
    on_array.networks_.save(path)
    run = {
        "train": partial(rs.train, SIEVE, x, y, BRIEF),
        "fit": partial(regressor().fit, x, y),
        "predict an array's row": partial(on_array.predict, x[:1]),
        "predict a frame's row": partial(on_frame.predict, frame[:1]),
        "save": partial(on_array.networks_.save, path),
        "load": partial(rs.Networks.load, path),
    }[call]
    timed("a small call", call, run, 1, rounds=200)


def columns_of_a_frame(size):
    x, y = linear(50, size)
    frame = pd.DataFrame(x).add_prefix("x")
    return partial(regressor().fit(frame, y).predict, frame[:1])


def quantile_levels(size):
    levels = np.arange(1, size // 10 + 1) / (size // 10 + 1)
    return partial(regressor(loss=rs.Quantile(levels)).fit, *linear(1000, 5))


def terms_of_a_loss(size):
    def loss(f, y, columns, beta):
        return (y - f - np.dot(beta, columns)) ** 2

    x, y = linear(20, size)
    named = {"data": {"columns": x[None]}, "coefficients": {"beta": np.zeros(size)}}
    return partial(rs.train, SIEVE, y, y, BRIEF, loss, **named)


def networks_taken_one_by_one(size):
    sieve = replace(SIEVE, bound=rs.UnitL1(np.linspace(1, 2, size)))
    nets = rs.train(sieve, *linear(8, 1), BRIEF)
    return lambda: [nets[r] for r in range(size)]


def designs_to_a_table(size):
    def mean(sample, rng):
        return {"mean": sample.y.mean(), "mean_std_error": len(sample.y) ** -0.5}

    designs = {str(k): rs.Design(lambda x: 0 * x, truth={"mean": 0}) for k in range(size // 3)}
    study = partial(rs.simulate, designs, mean, [20, 40, 80], 2, n_jobs=1, progress=False)
    return lambda: study().table("mean", ["bias", "coverage"]).to_latex()


@pytest.mark.parametrize("size", [30, 1000])
@pytest.mark.parametrize(
    "job",
    [
        columns_of_a_frame,
        quantile_levels,
        terms_of_a_loss,
        networks_taken_one_by_one,
        designs_to_a_table,
    ],
)
def test_growth_along_other_axes(job, size, timed):
    timed(f"per unit of {job.__name__.replace('_', ' ')}", f"{size:,}", job(size), size, rounds=1)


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

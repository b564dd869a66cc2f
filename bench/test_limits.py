"""Each shape's time beside the least that one core's arithmetic allows. Run with `-s`."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import relusieve as rs
from bench.workloads import DENSE, PAPER


@pytest.fixture(scope="module")
def ceilings(tmp_path_factory):
    here, program = Path(__file__).parent, tmp_path_factory.mktemp("ceilings") / "program"
    flags = [
        "-std=c++17",
        "-O3",
        "-march=native",
        "-ffp-contract=fast",
        f"-I{here.parent}/csrc/cpu",
    ]
    subprocess.run(["c++", *flags, here / "ceilings.cpp", "-o", program], check=True)
    products, updates = map(float, subprocess.check_output(program).split())
    print(f"\n{products / 1e9:.0f}e9 multiply-adds and {updates / 1e9:.1f}e9 updates a second")
    return products, updates


def awake_sizes(nets, x):
    """The inputs, each layer's units that fire at the end of training, and the output."""
    sizes, values = [x.shape[2]], x[:, :2000]
    for weight, bias in nets.layers[:-1]:
        values = np.maximum(values @ weight + bias[:, None], 0)
        relu = nets.sieve.activation == "relu"
        sizes.append(values.any(axis=1).sum(axis=1).mean() if relu else bias.shape[1])
    return np.array([*sizes, 1])


@pytest.mark.parametrize("workload", PAPER + DENSE, ids=str)
def test_share_of_the_limit(workload, ceilings, benchmark):
    """Every unit is evaluated from its awake inputs. Only awake weights go backward and update."""
    x, y = workload.data(4)
    problem = workload.sieve(), x, y, workload.optimizer()
    nets = benchmark.pedantic(rs.train, problem, {"device": "cpu", "n_jobs": 1}, rounds=2)
    sizes = awake_sizes(nets, x)
    awake = (sizes[:-1] + 1) * sizes[1:]
    forward = (sizes[:-1] + 1) * [*nets.sieve.widths, 1]
    rows = np.full(len(awake), workload.batch)
    if workload.inputs == 1 and workload.activation == "relu" and workload.batch > 4:
        rows[:2] = 2  # as a spline
    products = rows @ (forward + awake) + rows[1:] @ awake[1:]
    floors = {"multiply-adds": products / ceilings[0], "updates": awake.sum() / ceilings[1]}
    limit = max(floors, key=floors.get)
    share = floors[limit] * 4 * workload.steps / benchmark.stats["min"]
    print(
        f"\n{workload}: {awake.sum() / nets.parameters.shape[1]:.0%} awake, "
        f"{share:.0%} of the limit on {limit}"
    )
    assert 0 < share < 1.1

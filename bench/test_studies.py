"""What `simulate` adds to bare training, in time and in memory. Run with `-s`."""

import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from timeit import repeat, timeit

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor

import relusieve as rs
from relusieve.paper import table1, table2
from relusieve.paper.experiment import Options


@pytest.mark.parametrize("contender", ["train", "simulate"])
@pytest.mark.parametrize(
    ("table", "n", "replications"),
    [(table1, 2000, 4000), (table1, 20_000, 100), (table2, 2000, 100)],
    ids=["2x21", "2x53", "5x60"],
)
def test_overhead(table, n, replications, contender, device, timed, all_cores):
    part = table.parts(Options(device=device))["periodic"]
    method = part.methods["relu"]
    samples = [part.design(np.random.default_rng(r), n) for r in range(replications)]
    x, y = (np.stack([getattr(each, name) for each in samples]) for name in "xy")
    run = {
        "train": lambda: rs.train(method.sieve(n), x, y, method.optimizer, device=device),
        "simulate": lambda: rs.simulate(part.design, method, n, replications, progress=False),
    }[contender]
    timed(
        f"per replication of widths {method.sieve(n).widths} at n = {n:,}",
        contender,
        run,
        replications,
    )


def wall_seconds(*runs, rounds=3):
    """The best of each, taken in turn."""
    return np.min([[timeit(run, number=1) for run in runs] for _ in range(rounds)], axis=0)


@pytest.mark.filterwarnings("ignore::relusieve.StudyWarning")
@pytest.mark.parametrize(("n", "replications", "most"), [(200, 20_000, 1.3), (2000, 3000, 1.15)])
def test_against_a_hand_written_loop(n, replications, most, all_cores):
    """At n = 2,000 the rival is `train` alone, on samples that are already drawn."""
    part = table1.parts(Options(device="cpu"))["periodic"]
    method = part.methods["relu"]

    def draw():
        samples = [part.design(np.random.default_rng(r), n) for r in range(replications)]
        return [np.stack([getattr(each, name) for each in samples]) for name in ("x", "y", "f0")]

    def train(x, y):
        return rs.train(method.sieve(n), x, y, method.optimizer, device="cpu", n_jobs=2)

    def by_hand():
        x, y, f0 = draw()
        return np.square(train(x, y).predict(x, n_jobs=2) - f0).mean(axis=1)

    rival, own = wall_seconds(
        by_hand if n == 200 else partial(train, *draw()[:2]),
        lambda: rs.simulate(part.design, method, n, replications, n_jobs=2, progress=False),
    )
    print(f"\nAt n = {n:,}, simulate takes {own / rival:.2f} times its rival's {rival:.1f} s")
    assert own < most * rival


def pure_python(sample, rng):
    """The Hodges-Lehmann estimate."""
    y = sample.y.tolist()
    return {"centre": statistics.median((a + b) / 2 for a in y for b in y)}


@pytest.mark.filterwarnings("ignore::relusieve.StudyWarning")
@pytest.mark.parametrize(
    "method",
    [MLPRegressor(hidden_layer_sizes=(20, 20), max_iter=50), pure_python],
    ids=["mlp", "python"],
)
def test_two_cores_for_a_method_that_holds_the_gil(method, all_cores):
    """On about 20 seconds of work, with the start of the process."""
    study = partial(rs.simulate, rs.Design(lambda x: np.sin(6 * x)), method, 500, progress=False)
    assert set(study(1).results["status"]) == {"ok"}
    pilot = min(repeat(partial(study, 10, n_jobs=1), timer=time.process_time, number=1, repeat=3))
    runs = [partial(study, round(200 / pilot), n_jobs=jobs) for jobs in (1, 2)]
    one, two = wall_seconds(*runs, rounds=1)
    print(f"\nTwo cores are {one / two:.2f} times as fast as one, which takes {one:.0f} s")
    assert one > 1.7 * two


def test_the_progress_bars_estimate_of_the_time(all_cores):
    """The bar foresees elapsed / share. Cells differ in cost by a factor of several hundred."""
    part, shares = table1.parts(Options(device="cpu"))["periodic"], {}
    methods = part.methods | {"forest": RandomForestRegressor(5), "line": LinearRegression()}
    designs = {"periodic": part.design, "line": rs.Design(lambda x: x)}
    start = time.perf_counter()
    rs.simulate(
        designs, methods, [200, 2000, 10_000], 150,
        progress=lambda share: shares.setdefault(time.perf_counter() - start, share),
    )  # fmt: skip
    total = max(shares)
    ratios = [elapsed / share / total for elapsed, share in shares.items() if elapsed > total / 10]
    print(f"\nAfter a tenth of {total:.0f} s it foresees {min(ratios):.2f} to {max(ratios):.2f}")
    assert 1 / 1.5 < min(ratios) <= max(ratios) < 1.5


STUDY = """
import re, sys, tempfile, relusieve as rs

design = rs.Design(lambda x: x)
method = rs.SieveRegressor(sieve=rs.Sieve((8,)), optimizer=rs.Nadam(epochs=1), n_networks=1)
with tempfile.TemporaryDirectory() as folder:
    study = rs.simulate(design, method, 500, int(sys.argv[1]), checkpoint=folder + "/file")
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(peak / 1024, study.results.memory_usage(deep=True).sum() / 2**20)
"""


def test_memory_is_flat_apart_from_the_results(all_cores):
    (small, _), (large, results) = (
        map(float, subprocess.check_output([sys.executable, "-c", STUDY, str(count)]).split())
        for count in (10_000, 100_000)
    )
    print(
        f"\nMiB at 10,000 replications: {small:.0f}; at 100,000: {large:.0f}, results {results:.0f}"
    )
    assert large - small < 2 * results


START = """
import resource, relusieve as rs
from sklearn.linear_model import LinearRegression

def stop(share):
    raise KeyboardInterrupt

for replications in (10, 10**7):
    try:
        rs.simulate(rs.Design(lambda x: x), LinearRegression(), 10, replications, progress=stop)
    except KeyboardInterrupt:
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def test_ten_million_replications_take_no_memory_before_they_run():
    few, many = map(float, subprocess.check_output([sys.executable, "-c", START]).split())
    print(f"\nMiB to start 10,000,000 replications, beyond 10: {many - few:.1f}")
    assert many - few < 20


def test_ctrl_c_with_a_process_pool():
    design = rs.Design(lambda x: x)
    endless = rs.SieveRegressor(sieve=rs.Sieve((21, 21)), optimizer=rs.Nadam(epochs=10**4))
    start, moments = time.perf_counter(), []

    def interrupt(share):
        moments.append(time.perf_counter())
        if moments[-1] > start + 10:  # by now the workers are training
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), ProcessPoolExecutor(2, get_context("spawn")) as pool:
        rs.simulate(design, endless, 100_000, executor=pool, n_jobs=1, progress=interrupt)
    seconds = time.perf_counter() - moments[-1]
    print(f"\nSeconds from Ctrl-C until the pool has shut down: {seconds:.1f}")
    assert seconds < 3

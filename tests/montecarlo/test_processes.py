"""Batches that go to other processes, and those that must not."""

import math
import os
import subprocess
import sys
import time
import warnings

import numpy as np
import psutil
import pytest

import relusieve as rs
from relusieve.montecarlo import processes
from relusieve.training import count_workers
from tests.support.studies import DESIGNS, NETWORK, assert_same, slope

pytestmark = [
    pytest.mark.skipif(count_workers(-1) < 2, reason="it needs two cores"),
    pytest.mark.filterwarnings("ignore::relusieve.StudyWarning"),
]
SHIFT, SEEN = 0, []


@pytest.fixture
def pace(tmp_path, monkeypatch):
    """Processes start at once. This is slow in the driver until they have called it enough."""
    for name, value in {"_WATCH_SECONDS": 0, "_START_SECONDS": -math.inf, "_BUSY": 99}.items():
        monkeypatch.setattr(processes, name, value)
    driver, file = os.getpid(), str(tmp_path / "calls")

    def pace(enough):
        with open(file, "a") as calls:  # noqa: PTH123
            if os.getpid() != driver:
                calls.write(".")
            elif calls.tell() < enough:
                time.sleep(0.2)

    return pace


def test_processes_give_the_threads_results_warnings_and_failures(pace, monkeypatch):
    monkeypatch.setitem(globals(), "SHIFT", 5)  # as a script sets a value in its own module

    def moody(sample, rng):
        pace(12)
        if rng.random() < 0.2:
            warnings.warn("careful", stacklevel=1)
        if rng.random() < 0.2:
            raise ArithmeticError("no luck")
        return {"slope": SHIFT + sample.y[0], "pid": os.getpid(), "clock": time.time()}

    methods = {"moody": moody, "network": NETWORK}
    shared, alone = (rs.simulate(DESIGNS, methods, 40, 200, n_jobs=jobs) for jobs in (2, 1))
    assert shared.results["pid"].nunique() == 2
    assert_same(*(each.results.drop(columns=["pid", "clock"]) for each in (shared, alone)))
    assert_same(shared.warnings, alone.warnings)
    (worker,) = set(shared.results["pid"].dropna()) - {os.getpid()}  # ids wrap around
    assert not psutil.pid_exists(int(worker))


def test_what_a_process_would_lose_or_get_wrong_stays_on_the_threads(pace, monkeypatch):
    monkeypatch.setattr(np, "pi", 3.0)
    driver = os.getpid()

    def logs(sample, rng):
        pace(5)
        SEEN.append(sample.y[0])
        return slope(sample, rng)

    def patched(sample, rng):
        pace(5)
        return {"slope": np.pi}

    def unpicklable(sample, rng, lock=processes.Lock()):  # noqa: B008
        return {"slope": os.getpid() - driver}

    methods = {"logs": logs, "patched": patched, "unpicklable": unpicklable}
    results = rs.simulate(DESIGNS["line"], methods, 40, 200, n_jobs=2).results
    assert len(set(SEEN)) == 200
    assert results.groupby("method")["slope"].max()[["patched", "unpicklable"]].tolist() == [3, 0]


SCRIPT = """
import os, signal, sys, time
import relusieve as rs

print("started", flush=True)
driver = os.getpid()

def busy(sample, rng):
    if os.getpid() != driver:
        with open("calls", "a") as calls:
            is_trial = not calls.tell()
            calls.write(".")
        if not is_trial:
            print(os.getpid(), flush=True)
            os.kill(driver, int(sys.argv[1]))
            time.sleep(600)
    time.sleep(0.05)
    return {"mean": sample.y.mean()}

rs.simulate(rs.Design(lambda x: x), busy, 10, 10**4, n_jobs=2)
"""


def test_a_worker_whose_driver_died_while_it_started_ends_too():
    code = "import os, time; from relusieve.montecarlo.processes import _begin\n"
    code += "_begin({}, driver=os.getpid()); time.sleep(100)"  # which is not its parent
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (1, b"")


@pytest.mark.parametrize("number", [2, 9])
def test_a_script_needs_no_guard_and_its_workers_end_with_it(number, tmp_path):
    """Its output would stay open for as long as a worker lived."""
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", str(number)]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    started, worker = ended.stdout.split()
    assert (started, worker.isdigit(), ended.returncode) == ("started", True, -number)

import multiprocessing
import os
import resource
import signal
import sqlite3
import time
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import relusieve as rs
from relusieve.montecarlo.checkpoint import Checkpoint
from tests.support.studies import DESIGN, DESIGNS, METHODS, NETWORK, assert_same, simulate, slope

KEPT = Path(__file__).parents[1] / "data" / "study-v1.sqlite"
forks = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study #1?.sqlite"


def in_a_child(work):
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    return child


def test_more_of_anything_extends_it_and_repeats_nothing(path):
    calls = []

    def counted(sample, fitted):
        calls.append(1)
        return {"first": sample.y[0]}

    simulate(
        methods={"line": METHODS["line"]}, n=40, replications=4, checkpoint=path, statistics=counted
    )
    calls.clear()
    whole = simulate(checkpoint=path, statistics=counted).results
    assert len(calls) == 36 - 4 + 1  # one stored replication is computed again, as a check
    assert_same(whole, simulate(statistics=counted).results)
    assert_same(
        rs.Study.load(path).results.sort_values("method", kind="stable"),
        whole.sort_values("method", kind="stable"),
    )
    assert len(simulate(n=90, replications=2, checkpoint=path, statistics=counted).results) == 6
    assert list(path.parent.iterdir()) == [path]


@forks
def test_killed_at_twenty_moments_it_ends_the_same(path):
    def slowly(sample, fitted):
        time.sleep(0.004)
        return {}

    study = {
        "methods": METHODS | {"network": clone(NETWORK).set_params(device="cpu"), "f": slope},
        "design": DESIGNS,
        "replications": 150,
    }
    study["n_jobs"], stored = 2, []
    simulate(**study | {"replications": 1}, checkpoint=path, statistics=slowly)
    for delay in np.random.default_rng(0).uniform(0, 0.5, 20):
        child = in_a_child(lambda: simulate(**study, checkpoint=path, statistics=slowly))
        child.join(delay)
        child.kill()
        child.join()
        assert child.exitcode in (0, -signal.SIGKILL)
        stored.append(len(rs.Study.load(path).results))
    assert stored == sorted(stored)
    assert len(set(stored)) > 3
    assert_same(
        simulate(**study, checkpoint=path, statistics=slowly).results, simulate(**study).results
    )


@forks
def test_a_full_disk_keeps_what_was_finished(path):
    study = {"design": DESIGNS, "methods": {"slope": slope}, "replications": 300}

    def until_full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (90_000, 90_000))
        with pytest.raises(OSError, match="What it holds is kept"):
            simulate(**study, checkpoint=path)

    (child := in_a_child(until_full)).join(120)
    assert child.exitcode == 0
    assert 0 < len(rs.Study.load(path).results) < 1200
    assert_same(simulate(**study, checkpoint=path).results, simulate(**study).results)


@pytest.mark.filterwarnings("ignore")  # Dask reports the death in many ways
def test_a_dask_cluster_loses_a_worker_and_ends_the_same(path):
    distributed = pytest.importorskip("distributed")
    both = {"design": DESIGNS, "methods": METHODS | {"f": slope}, "replications": 75}
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one_midway(share):
            if 0.2 < share < 1 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        study = simulate(
            **both,
            executor=client.get_executor(),
            checkpoint=path,
            progress=kill_one_midway,
        )
    assert not victims
    assert_same(study.results, simulate(**both).results)


def bent(power):
    return {"line": make_pipeline(FunctionTransformer(lambda x: x**power), LinearRegression())}


BEFORE = {
    "methods": bent(2) | {"network": NETWORK},
    "statistics": lambda sample, fitted: {"y": sample.y[0]},
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed differs: it was 0, and is now 1"),
        (
            {"design": replace(DESIGN, noise=0.8)},
            "design differs in noise: it was 0.7, and is now 0.8",
        ),
        (
            {"design": replace(DESIGN, target=lambda x: np.sin(7 * x))},
            "first sample at n = 40 differs",
        ),
        ({"design": replace(DESIGN, target=np.sin), "n": 7}, "first sample at n = 40 differs"),
        (
            {"methods": {"network": clone(NETWORK).set_params(optimizer=rs.Nadam(0.02, epochs=9))}},
            "optimizer.epochs",
        ),
        ({"methods": {"line": Ridge()}}, "method line differs in type"),
        ({"methods": bent(3)}, "replication 0 of 'line' at n = 40 now comes out differently"),
        ({"statistics": lambda sample, fitted: {"y": sample.y[1]}}, "differently in y"),
        (
            {"statistics": lambda sample, fitted: {"y": sample.y[0], "z": 1}},
            "in z: it was 'absent'",
        ),
        ({"statistics": None}, "statistics differs"),
        ({"truth": {"y": 1}}, "truth differs"),
    ],
)
def test_a_changed_study_is_refused_with_what_differs(change, message, path):
    simulate(**BEFORE, replications=2, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        simulate(**BEFORE | change, checkpoint=path)
    assert path.read_bytes() == before


def test_settings_without_effect_may_change(path):
    simulate(replications=2, checkpoint=path)
    methods = METHODS | {"network": clone(NETWORK).set_params(n_jobs=1, random_state=5)}
    assert_same(simulate(methods=methods, checkpoint=path).results, simulate().results)


def test_a_study_that_never_worked_may_be_mended(path):
    with pytest.warns(rs.StudyWarning):
        simulate(statistics=lambda sample, fitted: fitted.typo, checkpoint=path)
    assert_same(simulate(checkpoint=path).results, simulate().results)


def test_a_method_that_never_worked_may_be_mended_beside_one_that_did(path):
    with pytest.warns(rs.StudyWarning):
        simulate(methods=METHODS | {"line": Ridge(-1)}, checkpoint=path)
    assert_same(simulate(checkpoint=path).results, simulate().results)


def test_a_study_that_mixes_releases_says_so(path, monkeypatch):
    simulate(replications=2, checkpoint=path)
    monkeypatch.setattr(rs, "__version__", "99.0")
    with pytest.warns(rs.StudyWarning, match=r"mix releases or back ends: .*99\.0 on cpu"):
        assert "mix releases" in repr(simulate(checkpoint=path))


def test_a_file_of_format_1_opens(path):
    path.write_bytes(KEPT.read_bytes())
    study = rs.Study.load(path)
    assert study.truth == {"level": 2.0}
    assert study.results[["method", "n", "replication"]].to_numpy().tolist() == [
        ["mean", 4, 0],
        ["mean", 4, 1],
    ]
    assert study.results[["rho2", "level"]].to_numpy().tolist() == [[0, 2]] * 2


def foreign_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE results (x)")


def newer(path):
    path.write_bytes(KEPT.read_bytes())
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 3")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("my thesis"), "not a relusieve checkpoint"),
        (foreign_database, "not a relusieve checkpoint"),
        (newer, "format version 3.*upgrade"),
        (lambda path: path.write_bytes(KEPT.read_bytes()[:9000]), "damaged"),
        (
            lambda path: path.write_bytes(KEPT.read_bytes().replace(b'"q_n": 0', b'"q_n": 1')),
            "damaged",
        ),
    ],
)
def test_a_foreign_or_damaged_file_is_refused_and_untouched(make, message, path):
    make(path)
    before = path.read_bytes()
    for use in (lambda: simulate(checkpoint=path), lambda: rs.Study.load(path)):
        with pytest.raises(ValueError, match=message):
            use()
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_loading_creates_nothing(path):
    with pytest.raises(FileNotFoundError):
        rs.Study.load(path)
    assert not path.exists()


def test_a_second_driver_is_refused_while_anyone_may_read(path):
    link, seen = path.with_name("link"), []
    link.symlink_to(path)

    def meanwhile(share):
        if not seen:
            with pytest.raises(ValueError, match="in use by another study"):
                simulate(checkpoint=link)
            seen.append(rs.Study.load(path))

    assert_same(simulate(checkpoint=path, progress=meanwhile).results, simulate().results)
    assert seen


def test_of_drivers_that_start_together_one_holds_the_file_at_a_time(path):
    together, inside = Barrier(4), []

    def drive(_):
        together.wait()
        with Checkpoint(path):
            inside.append(None)
            time.sleep(0.002)
            alone = len(inside) == 1
            inside.pop()
        return alone

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(drive, range(60)))
    assert list(path.parent.iterdir()) == [path]


@forks
def test_the_lock_dies_with_its_driver_though_the_workers_live_on(path):
    context = multiprocessing.get_context("fork")
    started, study = context.Event(), {"methods": METHODS["line"], "checkpoint": path}

    def drive():
        os.setpgid(0, 0)
        pool = ProcessPoolExecutor(1, context)
        simulate(**study, executor=pool, progress=lambda share: started.set() or time.sleep(600))

    (driver := context.Process(target=drive)).start()
    try:
        assert started.wait(120)
        with pytest.raises(ValueError, match="in use"):
            simulate(**study)
        driver.kill()
        os.waitid(os.P_PID, driver.pid, os.WEXITED | os.WNOWAIT)
        assert len(simulate(**study).results) == 12
    finally:
        os.killpg(driver.pid, signal.SIGKILL)
        driver.join()


class QuotaError(OSError):
    pass


def wrapped_error():
    error = RuntimeError("cannot write the cache")
    error.__cause__ = PermissionError("denied")
    return error


@pytest.mark.parametrize(
    ("error", "again"),
    [
        (OSError(28, "No space left on device"), True),
        (QuotaError("over quota"), True),
        (wrapped_error(), True),
        (BrokenProcessPool("a worker died"), True),
        (ValueError("All the 3 fits failed.\nMemoryError: Unable to allocate"), True),
        (np.linalg.LinAlgError("Singular matrix"), False),
    ],
    ids=repr,
)
def test_only_a_failure_from_outside_is_tried_again(error, again, path):
    def statistic(sample, fitted):
        if sample.x[0, 0] < 0.5 and path.with_name("trouble").exists():
            raise error
        return {}

    study = {"methods": METHODS["line"], "statistics": statistic}
    path.with_name("trouble").touch()
    with pytest.warns(rs.StudyWarning):
        first = simulate(**study, checkpoint=path).results
    path.with_name("trouble").unlink()
    with nullcontext() if again else pytest.warns(rs.StudyWarning):
        second = simulate(**study, checkpoint=path).results
    assert 0 < (first["status"] == "failed").sum() < 12
    assert_same(second, simulate(**study).results if again else first)


def test_a_design_that_failed_from_outside_resumes(path):
    def design(rng, n):
        sample = DESIGN(rng, n)
        if sample.x[0, 0] == first and path.with_name("trouble").exists():
            raise TimeoutError
        return sample

    first = rs.rerun(DESIGN, Ridge(), 40)[0].x[0, 0]
    path.with_name("trouble").touch()
    with pytest.warns(rs.StudyWarning, match="TimeoutError"):
        simulate(design=design, checkpoint=path)
    path.with_name("trouble").unlink()
    assert_same(simulate(design=design, checkpoint=path).results, simulate(design=design).results)


@pytest.mark.parametrize("notified", [False, True])
def test_a_cancelled_batch_stops_the_study_and_loses_no_other(notified, path):
    class CancelsTheFirst:
        calls = 0

        def submit(self, work, *arguments):
            self.calls, future = self.calls + 1, Future()
            if self.calls > 1:
                future.set_result(work(*arguments))
            elif future.cancel() and notified:
                future.set_running_or_notify_cancel()
            return future

    with pytest.raises(CancelledError):
        simulate(executor=(executor := CancelsTheFirst()), checkpoint=path, n_jobs=3)
    assert len(rs.Study.load(path).results) == executor.calls - 1 == 3


def test_a_misnamed_truth_is_reported_and_may_be_corrected(path):
    study = {"statistics": lambda sample, fitted: {"b": sample.y[0]}, "checkpoint": path}
    with pytest.warns(rs.StudyWarning, match="truth names 'beta', but"):
        simulate(**study, design=replace(DESIGN, truth={"beta": 1, "rho2": 0}))
    assert "bias" in simulate(**study, design=replace(DESIGN, truth={"b": 1})).summary("b")


def test_dask_does_not_answer_a_second_try_with_the_first_ones_error(tmp_path):
    distributed = pytest.importorskip("distributed")

    def design(rng, n):
        if not (tmp_path / "freed").exists():
            raise MemoryError
        return DESIGN(rng, n)

    with distributed.Client(
        processes=False, dashboard_address=None, host="127.0.0.1", protocol="tcp"
    ) as client:
        arguments = {"n": 40, "replications": 1, "executor": client.get_executor()}
        with pytest.raises(MemoryError) as kept:  # its frames hold the futures, as in a notebook
            rs.simulate(design, LinearRegression(), **arguments)
        (tmp_path / "freed").touch()
        assert list(rs.simulate(design, LinearRegression(), **arguments).results.status) == ["ok"]
        del kept

"""Designs, methods, and what a replication may depend on."""

import multiprocessing
import os
import signal
import tempfile
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from threading import current_thread

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import relusieve as rs
from relusieve.fitting import scheduler
from relusieve.montecarlo.batches import Cell, Forecast, Unfinished
from relusieve.montecarlo.experiment import Key
from relusieve.training import devices
from tests.support.studies import DESIGN, METHODS, NETWORK, assert_same, simulate


@pytest.fixture(scope="module")
def results():
    return simulate().results


def test_the_columns_are_what_their_definitions_say(results):
    sample, fitted = rs.rerun(DESIGN, NETWORK, 90, replication=4)
    nets = rs.train(
        NETWORK.sieve(90), sample.x, sample.y, NETWORK.optimizer, seed=fitted.random_state
    )
    values = nets.predict(sample.x)[0]
    row = results.set_index(["method", "n", "replication"]).loc["network", 90, 4]
    np.testing.assert_allclose(sample.f0, np.sin(6 * sample.x[:, 0]))
    assert row["rho2"] == pytest.approx(np.mean((values - sample.f0) ** 2))
    assert row["q_n"] == pytest.approx(np.mean((values - sample.y) ** 2))
    assert row["centered_sum"] == pytest.approx(np.sum(values - sample.f0) / 90**0.5)
    assert (row["status"], row["release"], row["backend"]) == ("ok", rs.__version__, nets.device)
    assert (
        results.groupby(["n", "replication"])["noise_variance"].nunique().eq(1).all()
    )  # one sample for all


def test_least_squares_has_its_known_errors():
    """With p parameters, E rho2 = sigma^2 p / n in sample, and about that on new points."""
    design = rs.Design(lambda x: x @ [1, 2, 3], noise=2, covariates=3)
    study = rs.simulate(design, LinearRegression(), n=[100, 400], replications=300)
    summary = study.summary().loc["LinearRegression"]
    for n in (100, 400):
        for name, mean in (("rho2", 16 / n), ("test_rho2", 16 / (n - 5)), ("q_n", 4 - 16 / n)):
            assert (
                abs(summary.loc[(n, name), "mean"] - mean) < 3 * summary.loc[(n, name), "mean_mcse"]
            )
    rate = study.rate().iloc[0]
    assert rate["ci_low"] < -1 < rate["ci_high"] < rate["ci_low"] + 0.2
    assert (study.normality()["unstandardized_ks_p"] > 0.01).all()


@pytest.mark.parametrize(
    "change", [{"n_jobs": 1}, {"n_jobs": 5}, {"batch_size": 4}, {"n": [90, 40, 40]}], ids=str
)
def test_how_it_is_run_has_no_effect(change, results):
    assert_same(simulate(**change).results, results)


def test_what_else_is_in_the_study_has_no_effect(results):
    alone = simulate(methods={"network": NETWORK}, n=90, replications=3).results
    assert_same(alone, results.query("method == 'network' and n == 90 and replication < 3"))
    assert not set(simulate(seed=1).results["rho2"]) & set(results["rho2"])


def test_a_process_pool_takes_lambdas(results):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_same(simulate(executor=pool).results, results)


def test_a_gpu_gets_replications_together(shim):
    cupy = shim(multiprocessors=3)
    network = rs.SieveRegressor(**NETWORK.get_params() | {"optimizer": rs.Nadam(epochs=1)})
    assert (simulate(methods=network, n=20, replications=12).results["backend"] == "cuda").all()
    assert {blocks for name, _, blocks in cupy.launches if name == "train_networks"} == {6}


def test_a_gpu_has_two_batches_in_flight_even_on_one_core(shim):
    shim(multiprocessors=1)
    quick = clone(NETWORK).set_params(optimizer__epochs=1)
    both = threading.Barrier(2, timeout=60)
    call = {"methods": quick, "n": 9, "replications": 2, "batch_size": 1, "n_jobs": 1}
    study = simulate(**call, statistics=lambda *_: {"place": both.wait()})
    assert set(study.results["place"]) == {0, 1}


def test_a_users_fit_many_on_our_networks_fills_a_gpu(shim):
    class Mine:
        def fit_many(self, datasets, random_states):
            x, y = map(np.stack, zip(*datasets, strict=True))
            return [*rs.train(rs.Sieve((4,)), x, y, rs.Nadam(epochs=1), seed=random_states).loss]

    cupy = shim(multiprocessors=3)
    simulate(methods=Mine(), n=9, replications=devices.device_capacity("auto"))
    assert max(blocks for _, _, blocks in cupy.launches) == devices.device_capacity("auto")


@pytest.fixture
def spoil_batches(monkeypatch):
    """Has the training of more than one sample call a function first."""
    train = scheduler.train_together

    def spoil(trouble):
        def spoilt(requests, *arguments):
            if sum(len(request.seeds) for request in requests) > NETWORK.n_networks:
                trouble()
            return train(requests, *arguments)

        monkeypatch.setattr(scheduler, "train_together", spoilt)
        return simulate(methods={"network": NETWORK}, n=40, batch_size=6)

    return spoil


def test_an_error_that_only_a_batch_has_stops_the_study(spoil_batches):
    with pytest.raises(RuntimeError, match=r"bug in relusieve's batching: IndexError") as raised:
        spoil_batches(lambda: [][0])
    assert isinstance(raised.value.__cause__, IndexError)


def test_a_warning_that_only_a_batch_has_is_reported(spoil_batches):
    with pytest.warns(rs.StudyWarning, match="only together"):
        spoil_batches(lambda: warnings.warn("only together", stacklevel=1))


def test_a_batch_that_lacks_memory_is_fitted_one_by_one(spoil_batches, results):
    def exhaust():
        raise MemoryError

    assert_same(spoil_batches(exhaust).results, results.query("method == 'network' and n == 40"))


def test_a_bad_sample_fails_alone_in_its_batch():
    def design(rng, n):
        x, y = rng.normal(size=(2, n))
        return rs.Sample(x, np.where(x[0] > 0, np.nan, y))

    with pytest.warns(rs.StudyWarning, match="failed or diverged"):
        together, alone = (
            simulate(design=design, methods=NETWORK, n=40, batch_size=size, n_jobs=jobs).results
            for size, jobs in ((6, 1), (1, 6))
        )
    assert set(together["status"]) == {"ok", "failed"}
    assert_same(together, alone)


def test_every_nested_random_state_is_set():
    search = GridSearchCV(
        RandomForestRegressor(2), {"max_depth": [1, 3]}, cv=KFold(2, shuffle=True)
    )
    method = make_pipeline(search)
    assert_same(*(simulate(methods=method, replications=2).results for _ in range(2)))
    a, b = (rs.rerun(DESIGN, method, 40, index)[1][0] for index in (0, 1))
    assert (
        len(
            {
                a.cv.random_state,
                b.cv.random_state,
                a.estimator.random_state,
                b.estimator.random_state,
            }
        )
        == 4
    )
    assert search.estimator.random_state is search.cv.random_state is None


@pytest.mark.parametrize(
    ("noise", "variance"),
    [
        (0.5, 0.25),
        (stats.uniform(-1, 2), 1 / 3),
        (lambda rng, x: rng.normal(0, x[:, 0]), 1 / 3),
    ],
)
def test_each_form_of_noise(noise, variance):
    sample = rs.Design(lambda x: 3 * x, noise)(np.random.default_rng(0), 50_000)
    assert np.var(sample.y - 3 * sample.x[:, 0]) == pytest.approx(variance, rel=0.03)


@pytest.mark.parametrize("fixed", [False, True])
def test_covariates_may_be_fixed(fixed):
    design = rs.Design(
        lambda x: x[:, 0], covariates=lambda rng, n: rng.normal(size=n), fixed_covariates=fixed
    )
    a, b = (rs.rerun(design, DummyRegressor(), 9, index)[0] for index in (0, 1))
    assert np.array_equal(a.x, b.x) == fixed
    assert not np.array_equal(a.y, b.y)


def test_a_classifier_is_scored_by_its_probability():
    design = rs.Design(lambda x: 1 / (1 + np.exp(2 - 4 * x[:, 0])), response="bernoulli")
    assert rs.simulate(design, LogisticRegression(), 2000, 5).results["rho2"].max() < 2e-3


class ClusterMeans:
    """An inference method that is no scikit-learn estimator."""

    def fit(self, X, y, groups):
        self.means = X.groupby(groups).mean()

    def summary(self):
        return pd.DataFrame({"estimate": self.means.mean(), "std_error": self.means.sem()})


def test_any_design_and_an_inference_method():
    def clusters(rng, n):
        groups = np.arange(n) // 4
        x = pd.DataFrame(rng.normal([0, 1], 1, (n // 4, 2))[groups], columns=["null", "real"])
        return rs.Sample(x, np.zeros(n), groups=groups)

    study = rs.simulate(
        clusters, {"means": ClusterMeans()}, 200, 1000, truth={"null": 0, "real": 1}
    )
    summary = study.summary().xs("estimate", level="statistic").loc["means", 200]
    assert len(study.results) == 2000
    np.testing.assert_allclose(summary["coverage"], 0.944, atol=0.025)
    np.testing.assert_allclose(summary["rejection_rate"], [0.056, 1], atol=0.025)
    np.testing.assert_allclose(summary[["model_se", "empirical_se"]], 50**-0.5, rtol=0.1)


def test_lost_replications_are_rows_and_leave_the_others_alone():
    def design(rng, n, spoil=True):
        sample, fate = DESIGN(rng, n), rng.integers(4)
        if spoil and fate == 0:
            raise ArithmeticError("no sample")
        y = sample.y * ([1, np.nan, 1e30, 1][fate] if spoil else 1)
        return rs.Sample(sample.x, y, groups=np.full(n, fate))

    with pytest.warns(rs.StudyWarning, match="replications of 'network' failed or diverged"):
        study = rs.simulate(design, {"network": NETWORK}, 40, 30, batch_size=30)
    clean = rs.simulate(
        lambda rng, n: design(rng, n, False),
        {"network": NETWORK},
        40,
        30,
        statistics=lambda sample, fitted: {"fate": sample.groups[0]},
    ).results
    fates = clean["fate"].astype(int)
    assert (
        study.results["status"].tolist()
        == np.array(["failed", "failed", "diverged", "ok"])[fates].tolist()
    )
    assert study.results["reason"][fates == 0].eq("ArithmeticError: no sample").all()
    assert study.results["reason"][fates == 1].str.contains("y contains missing").all()
    assert study.results["q_n"][fates == 3].equals(clean["q_n"][fates == 3])
    for table in (study.summary(), study.normality()):
        assert table[["replications", "ok", "diverged"]].iloc[0].tolist() == [
            30,
            sum(fates == 3),
            sum(fates == 2),
        ]


def test_a_method_that_always_fails_is_in_every_summary():
    with pytest.warns(rs.StudyWarning, match="n_estimators"):
        study = simulate(methods={"line": LinearRegression(), "bad": RandomForestRegressor(-1)})
    for table in (study.summary(), study.normality(), study.rate()):
        assert (table.loc["bad"]["failed"] == table.loc["bad"]["replications"]).all()
    assert "n_estimators" in repr(study)


def test_ctrl_c_stops_the_threads_too():
    endless = rs.SieveRegressor(**NETWORK.get_params() | {"optimizer": rs.Nadam(epochs=10**6)})
    with pytest.raises(KeyboardInterrupt):
        simulate(
            methods=endless, n=100_000, progress=lambda share: os.kill(os.getpid(), signal.SIGINT)
        )
    for thread in threading.enumerate():
        if thread.name.startswith("relusieve"):
            thread.join(60)
            assert not thread.is_alive()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_ctrl_c_stops_a_pools_batches_and_leaves_the_pool_usable(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def endless(sample, fitted):
        (tmp_path / "started").touch()
        threading.Event().wait(120)
        (tmp_path / "ran out").touch()

    def interrupt(share):
        if (tmp_path / "started").exists():
            raise KeyboardInterrupt

    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        with pytest.raises(KeyboardInterrupt):
            simulate(methods=METHODS["line"], statistics=endless, executor=pool, progress=interrupt)
        assert pool.submit(abs, -1).result() == 1
    assert [path.name for path in tmp_path.iterdir()] == ["started"]


def test_the_unfinished_replications_are_not_listed():
    assert list(Unfinished(8, np.array([0, 1, 4, 7]))) == [2, 3, 5, 6]
    cell = Cell(Key(None, "method"), 10, Unfinished(10**15, np.array([1])), 3)
    assert cell.take(1) == [0, 2, 3]
    assert cell.waiting == 10**15 - 4


@pytest.mark.parametrize(
    ("n", "seconds", "is_batched", "largest"),
    [
        (200, 0.001, True, 64),
        (20_000, 0.1, True, 16),
        (20_000, 0.1, False, 5),
        (20_000, 1, True, 1),
        (10**6, 0.1, True, 1),
    ],
)
def test_networks_go_sixteen_at_a_time_unless_that_is_too_much(n, seconds, is_batched, largest):
    cell = Cell(Key(None, "method"), n, Unfinished(200, np.arange(0)), 1, is_batched)
    batches = []
    while cell.waiting:
        batches.append(cell.take(2))
        cell.done += len(batches[-1])
        cell.seconds = seconds * cell.done
    assert [index for batch in batches for index in batch] == list(range(200))
    sizes = [len(batch) for batch in batches]
    assert sizes[0] == 1
    assert largest <= max(sizes) < 2 * largest
    assert largest < 16 or all(size % 16 == 0 for size in sizes[1:-1])


def test_progress_counts_time_and_not_replications():
    quick, slow = (
        Cell(Key(None, "method"), n, Unfinished(10, np.arange(0)), 1) for n in (100, 1000)
    )
    quick.done, quick.seconds = 10, 1.0
    assert Forecast([quick, slow], []).share_done == pytest.approx(1 / 11)
    assert Forecast([quick, slow], [(slow, 1, 2.0)]).share_done == pytest.approx(2.8 / 21)
    slow.done, slow.seconds = 1, 3.0
    assert Forecast([quick, slow], []).share_done == pytest.approx(4 / 31)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"design": 3}, "design must be"),
        ({"design": lambda rng, n: (1, 2)}, "must return a Sample"),
        ({"design": rs.Design(lambda x: x, covariates=2)}, "the target must have one value"),
        ({"design": rs.Design(lambda x: x, lambda rng, x: 1.0)}, "the noise must have one value"),
        ({"design": rs.Design(lambda x: 2 * x, response="bernoulli")}, "must be a probability"),
        ({"design": rs.Design(np.sin, covariates=lambda rng, n: [1])}, "the covariates must"),
        ({"methods": {}}, "methods must be"),
        ({"methods": {"a": LinearRegression}}, r"methods\['a'\] must be"),
        ({"methods": {1: METHODS["line"]}}, "label in methods"),
        ({"n": []}, "n must be"),
        ({"n": 0.5}, "n must be"),
        ({"replications": 0}, "replications must be"),
        ({"seed": None}, "seed must be"),
        ({"design": lambda rng, n: rs.Sample([1], [1], test=(1, 1))}, "test must be a Sample"),
        ({"truth": 0}, "truth must be"),
        ({"truth": [1]}, "truth must be"),
        ({"statistics": lambda sample, fitted: 1}, "must give a dict"),
        ({"statistics": lambda sample, fitted: {"rho2": 1}}, "already a column"),
        ({"statistics": lambda sample, fitted: {"x": sample.x}}, "a number or text"),
    ],
)
def test_a_study_that_is_wrongly_put_together_stops(change, message):
    with pytest.raises(ValueError, match=message):
        simulate(**change)


def test_the_studys_threads_take_the_callers_card(shim):
    cupy, threads = shim(), set()
    quick = clone(NETWORK).set_params(optimizer=rs.Nadam(epochs=1), device="cuda")
    simulate(methods=quick, n=9, statistics=lambda *_: threads.add(current_thread()) or {})
    assert threads
    assert threads <= cupy.users


def test_with_an_executor_the_driver_leaves_the_card_alone(monkeypatch):
    askers = set()
    monkeypatch.setattr(devices, "find_gpu", lambda: askers.add(current_thread()) or "none")
    with ThreadPoolExecutor(1) as executor:
        simulate(executor=executor)
    assert len(askers) == 1
    assert current_thread() not in askers

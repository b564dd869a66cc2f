"""What a worker does: draws, fits and scores some replications of one method at one size."""

import copy
import platform
import time
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import sklearn
from threadpoolctl import threadpool_info

import relusieve
from relusieve import _kernels, checks
from relusieve.fitting import one_blas_thread
from relusieve.montecarlo.batched import fit_many, run_together
from relusieve.montecarlo.columns import MACHINE, Row
from relusieve.montecarlo.design import AnyDesign
from relusieve.montecarlo.draws import Draw, draw
from relusieve.montecarlo.experiment import Experiment, Key
from relusieve.montecarlo.ledger import Ledger
from relusieve.montecarlo.methods import fits_many, is_batched, is_function, seeded, sieve_methods
from relusieve.montecarlo.recording import recorded
from relusieve.montecarlo.routing import fit
from relusieve.montecarlo.sample import Sample
from relusieve.montecarlo.scoring import score
from relusieve.training import device_name


@dataclass(frozen=True)
class Outcome:
    rows: dict[int, list[Row]]  # by replication
    seconds: float


def run(job: Experiment, n: int, replications: list[int], n_jobs: int | None) -> Outcome:
    start, machine = time.perf_counter(), _machine()
    _keep_freed_memory()
    backends = sorted({device_name(each.device) for each in sieve_methods(job.method)})
    context = {"release": relusieve.__version__, "backend": " and ".join(backends) or "cpu"}
    with one_blas_thread(), recorded() as log:
        ledger = Ledger(job, n, log)
        if is_batched(job.method):
            run_together(ledger, replications, n_jobs)
        else:
            for index in replications:
                ledger.attempt(index, _run_one, ledger, index)
    for index, rows in ledger.rows.items():
        for row in rows:
            row |= context
        rows[0][MACHINE] = machine
        rows[0] |= ledger.remarks.get(index, {})
    return Outcome(ledger.rows, time.perf_counter() - start)


def fit_one(job: Experiment, drawn: Draw) -> Any:
    """The fitted method, or what a function returns."""
    if is_function(job.method):
        return job.method(drawn.sample, drawn.method_rng())
    if fits_many(job.method):
        return fit_many(job.method, [drawn])[0]
    return fit(seeded(job.method, drawn.random_state), drawn.sample)


def _run_one(ledger: Ledger, index: int) -> None:
    job = ledger.job
    drawn = draw(job.design, job.seed, ledger.n, index)
    ledger.rows[index] = score(job, drawn, fit_one(job, drawn))


def rerun(
    design: AnyDesign, method: Any, n: int, replication: int = 0, seed: int = 0
) -> tuple[Sample, Any]:
    """One replication of a study again, to look into.

    Parameters
    ----------
    design, method, seed
        As they were given to `simulate`: one of its designs, and one of its methods.
    n, replication : int
        As in a row of its results.

    Returns
    -------
    Sample, and the fitted method or what the function returned

    Examples
    --------
    The worst fit of a study:

    >>> import relusieve as rs
    >>> from sklearn.linear_model import LinearRegression
    >>> design = rs.Design(lambda x: 2 * x[:, 0])
    >>> results = rs.simulate(design, LinearRegression(), n=50, replications=20).results
    >>> worst = results.loc[results["rho2"].idxmax()]
    >>> sample, fitted = rs.rerun(design, LinearRegression(), 50, worst["replication"])
    >>> rho2 = ((fitted.predict(sample.x) - sample.f0) ** 2).mean()
    >>> print(abs(rho2 - worst["rho2"]) < 1e-12)
    True
    """
    job = Experiment(Key(None, "method"), design, method, None, seed)
    n = checks.integer("n", n)
    replication = checks.integer("replication", replication, 0)
    with one_blas_thread():
        drawn = draw(job.design, job.seed, n, replication)
        return copy.deepcopy(drawn.sample), fit_one(job, drawn)


@cache
def _keep_freed_memory() -> None:
    """glibc returns a batch's arrays to the system, and faulting them in again is half of a study's
    own cost. It keeps up to twice the largest block that was ever freed (mallopt(3))."""
    np.empty(31 * 2**20, np.uint8)


def _machine() -> int:
    """A checksum of what else decides how a fit is rounded."""
    return zlib.crc32(f"{device_name('cpu')} {_software()}".encode())


@cache
def _software() -> str:
    kernels = sorted({str(each.get("architecture")) for each in threadpool_info()} - {"None"})
    versions = [each.__version__ for each in (np, scipy, sklearn)]
    system = [platform.machine(), platform.python_version()]
    return " ".join([*system, *versions, *kernels, str(_own_code())])


def _own_code() -> int:
    """A checksum of this package, which may change between two commits of one version."""
    checksum = 0
    for file in [Path(_kernels.__file__), *sorted(Path(relusieve.__file__).parent.rglob("*.py"))]:
        checksum = zlib.crc32(file.read_bytes(), checksum)
    return checksum

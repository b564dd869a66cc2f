"""Fitting a batch of replications in shared calls, for a method that has `fit_many`."""

import copy
import inspect
from traceback import clear_frames
from typing import Any

import numpy as np
from sklearn.base import clone

from relusieve.estimators import can_stack, fit_stacked
from relusieve.fitting import Batch, Fitting, run, together
from relusieve.montecarlo import failures
from relusieve.montecarlo.columns import DIAGNOSES
from relusieve.montecarlo.draws import Draw, stacked
from relusieve.montecarlo.ledger import Ledger
from relusieve.montecarlo.methods import is_ours, predicts_in_batch, seeded, takes_states
from relusieve.montecarlo.recording import recorded
from relusieve.montecarlo.routing import extras, named_in_fit
from relusieve.montecarlo.sample import MisuseError
from relusieve.montecarlo.scoring import score, score_stack, size_of

Draws = dict[int, Draw]


def run_together(ledger: Ledger, replications: list[int], n_jobs: int | None) -> None:
    """A shared call cannot say whose sample was at fault, so if one raises, each is fitted alone.

    If none then fails, the cause is in the batching, and must not pass for a slow study.
    """
    attempts = {index: ledger.draw(index) for index in replications}
    draws = {index: drawn for index, drawn in attempts.items() if drawn is not None}
    if not draws:
        return
    ours = is_ours(ledger.job.method)
    at_once = _through_seam if ours else _by_fit_many
    try:
        if not _as_one_array(ledger, draws, n_jobs):
            at_once(ledger, draws, n_jobs)
    except MisuseError:
        raise
    except Exception as error:
        clear_frames(error.__traceback__)  # they hold the batch's arrays
        for index in draws:
            ledger.remarks.pop(index, None)
            if drawn := ledger.draw(index):  # afresh, since a statistic may have changed it
                ledger.attempt(index, at_once, ledger, {index: drawn}, n_jobs)
        reason = failures.reason(error)
        has_failure = any(ledger.rows[index][0]["status"] == "failed" for index in draws)
        # A batch may lack the memory, or meet a fault of the machine, that one fit does not.
        if len(draws) > 1 and not has_failure and not failures.is_from_outside(reason):
            where = "relusieve's batching" if ours else f"the fit_many of {ledger.job.key}"
            raise RuntimeError(
                f"a batch of replications from {min(draws)} at n = {ledger.n} fails, though each "
                f"succeeds alone. That is a bug in {where}: {reason}"
            ) from error
    else:
        ledger.keep_warnings(min(draws), ledger.log)  # the shared calls' own


def fit_many(method: Any, draws: list[Draw]) -> list[Any]:
    """By its public `fit_many`, on copies. A sample is (X, y), or a dict if `fit` takes more."""
    names, datasets = named_in_fit(method), []
    for drawn in draws:
        x, y, more = drawn.sample.x, drawn.sample.y, extras(drawn.sample, method, names)
        datasets.append(copy.deepcopy({"X": x, "y": y} | more if more else (x, y)))
    parameters = inspect.signature(method.fit_many).parameters
    options: dict[str, Any] = {"diagnose": False} if "diagnose" in parameters else {}
    states = [drawn.random_state for drawn in draws]
    if "random_states" in parameters:
        fits = clone(method, safe=False).fit_many(datasets, random_states=states, **options)
    elif takes_states(method):
        fits = clone(method, safe=False).fit_many(datasets, states, **options)
    else:
        fits = seeded(method, states[0]).fit_many(datasets, **options)
    fits = list(fits) if np.iterable(fits) else []
    if len(fits) != len(draws):
        raise MisuseError(
            f"{type(method).__name__}.fit_many must return a fit for each of its {len(draws)} "
            f"samples, not {len(fits)}"
        )
    return fits


def _as_one_array(ledger: Ledger, draws: Draws, n_jobs: int | None) -> bool:
    """Whether they could be fitted so, with no warning that needs an owner."""
    method, every = ledger.job.method, list(draws.values())
    if ledger.job.statistics or not can_stack(method):
        return False
    names = named_in_fit(method)
    has_more = any(extras(drawn.sample, method, names) for drawn in every)
    if has_more or (stack := stacked(every)) is None:
        return False
    seeds = [drawn.random_state for drawn in every]
    with recorded() as issued:
        fitting = fit_stacked(method, stack.x, stack.y, seeds, stack.test_x)
        fits = run(fitting, method.device, n_jobs)
        size = size_of(fits.sieve, ledger.n, stack.x.shape[2])
        rows = score_stack(every, stack, fits.values, size)
    if issued:
        return False
    for index, row, warned in zip(draws, rows, fits.warnings, strict=True):
        ledger.rows[index] = [row]
        if warned:
            ledger.remarks[index][DIAGNOSES] = warned
    return True


def _through_seam(ledger: Ledger, draws: Draws, n_jobs: int | None) -> None:
    """Training and scoring are one run of the scheduler."""
    method, batch = ledger.job.method, Batch(diagnose=False)
    names, predicts = named_in_fit(method), predicts_in_batch(method)

    def replicate(index: int, drawn: Draw, model: Any) -> Fitting[None]:
        sample, values = drawn.sample, None
        outputs = yield from model._fit(batch, sample.x, sample.y, **extras(sample, method, names))
        if model._warnings:  # what its own `fit` would have warned of
            ledger.remarks[index][DIAGNOSES] = model._warnings
        if predicts and sample.y.dtype.kind in "biuf":
            if outputs is None:
                outputs = yield from model._outputs(sample.x)
            if drawn.test_x is not None:
                outputs = np.concatenate([outputs, (yield from model._outputs(drawn.test_x))])
            values = np.asarray(model._values(outputs), float)
        ledger.rows[index] = score(ledger.job, drawn, model, values)

    models = method._clones([drawn.random_state for drawn in draws.values()])
    steps = (
        ledger.watched(index, replicate(index, drawn, model))
        for (index, drawn), model in zip(draws.items(), models, strict=True)
    )
    run(together(steps), method.device, n_jobs)


def _by_fit_many(ledger: Ledger, draws: Draws, n_jobs: int | None) -> None:
    """If it warns, each is fitted alone to find whose warning that is."""
    with recorded() as issued:
        fits = fit_many(ledger.job.method, list(draws.values()))
    if issued and len(draws) > 1:
        for index, drawn in draws.items():
            ledger.attempt(index, _by_fit_many, ledger, {index: drawn}, n_jobs)
        if not any(ledger.remarks[index] for index in draws):
            ledger.keep_warnings(min(draws), issued)
        return
    ledger.keep_warnings(min(draws), issued)
    for (index, drawn), fitted in zip(draws.items(), fits, strict=True):
        if rows := ledger.attempt(index, score, ledger.job, drawn, fitted):
            ledger.rows[index] = rows

"""Keeping the workers supplied with batches, and storing what they finish."""

import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

from relusieve.montecarlo.batches import Cell, Forecast, in_turn
from relusieve.montecarlo.checkpoint import Checkpoint, Finished
from relusieve.montecarlo.replication import Outcome
from relusieve.montecarlo.workers import ExecutorWorkers, Workers
from relusieve.progress import Report

_ROWS_IN_MEMORY = 2**26  # over this process's batches, which are large when they fill a GPU
_TICK_SECONDS = 0.1
_FORECAST_SECONDS = 5e-5  # between two forecasts, for each cell that they must visit


class _Submitted(NamedTuple):
    cell: Cell
    time: float
    size: int


def complete(cells: list[Cell], workers: Workers, store: Checkpoint, show: Report | None) -> None:
    """Keeps some batches pending. An executor's size is unknown, so their number grows for as
    long as batches start without waiting."""
    is_remote, max_pending = isinstance(workers, ExecutorWorkers), workers.count + 1
    pending: dict[Future[Outcome], _Submitted] = {}
    turns, shown, forecast_due = in_turn(cells), 0.0, 0.0

    def has_room() -> bool:
        if len(pending) < 2:
            return True
        rows_here = 0 if is_remote else sum(each.cell.n * each.size for each in pending.values())
        return len(pending) < max_pending and rows_here < _ROWS_IN_MEMORY

    def supply() -> None:
        while has_room() and (cell := next(turns, None)):
            batch = cell.take(max_pending)
            future = workers.submit(cell.key, cell.n, batch)
            pending[future] = _Submitted(cell, time.perf_counter(), len(batch))

    def collect() -> Finished:
        nonlocal max_pending
        finished: Finished = []
        for future in [each for each in pending if _succeeded(each)]:
            submitted = pending.pop(future)
            cell, outcome = submitted.cell, future.result()
            cell.done += len(outcome.rows)
            cell.seconds += outcome.seconds
            started_at_once = time.perf_counter() - submitted.time < 1.5 * outcome.seconds + 0.02
            if is_remote and started_at_once:
                max_pending += 1
            finished.append((cell.key, cell.n, outcome.rows))
        return finished

    try:
        supply()
        while pending:
            wait(pending, _TICK_SECONDS, FIRST_COMPLETED)
            store.add(collect())
            for future in pending:
                if future.done():
                    future.result()  # raises if it failed or was cancelled
            supply()
            now = time.perf_counter()
            if pending and now < forecast_due:
                continue
            running = list(pending.values())[: max_pending - 1]
            forecast = Forecast(cells, [(c, size, now - since) for c, since, size in running])
            forecast_due = now + _FORECAST_SECONDS * len(cells)
            workers.attend(forecast.seconds_left)
            if show:
                shown = max(shown, forecast.share_done)
                show(shown)
    finally:
        store.add(collect())


def _succeeded(future: Future[Outcome]) -> bool:
    return future.done() and not future.cancelled() and future.exception() is None

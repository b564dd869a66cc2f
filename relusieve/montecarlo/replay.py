"""Computing stored replications again, which shows changes that no definition can: in a data file,
in a library, or in a study whose checkpoint holds no definitions."""

import math
import time
from collections.abc import Callable, Iterator
from itertools import chain, islice, zip_longest
from typing import Any

from relusieve.montecarlo.checkpoint import Checkpoint
from relusieve.montecarlo.columns import CONTEXT, HIDDEN, MACHINE, Row
from relusieve.montecarlo.experiment import Key
from relusieve.montecarlo.failures import is_from_outside

Compute = Callable[[Key, int, int], list[Row]]

_SECONDS = 5.0  # for each method, where replaying is the only check of its code
# Release 0.2.0 took the test_rho2 of a design that is a function from a second sample.
_NOT_COMPARED = ("release", "backend", "test_rho2", *HIDDEN)


def changed_result(
    store: Checkpoint, key: Key, compute: Compute, thorough: bool, trainers: set[str]
) -> str | None:
    """The first change, in words. It replays one replication or, to be thorough, many at each n.

    `trainers` says which of "method" and "statistics" use this package's networks.
    """
    deadline = time.perf_counter() + _SECONDS
    for n, index, stored in _successes(store, key, None if thorough else 1):
        now = compute(key, n, index)
        if is_from_outside(now[0].get("reason", "")):  # it tells nothing
            return None
        if not _rounded_alike(stored[0], now[0], trainers):
            if change := _changed_columns(stored[0], now[0]):
                return f"replication {index} of {key} at n = {n} now comes out {change}"
            return None
        if changes := _changes(stored, now):
            # A time, say, differs between any two runs, and so is no sign of an edit.
            unsteady = _changes(now, compute(key, n, index))
            for name in (name for name in changes if name not in unsteady):
                was, is_now = changes[name]
                return (
                    f"replication {index} of {key} at n = {n} now comes out differently in "
                    f"{name}: it was {was!r}, and is now {is_now!r}"
                )
        if time.perf_counter() > deadline:
            break
    return None


def has_success(store: Checkpoint, key: Key) -> bool:
    return next(_successes(store, key, 1), None) is not None


def _successes(
    store: Checkpoint, key: Key, most: int | None
) -> Iterator[tuple[int, int, list[Row]]]:
    """Stored replications that did not fail, from each size in turn."""

    def at(n: int) -> Iterator[tuple[int, int, list[Row]]]:
        return ((n, i, rows) for i, rows in store.rows(key, n) if rows[0]["status"] != "failed")

    turns = zip_longest(*map(at, store.sizes(key)))
    return islice(filter(None, chain.from_iterable(turns)), most)


def _rounded_alike(stored: Row, now: Row, trainers: set[str]) -> bool:
    """Training amplifies rounding, so another release's or machine's numbers may differ."""
    if MACHINE in stored:
        return all(stored[name] == now[name] for name in ("release", "backend", MACHINE))
    # The row is from 0.2.0. Only networks have changed since, and perhaps not these. Rounding in
    # float32 moves q_n by as little as 1e-10, since the residuals average it out.
    same_fit = math.isclose(stored.get("q_n", math.nan), now.get("q_n", math.nan), rel_tol=1e-14)
    return not trainers or (trainers == {"method"} and same_fit)


def _changed_columns(stored: Row, now: Row) -> str | None:
    """A fit that is rounded differently may diverge, and a release may add to a summary."""
    if stored["status"] != now["status"]:
        return None
    before, after = (row.keys() - {*_NOT_COMPARED, *CONTEXT} for row in (stored, now))
    if before - after:
        return f"without {min(before - after)}"
    if after - before and "feature" not in now:
        return f"with {min(after - before)} too"
    return None


def _changes(stored: list[Row], now: list[Row]) -> dict[str, tuple[Any, Any]]:
    """By column, the first two values that differ."""
    changes: dict[str, tuple[Any, Any]] = {}
    for old, new in zip_longest(stored, now, fillvalue=Row()):
        for name in old | new:
            pair = old.get(name, "absent"), new.get(name, "absent")
            if name not in _NOT_COMPARED and not _is_close(*pair):
                changes.setdefault(name, pair)
    return changes


def _is_close(old: Any, new: Any) -> bool:
    if not (isinstance(old, float) and isinstance(new, float)):
        return bool(old == new)
    both_missing = math.isnan(old) and math.isnan(new)
    return both_missing or math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-12)

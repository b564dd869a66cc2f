"""Whether a checkpoint is of this same study. It compares behaviour, never bytecode."""

import hashlib
import math
import zlib
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from relusieve.montecarlo.checkpoint import METHOD, Checkpoint
from relusieve.montecarlo.design import AnyDesign, Design, MisuseError
from relusieve.montecarlo.draws import draw
from relusieve.montecarlo.replication import Experiment
from relusieve.montecarlo.scoring import Row

_SAMPLE = "first sample at n = "
_NO_EFFECT = ("random_state", "n_jobs", "verbose", "device")


def reconcile(
    store: Checkpoint,
    experiments: dict[str, Experiment],
    sizes: list[int],
    truth: dict[str, float],
    compute: Callable[[str, int, int], list[Row]],
) -> None:
    """Refuses a checkpoint whose results this study would not give, and records what is new."""
    examples = {method: _first_success(store, method) for method in store.methods()}
    # What never once worked has nothing to lose, so a mended study or method may take its place.
    idle = [method for method in examples if not examples[method]]
    stored = {} if len(idle) == len(examples) else store.facts()
    smallest = sorted(
        int(name.removeprefix(_SAMPLE)) for name in stored if name.startswith(_SAMPLE)
    )[:1]
    facts = _facts(experiments, smallest + sizes if store.path else [], truth)
    for name, now in facts.items():
        mended = name.startswith(METHOD) and name.removeprefix(METHOD) in idle
        if name in stored and not mended and (change := _difference(stored[name], now)):
            _refuse(store, f"its {name} differs" + change * (not name.startswith(_SAMPLE)))
    for method in experiments:
        if example := examples.get(method):
            n, index, rows = example
            if change := _changed_results(rows, compute(method, n, index)):
                _refuse(
                    store,
                    f"replication {index} of {method!r} at n = {n} now comes out "
                    f"differently{change}. The method or the statistics have changed",
                )
    if stored:
        store.forget([method for method in idle if method in experiments])
    else:
        store.forget_everything()
    store.add_facts(facts)


def _facts(
    experiments: dict[str, Experiment], sizes: list[int], truth: dict[str, float]
) -> dict[str, Any]:
    first = next(iter(experiments.values()))
    return {
        "seed": first.seed,
        "design": _describe(first.design) if isinstance(first.design, Design) else "a function",
        "truth": truth,
        "statistics": "given" if first.statistics else "not given",
        **{f"{_SAMPLE}{n}": _fingerprint(first.design, first.seed, n) for n in sizes},
        **{METHOD + name: _describe(each.method) for name, each in experiments.items()},
    }


def _refuse(store: Checkpoint, reason: str) -> None:
    raise ValueError(
        f"the checkpoint {store.path} is of another study: {reason}. Undo that, or use a new file."
    )


def _first_success(store: Checkpoint, method: str) -> tuple[int, int, list[Row]] | None:
    return next((each for each in store.rows(method) if each[2][0]["status"] != "failed"), None)


def _changed_results(stored: list[Row], now: list[Row]) -> str | None:
    """Training amplifies rounding, so another release's or back end's numbers will differ."""
    if any(stored[0][name] != now[0][name] for name in ("release", "backend")):
        return _difference(dict.fromkeys(stored[0], "present"), dict.fromkeys(now[0], "present"))
    return _difference(stored[0], now[0]) or _difference(stored, now)


def _difference(stored: Any, now: Any, path: str = "") -> str | None:
    """The first place where two JSON values differ beyond rounding, in words."""
    if isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        stored, now = dict(enumerate(stored)), dict(enumerate(now))
    if isinstance(stored, dict) and isinstance(now, dict):
        parts = (
            (stored.get(k, "absent"), now.get(k, "absent"), f"{path}.{k}") for k in stored | now
        )
        return next(filter(None, (_difference(*part) for part in parts)), None)
    if isinstance(stored, float) and isinstance(now, float):
        if math.isclose(stored, now, rel_tol=1e-9) or (math.isnan(stored) and math.isnan(now)):
            return None
    elif stored == now:
        return None
    return f"{f' in {path[1:]}' if path else ''}: it was {stored!r}, and is now {now!r}"


def _describe(value: Any) -> Any:
    """Its parameters as JSON. A function has none: what it does is compared instead."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool | int | float | str | None):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        return f"array {hashlib.sha256(value.tobytes()).hexdigest()[:16]}"
    if isinstance(value, list | tuple):
        return [_describe(each) for each in value]
    if isinstance(value, Mapping):
        return {str(k): _describe(each) for k, each in value.items() if k not in _NO_EFFECT}
    if isinstance(value, type):
        return value.__name__
    parameters = {}
    if hasattr(value, "get_params"):
        parameters = value.get_params(deep=False)
    elif is_dataclass(value):
        parameters = {field.name: getattr(value, field.name) for field in fields(value)}
    elif callable(value):
        return "a function"
    return {"type": type(value).__name__} | _describe(parameters)


def _fingerprint(design: AnyDesign, seed: int, n: int) -> Any:
    """Sums of the first sample, not a hash: another processor may round the design differently."""
    for index in range(20):
        try:
            sample = draw(design, seed, n, index).sample
        except MisuseError:
            raise
        except Exception:  # that replication's own row will say why
            continue
        return {name: _sums(np.asarray(v)) for name, v in vars(sample).items() if v is not None}
    return None


def _sums(array: np.ndarray) -> list[float]:
    values = array.ravel()
    if array.dtype.kind not in "biuf":
        values = np.array(
            [v if isinstance(v, float) else zlib.crc32(str(v).encode()) / 2**32 for v in values]
        )
    weights = 1 + np.arange(len(values)) * 0.618033988749895 % 1
    sides = (np.nansum(weights * np.maximum(sign * values.astype(float), 0)) for sign in (1, -1))
    return [*array.shape, *map(float, sides)]

"""A study's parameters and first samples, as facts of a checkpoint."""

import hashlib
import math
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from relusieve.montecarlo.design import AnyDesign
from relusieve.montecarlo.draws import first_samples

_NO_EFFECT = ("random_state", "n_jobs", "verbose", "device")


def difference(stored: Any, now: Any, path: str = "") -> str | None:
    """The first place where two JSON values differ beyond rounding, in words."""
    if isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        stored, now = dict(enumerate(stored)), dict(enumerate(now))
    if isinstance(stored, dict) and isinstance(now, dict):
        # An object gains and loses parameters with its library's releases.
        keys = [key for key in stored if key in now] if "type" in stored else stored | now
        for key in keys:
            change = difference(stored.get(key, "absent"), now.get(key, "absent"), f"{path}.{key}")
            if change:
                return change
        return None
    if isinstance(stored, float) and isinstance(now, float):
        if math.isclose(stored, now, rel_tol=1e-9) or (math.isnan(stored) and math.isnan(now)):
            return None
    elif stored == now:
        return None
    place = f" in {path[1:]}" if path else ""
    return f"{place}: it was {stored!r}, and is now {now!r}"


def parameters(value: Any) -> Any:
    """Its parameters as JSON. A function has none."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool | int | float | str | None):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        return f"array {hashlib.sha256(value.tobytes()).hexdigest()[:16]}"
    if isinstance(value, list | tuple):
        return [parameters(each) for each in value]
    if isinstance(value, Mapping):
        return {str(k): parameters(each) for k, each in value.items() if k not in _NO_EFFECT}
    if isinstance(value, type):
        return value.__name__
    own = {}
    if hasattr(value, "get_params"):
        own = value.get_params(deep=False)
    elif is_dataclass(value):
        own = {field.name: getattr(value, field.name) for field in fields(value)}
    elif callable(value):
        return "a function"
    return {"type": type(value).__name__} | parameters(own)


def sample_sums(design: AnyDesign, seed: int, n: int) -> Iterator[dict[str, list[float]]]:
    """Of each of the first samples. Not hashes: another processor may round them differently."""
    for _, sample in first_samples(design, seed, n):
        names = ("x", "y", "f0", "groups", "time", "sample_weight")
        arrays = {name: getattr(sample, name) for name in names}
        arrays |= {f"data {name}": each for name, each in (sample.data or {}).items()}
        arrays |= {f"truth {name}": each for name, each in (sample.truth or {}).items()}
        yield {name: _sums(np.asarray(each)) for name, each in arrays.items() if each is not None}


def _sums(array: np.ndarray) -> list[float]:
    values = array.ravel()
    if array.dtype.kind not in "biuf":
        values = np.array(
            [v if isinstance(v, float) else zlib.crc32(str(v).encode()) / 2**32 for v in values]
        )
    # Multiples of the golden ratio give every place another weight, so a change of order shows.
    weights = 1 + np.arange(len(values)) * 0.618033988749895 % 1
    sides = (np.nansum(weights * np.maximum(sign * values.astype(float), 0)) for sign in (1, -1))
    return [*array.shape, *map(float, sides)]

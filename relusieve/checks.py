"""Checks of single settings. Each returns a plain Python value, or names the setting at fault."""

import math
import reprlib
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any, NoReturn, TypeGuard

import numpy as np

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)

PerNetwork = float | tuple[float, ...]


def refuse(name: str, wanted: str, value: object) -> NoReturn:
    raise ValueError(f"{name} must be {wanted}, not {reprlib.repr(value)}")


def is_integer(value: object) -> TypeGuard[int]:
    """Not a bool. Asking `Integral` is slow, so a plain int does not."""
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def integer(name: str, value: object, low: int = 1, high: float = math.inf) -> int:
    if not is_integer(value) or not low <= int(value) <= high:
        limits = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        refuse(name, f"an integer {limits}", value)
    return int(value)


def real(
    name: str, value: object, low: float = -LARGEST_FLOAT32, high: float = LARGEST_FLOAT32
) -> float:
    number: Any = value.item() if isinstance(value, np.generic) else value
    if isinstance(number, bool) or not isinstance(number, int | float) or not low <= number <= high:
        refuse(name, f"a number from {low:g} to {high:g}", value)
    return float(number)


def positive(name: str, value: object, high: float = LARGEST_FLOAT32) -> float:
    """A number that stays positive in float32."""
    if isinstance(value, Real) and value <= 0:
        refuse(name, "positive", value)
    return real(name, value, 1e-37, high)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        refuse(name, "True or False", value)
    return bool(value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        refuse(name, "one of " + ", ".join(map(repr, options)), value)
    return str(value)


def is_sequence(value: object) -> bool:
    """Whether it holds values in an order: a list, tuple, range, array or series."""
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, list | tuple | range) or getattr(value, "shape", ()) != ()


def listed(value: Any) -> list[Any]:
    """Its values, or else itself as the only one."""
    return list(value) if is_sequence(value) else [value]


def has_masked(values: object) -> bool:
    """Whether it is a masked array that hides values, which `np.asarray` would expose."""
    return isinstance(values, np.ma.MaskedArray) and bool(np.ma.is_masked(values))


def per_network(name: str, value: Any, check: Callable[[str, object], float]) -> PerNetwork:
    """One value for all networks, or a tuple of one for each."""
    if not is_sequence(value):
        return check(name, value)
    if len(value) == 0:
        refuse(name, "one value, or one for each network", value)
    return tuple(check(name, each) for each in value)


def settle(settings: object, **values: object) -> None:
    """Puts checked values into a frozen dataclass, from its `__post_init__`."""
    for name, value in values.items():
        object.__setattr__(settings, name, value)


def level(value: object) -> float:
    """Below one half it would be a significance level, given by mistake."""
    return real("level, the chance that an interval covers,", value, 0.5, 0.9999)

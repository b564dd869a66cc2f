"""NumPy's functions of whole arrays, on traced values."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from relusieve.losses.tape.errors import unsupported
from relusieve.losses.tape.graph import Graph
from relusieve.losses.tape.traced import Traced, lift, operate
from relusieve.losses.tape.ufuncs import dot, fold

# These only move entries, so they can move the numbers of the nodes.
_REARRANGING = {np.reshape, np.ravel, np.squeeze, np.transpose, np.flip, np.atleast_1d, np.copy}
_JOINING = {np.stack, np.concatenate, np.hstack}
_MEASURING = {np.shape, np.ndim, np.size}


def _folding(name: str, running: bool = False) -> Callable[..., Traced]:
    return lambda a, axis=None: fold(name, a, axis, running)


def _mean(a: Traced, axis: int | None = None) -> Traced:
    return operate("divide", fold("add", a, axis), a.size if axis is None else a.shape[axis])


def _clip(
    a: Traced, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Traced:
    for operation, limit in (
        ("maximum", a_min),
        ("maximum", min),
        ("minimum", a_max),
        ("minimum", max),
    ):
        a = a if limit is None else operate(operation, a, limit)
    return a


def _dot(a: Traced, b: Any) -> Traced:
    b = lift(a.graph, b)
    return dot(a, b) if a.ndim and b.ndim else operate("multiply", a, b)


_FUNCTIONS: dict[Callable[..., Any], Callable[..., Traced]] = {
    np.where: lambda condition, x, y: operate("where", condition, x, y),
    np.clip: _clip,
    np.dot: _dot,
    np.sum: _folding("add"),
    np.prod: _folding("multiply"),
    np.cumsum: _folding("add", running=True),
    np.any: _folding("logical_or"),
    np.all: _folding("logical_and"),
    **dict.fromkeys([np.max, np.amax], _folding("maximum")),
    **dict.fromkeys([np.min, np.amin], _folding("minimum")),
    np.mean: _mean,
    np.linalg.norm: lambda x: operate("sqrt", fold("add", x * x, None)),
    np.diff: lambda a: operate("subtract", a[..., 1:], a[..., :-1]),
    np.append: lambda a, values: lift(a.graph, [*np.ravel(a), *np.ravel(lift(a.graph, values))]),
    np.zeros_like: lambda a: lift(a.graph, np.zeros(a.shape)),
    np.ones_like: lambda a: lift(a.graph, np.ones(a.shape)),
}


def call_function(
    graph: Graph, function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    name = f"{function.__module__}.{function.__name__}"
    if not args:
        raise unsupported(f"{name} with its first argument by name")
    if function in _JOINING:
        parts = [lift(graph, each).numbers for each in args[0]]
        return Traced(graph, function(parts, *args[1:], **options))
    first = lift(graph, args[0])
    if function in _REARRANGING | _MEASURING:
        result = function(first.numbers, *args[1:], **options)
        return result if function in _MEASURING else first.rearranged(result)
    if function not in _FUNCTIONS:
        raise unsupported(name)
    try:
        inspect.signature(_FUNCTIONS[function]).bind(*args, **options)
    except TypeError as error:
        raise unsupported(f"{name} with these arguments ({error})") from None
    return _FUNCTIONS[function](first, *args[1:], **options)

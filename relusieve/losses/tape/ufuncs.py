"""NumPy's and SciPy's ufuncs, and so Python's operators, in the kernels' operations."""

import math
from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from relusieve.losses.tape.errors import TracingError, unsupported
from relusieve.losses.tape.graph import Graph
from relusieve.losses.tape.traced import Traced, lift, operate

_LONGEST_PRODUCT = 64  # a greater whole power goes through exp and log


def _power(base: Traced, exponent: Traced) -> Traced:
    """A whole power is a product, which is exact in its sign and faster."""
    p = None if exponent.ndim else exponent.graph.value(int(exponent.numbers))
    if p == 0.5:
        return operate("sqrt", base)
    if p is None or not p.is_integer() or not 0 < abs(p) <= _LONGEST_PRODUCT:
        return operate("power", base, exponent)
    result = base
    for digit in f"{abs(int(p)):b}"[1:]:
        result = operate("multiply", result, result)
        if digit == "1":
            result = operate("multiply", result, base)
    return result if p > 0 else operate("divide", 1, result)


def _not(a: Traced) -> Traced:
    return operate("equal", a, 0).as_boolean()


def _truth(a: Traced) -> Traced:
    return a if a.boolean else _not(_not(a))


def _and(a: Traced, b: Traced) -> Traced:
    return operate("multiply", _truth(a), _truth(b)).as_boolean()


def _or(a: Traced, b: Traced) -> Traced:
    return operate("maximum", _truth(a), _truth(b)).as_boolean()


def _differ(a: Traced, b: Traced) -> Traced:
    return _not(operate("equal", a, b))


def dot(a: Traced, b: Traced) -> Traced:
    """Of vectors and matrices."""
    if a.ndim not in (1, 2) or b.ndim not in (1, 2) or a.shape[-1] != b.shape[0]:
        raise TracingError(
            f"the shapes {a.shape} and {b.shape} of one row's values have no dot product"
        )
    terms = operate("multiply", a[..., None] if b.ndim == 2 else a, b)
    return fold("add", terms, a.ndim - 1)


_DIRECT = (
    "subtract divide negative absolute sign minimum maximum sqrt exp expm1 log log1p logaddexp "
    "tanh expit ndtr log_ndtr gammaln"
)
_UFUNCS: dict[str, Callable[..., Traced]] = {
    **{name: partial(operate, name) for name in _DIRECT.split()},
    # As in NumPy, the sum of two booleans is a boolean, and so is their product.
    "add": lambda a, b: _or(a, b) if a.boolean and b.boolean else operate("add", a, b),
    "multiply": lambda a, b: _and(a, b) if a.boolean and b.boolean else operate("multiply", a, b),
    "positive": lambda a: a,
    "conjugate": lambda a: a,
    "fabs": partial(operate, "absolute"),
    "reciprocal": partial(operate, "divide", 1),
    "square": lambda a: operate("multiply", a, a),
    "power": _power,
    "float_power": _power,
    "matmul": dot,
    "less": lambda a, b: operate("less", a, b).as_boolean(),
    "less_equal": lambda a, b: operate("less_equal", a, b).as_boolean(),
    "greater": lambda a, b: operate("less", b, a).as_boolean(),
    "greater_equal": lambda a, b: operate("less_equal", b, a).as_boolean(),
    "equal": lambda a, b: operate("equal", a, b).as_boolean(),
    "not_equal": _differ,
    **dict.fromkeys(["logical_not", "invert"], _not),
    **dict.fromkeys(["logical_and", "bitwise_and"], _and),
    **dict.fromkeys(["logical_or", "bitwise_or"], _or),
    **dict.fromkeys(["logical_xor", "bitwise_xor"], lambda a, b: _differ(_not(a), _not(b))),
    "log2": lambda a: operate("log", a) / math.log(2),
    "log10": lambda a: operate("log", a) / math.log(10),
    "log_expit": lambda a: -operate("logaddexp", -a, 0),
    "cosh": lambda a: (operate("exp", a) + operate("exp", -a)) / 2,
    "sinh": lambda a: (operate("expm1", a) - operate("expm1", -a)) / 2,
    "erf": lambda a: 2 * operate("ndtr", math.sqrt(2) * a) - 1,
    "erfc": lambda a: 2 * operate("ndtr", -math.sqrt(2) * a),
    "logit": lambda a: operate("log", a) - operate("log1p", -a),
    "xlog1py": lambda a, b: operate("chain", a, operate("log1p", b)),
    "xlogy": lambda a, b: operate("chain", a, operate("log", b)),
}
_EMPTY = {"add": 0.0, "multiply": 1.0, "logical_or": False, "logical_and": True}


def fold(name: str, values: Traced, axis: int | None, running: bool = False) -> Traced:
    """A ufunc's `reduce`, or with `running` its `accumulate`. Booleans are counted."""
    numbers = values.numbers.ravel() if axis is None or not values.ndim else values.numbers
    terms = list(Traced(values.graph, np.moveaxis(numbers, axis or 0, 0)))
    if running:
        totals = lift(values.graph, list(accumulate(terms, _UFUNCS[name])))
        return totals.rearranged(np.moveaxis(totals.numbers, 0, axis or 0))
    start = [lift(values.graph, _EMPTY[name])] if name in _EMPTY else []
    return reduce(_UFUNCS[name], start + terms)


def call_ufunc(
    graph: Graph, ufunc: np.ufunc, method: str, args: tuple[Any, ...], options: dict[str, Any]
) -> Traced:
    name = ufunc.__name__
    if name not in _UFUNCS or method not in ("__call__", "reduce", "accumulate"):
        raise unsupported(name if method == "__call__" else f"{name}.{method}")
    operands = [lift(graph, each) for each in args]
    axis, out = options.pop("axis", 0), options.pop("out", None)
    if options:
        raise unsupported(f"the argument {next(iter(options))!r} of {name}")
    if method != "__call__":
        return fold(name, operands[0], axis, running=method == "accumulate")
    result = _UFUNCS[name](*operands)
    if out is None or (out[0] is args[0] and not np.ndim(out[0])):  # `a += b` renames a number
        return result.rearranged(result.numbers.copy())
    if not isinstance(out[0], Traced):
        raise TracingError("a plain array cannot hold a traced value. Write a = a + b for a += b")
    out[0][...] = result  # but it changes an array, and every view of that
    return out[0]

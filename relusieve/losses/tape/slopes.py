"""Reverse-mode differentiation of a graph, into more nodes of the same graph."""

import math
from collections.abc import Callable, Sequence

from relusieve.losses.tape.graph import Graph, Operand

_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)

# For each operand a, b of an operation with the result r, the slope of r in it. `op` adds a node.
# An operation that is not here is flat wherever it has a slope. A root's slope at 0 is taken as 0,
# since an infinite step is of no use.
_PARTIALS: dict[str, list[Callable[..., Operand]]] = {
    "add": [lambda op, r, a, b: 1.0, lambda op, r, a, b: 1.0],
    "subtract": [lambda op, r, a, b: 1.0, lambda op, r, a, b: -1.0],
    "multiply": [lambda op, r, a, b: b, lambda op, r, a, b: a],
    "chain": [lambda op, r, a, b: b, lambda op, r, a, b: a],
    "divide": [
        lambda op, r, a, b: op("divide", 1.0, b),
        lambda op, r, a, b: op("negative", op("divide", r, b)),
    ],
    "negative": [lambda op, r, a: -1.0],
    "absolute": [lambda op, r, a: op("sign", a)],
    "maximum": [
        lambda op, r, a, b: op("heaviside", a, b),
        lambda op, r, a, b: op("heaviside", b, a),
    ],
    "minimum": [
        lambda op, r, a, b: op("heaviside", b, a),
        lambda op, r, a, b: op("heaviside", a, b),
    ],
    "where": [
        lambda op, r, condition, a, b: 0.0,
        lambda op, r, condition, a, b: op("where", condition, 1.0, 0.0),
        lambda op, r, condition, a, b: op("equal", condition, 0.0),
    ],
    "sqrt": [lambda op, r, a: op("where", a, op("divide", 0.5, r), 0.0)],
    "power": [
        lambda op, r, a, b: op(
            "where", a, op("chain", b, op("power", a, op("subtract", b, 1.0))), op("equal", b, 1.0)
        ),
        lambda op, r, a, b: op("chain", r, op("log", a)),
    ],
    "exp": [lambda op, r, a: r],
    "expm1": [lambda op, r, a: op("exp", a)],
    "log": [lambda op, r, a: op("divide", 1.0, a)],
    "log1p": [lambda op, r, a: op("divide", 1.0, op("add", a, 1.0))],
    "logaddexp": [
        lambda op, r, a, b: op("expit", op("subtract", a, b)),
        lambda op, r, a, b: op("expit", op("subtract", b, a)),
    ],
    "tanh": [lambda op, r, a: op("subtract", 1.0, op("multiply", r, r))],
    "expit": [lambda op, r, a: op("multiply", r, op("expit", op("negative", a)))],
    "ndtr": [
        lambda op, r, a: op(
            "multiply", _NORMAL_PEAK, op("exp", op("multiply", -0.5, op("multiply", a, a)))
        )
    ],
    "log_ndtr": [lambda op, r, a: op("inverse_mills", a)],
    "gammaln": [lambda op, r, a: op("digamma", a)],
}


def differentiate(graph: Graph, result: int, inputs: Sequence[int]) -> list[int]:
    """The slope of `result` in each of `inputs`.

    Slopes are joined by "chain", a product in which 0 beats infinity and NaN. So a branch that
    `where` does not take adds nothing, whatever its own slope.
    """
    varying = set(inputs)
    for number, node in enumerate(graph.nodes[: result + 1]):
        if node.operation in _PARTIALS and not varying.isdisjoint(node.operands):
            varying.add(number)

    zero = graph.constant(0.0)
    slopes = {result: graph.constant(1.0)}
    for number in range(result, -1, -1):
        operation, operands, _ = graph.nodes[number]
        if number not in slopes or operation not in _PARTIALS:
            continue
        for operand, partial in zip(operands, _PARTIALS[operation], strict=True):
            if operand in varying:
                term = graph.apply("chain", slopes[number], partial(graph.apply, number, *operands))
                slopes[operand] = graph.apply("add", slopes.get(operand, zero), term)
    return [slopes.get(number, zero) for number in inputs]

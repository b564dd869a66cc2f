"""A stand-in for one row's number, or for an array of them, which records what NumPy does to it."""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike

from relusieve.losses.tape import errors
from relusieve.losses.tape.errors import TracingError
from relusieve.losses.tape.graph import Graph

_METHODS = "sum mean prod max min cumsum any all dot clip reshape ravel copy"


class Traced(NDArrayOperatorsMixin):
    """An array of the numbers of a graph's nodes. A comparison is 0 or 1, and is marked boolean."""

    def __init__(self, graph: Graph, numbers: ArrayLike, boolean: bool = False) -> None:
        self.graph, self.numbers, self.boolean = graph, np.asarray(numbers, np.intp), boolean
        self.shape, self.ndim, self.size = self.numbers.shape, self.numbers.ndim, self.numbers.size

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        from relusieve.losses.tape.ufuncs import call_ufunc  # which is written on this class

        return call_ufunc(self.graph, ufunc, method, args, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        from relusieve.losses.tape.functions import call_function

        return call_function(self.graph, function, args, options)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        # On a list of traced values, NumPy looks for each ufunc as a method.
        if name in _METHODS.split() or isinstance(vars(np).get(name), np.ufunc):
            return lambda *args, **options: getattr(np, name)(self, *args, **options)
        raise AttributeError(f"a traced value has no attribute {name!r}")

    @property
    def T(self) -> Self:
        return self.rearranged(self.numbers.T)

    def astype(self, dtype: Any) -> "Traced":
        kind = np.dtype(dtype).kind
        if kind == "b":
            return operate("where", self, 1, 0).as_boolean()
        if kind != "f" and not self.boolean:
            self.__index__()
        return Traced(self.graph, self.numbers.copy())

    def as_boolean(self) -> "Traced":
        return Traced(self.graph, self.numbers, boolean=True)

    def rearranged(self, numbers: ArrayLike) -> Self:
        return type(self)(self.graph, numbers, self.boolean)

    def __len__(self) -> int:
        if not self.ndim:
            raise TracingError(errors.NO_SEQUENCE)
        return len(self.numbers)

    def __iter__(self) -> Iterator[Self]:
        return iter([self.rearranged(self.numbers[k]) for k in range(len(self))])

    def __getitem__(self, which: Any) -> "Traced":
        if isinstance(which, Traced):
            return self._choose(which)
        if not self.ndim and isinstance(which, int | slice):
            raise TracingError(errors.NO_SEQUENCE)
        if (
            isinstance(which, tuple)
            and sum(isinstance(each, int | slice) for each in which) > self.ndim
        ):
            raise TracingError(
                "a value has too many indices. A loss is written for one row: f[0], not f[:, 0]"
            )
        return self.rearranged(self.numbers[which])

    def __setitem__(self, which: Any, value: Any) -> None:
        lifted = lift(self.graph, value)
        self.numbers[which] = lifted.numbers
        self.boolean = self.boolean and lifted.boolean

    def _choose(self, which: "Traced") -> "Traced":
        """Such as f[y]. An index that is not one of 0, 1, ... gives NaN."""
        if which.boolean or which.ndim:
            raise TracingError(
                "a mask selects from a traced value. Write np.where(mask, values, 0)"
            )
        chosen = lift(self.graph, np.nan)
        for k, entry in enumerate(self):
            chosen = operate("where", operate("equal", which, k), entry, chosen)
        return chosen

    def __bool__(self) -> NoReturn:
        raise TracingError(errors.NO_BOOLEAN)

    def __float__(self) -> NoReturn:
        raise TracingError(errors.NO_FLOAT)

    def __index__(self) -> NoReturn:
        raise TracingError(errors.NO_INTEGER)

    def __repr__(self) -> str:
        return f"<traced value of shape {self.shape}>"


def lift(graph: Graph, value: Any) -> Traced:
    """A number, an array, or lists of those and of traced values, as one traced value."""
    if isinstance(value, Traced):
        if value.graph is not graph:
            raise TracingError("a traced value was kept from an earlier call of the loss")
        return value
    if isinstance(value, np.ndarray) and value.dtype == object:
        return lift(graph, value.tolist())
    if isinstance(value, list | tuple) and value:
        parts = [lift(graph, each) for each in value]
        return Traced(graph, [each.numbers for each in parts], all(each.boolean for each in parts))
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TracingError(f"{value!r} is not a real number")
    numbers = [graph.constant(each) for each in array.flat]
    return Traced(graph, np.reshape(numbers, array.shape), array.dtype == bool)


def operate(operation: str, *operands: Any) -> Traced:
    """One of the kernels' operations, entry by entry. At least one operand is traced."""
    graph = next(each.graph for each in operands if isinstance(each, Traced))
    together = np.broadcast(*(lift(graph, each).numbers for each in operands))
    numbers = [graph.apply(operation, *map(int, each)) for each in together]
    return Traced(graph, np.reshape(numbers, together.shape))

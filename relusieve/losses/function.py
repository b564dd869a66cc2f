"""A loss that the user writes in NumPy."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from relusieve.losses.base import Loss
from relusieve.losses.tape import Recording, Signature, Tape, Traced, TracingError, explain

LossFunction = Callable[..., Any]


@dataclass(frozen=True)
class TracedLoss(Loss):
    """What a function computed when it was traced. Two are equal if they compute the same."""

    traced: Tape = field(repr=False)
    name: str = field(compare=False)

    @classmethod
    def of(cls, function: LossFunction, signature: Signature) -> Self:
        """Calls the function once, and raises TracingError if it cannot serve as a loss."""
        name = getattr(function, "__name__", type(function).__name__)
        recording = Recording(signature)
        named = recording.data | recording.coefficients
        _check_arguments(function, name, recording)
        try:
            result = function(recording.f, recording.y, **named)
        except Exception as error:
            raise TracingError(f"the loss {name} cannot be traced: {explain(error)}") from error
        _check_result(result, name)
        used = recording.inputs_of(result)
        if unused := [each for each in named if each not in used]:
            raise TracingError(
                f"the result of the loss {name} does not depend on "
                f"{_source(unused[0], recording)}, which would go unused. Use it, or leave it out"
            )
        if used <= recording.data.keys():
            raise TracingError(
                f"the result of the loss {name} does not depend on f, its first argument"
            )
        return cls(recording.tape(result), name)

    def tape(self, signature: Signature) -> Tape:
        if signature != self.traced.signature:
            raise ValueError(f"the loss was traced for {self.traced.signature}, not {signature}")
        return self.traced


def _source(name: str, recording: Recording) -> str:
    return f"{'data' if name in recording.data else 'coefficients'}[{name!r}]"


def _check_arguments(function: LossFunction, name: str, recording: Recording) -> None:
    if twice := sorted(recording.data.keys() & recording.coefficients.keys()):
        raise TracingError(f"{twice[0]!r} names both data and a coefficient. Rename one of them")
    try:
        declared = inspect.signature(function)
    except ValueError:  # a function in C may declare none, and the call will tell
        return
    try:
        taken = declared.bind_partial(None, None).arguments
    except TypeError:
        raise TracingError(
            f"the loss {name} must take the outputs and y first, as in `def loss(f, y)`"
        ) from None
    named = recording.data | recording.coefficients
    missing = [
        each.name
        for each in declared.parameters.values()
        if each.default is each.empty
        and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        and each.name not in taken | named
    ]
    faults = [
        f"takes {each!r}, which nothing supplies: give it in `data` or `coefficients`, or give it "
        "a default"
        for each in missing
    ]
    for each in named:
        try:
            declared.bind_partial(None, None, **{each: None})
        except TypeError:
            faults.append(
                f"has no argument for {_source(each, recording)}, which would go unused: add one "
                "of that name after f and y, or leave it out"
            )
    if faults:
        raise TracingError(f"the loss {name} " + "; and it ".join(faults))


def _check_result(result: Any, name: str) -> None:
    if isinstance(result, list | tuple | np.ndarray | Traced):
        size = len(result) if isinstance(result, list | tuple) else result.size
        if size != 1:
            raise TracingError(
                f"the loss {name} must return one number for a row, not {size:,}. Add them up with "
                "np.sum. A value that differs between rows must come through `data`"
            )
    elif not isinstance(result, int | float | np.number):
        raise TracingError(f"the loss {name} must return one number for a row, not {result!r}")

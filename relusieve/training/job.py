"""A checked piece of work, in the form that either device takes."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from relusieve import _kernels, checks
from relusieve.losses import Shapes
from relusieve.sieve import Sieve
from relusieve.training import memory
from relusieve.training.arrays import Floats

MOST_PARAMETERS = 2**28
MOST_UNITS = 2**22  # in a layer, or inputs; a slice of rows through it must be indexed by an int
_NO_COEFFICIENTS = Shapes()
_ACTIVATIONS = _kernels.Activation.__members__


@dataclass(slots=True)
class Job:
    """The fields of csrc/core/job.h, by name. Each array's leading axis has length 1 or R."""

    shape: _kernels.Shape
    settings: dict[str, Any]
    reads: dict[str, NDArray[Any]]
    writes: dict[str, NDArray[Any]]
    coefficients: Shapes = _NO_COEFFICIENTS  # of writes["coefficients"]
    kept: dict[Any, Any] = field(default_factory=dict)  # a device's copies of x, for later jobs
    trains: bool = field(init=False)
    networks: int = field(init=False)
    n_parameters: int = field(init=False)

    def __post_init__(self) -> None:
        self.trains = "progress" in self.writes
        parameters = (self.writes if self.trains else self.reads)["parameters"]
        self.networks, self.n_parameters = parameters.shape

    @classmethod
    def evaluation(
        cls,
        shape: _kernels.Shape,
        settings: dict[str, Any],
        reads: dict[str, NDArray[Any]],
        gradient: bool,
    ) -> Self:
        """Its result, "out", is (R, rows, outputs), with an axis for the inputs if a gradient."""
        rows = int(reads["count"].max()) if "count" in reads else settings["n"]
        size: tuple[int, ...] = (len(reads["parameters"]), rows, shape.outputs)
        size += (shape.inputs,) if gradient else ()
        memory.require("the predictions", 4 * math.prod(size))
        settings = {"most_rows": rows, "gradient": gradient, **settings}
        return cls(shape, settings, reads, {"out": np.empty(size, np.float32)})

    @property
    def fields(self) -> dict[str, Any]:
        return {**self.settings, **self.reads, **self.writes}

    def cost(self, rows: int) -> int:
        """Roughly, the multiply-adds in passing so many rows forward together."""
        tape: int = 10 * self.settings.get("tape_length", 0)
        return (self.n_parameters + tape + 1000) * (rows + 8)


class Device(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def capacity(self) -> int: ...
    def run(self, jobs: Sequence[Job], tick: Callable[[], object]) -> None:
        """Does the jobs side by side, and calls `tick` from this thread as they go."""


@lru_cache(maxsize=256)
def plan_shape(sieve: Sieve, d: int, batch_size: int = 0, **training: Any) -> _kernels.Shape:
    """What the devices plan for. A batch size of 0 is for evaluation."""
    if (parameters := sieve.n_parameters(d)) > MOST_PARAMETERS:
        raise memory.TooLargeError(
            f"widths give a network of {parameters:,} parameters, which would need "
            f"{memory.gibibytes(16 * parameters)} of memory; the limit is {MOST_PARAMETERS:,}"
        )
    checks.integer("the number of inputs", d, high=MOST_UNITS)
    checks.integer("each of widths", max(sieve.widths), high=MOST_UNITS)
    return _kernels.Shape(d, tuple(sieve.widths), batch_size, sieve.outputs or 1, **training)


def model_settings(sieve: Sieve, x: Floats) -> dict[str, Any]:
    activation = _ACTIVATIONS[sieve.activation]
    return {"n": x.shape[1], "activation": activation, "cap": sieve.cap or math.inf}


def evaluation_job(sieve: Sieve, reads: dict[str, NDArray[Any]], gradient: bool) -> Job:
    settings = model_settings(sieve, reads["x"])
    settings["low"], settings["high"] = sieve.clip or (-math.inf, math.inf)
    return Job.evaluation(plan_shape(sieve, reads["x"].shape[2]), settings, reads, gradient)


def evaluated_by(job: Job, sieve: Sieve) -> Floats:
    out, firsts = job.writes["out"], job.reads["parameters"][:, 0]
    if math.isnan(firsts.item(firsts.argmax())):  # some diverged
        out[np.isnan(firsts)] = np.nan
    return out if sieve.outputs else out[:, :, 0]


class Pace:
    """Sizes kernel calls by the clock, so that Ctrl-C is heard soon on any machine.

    Results do not depend on where the calls are cut.
    """

    def __init__(self, slices: int, seconds: float = 0.05, most: int = 2**30) -> None:
        self._slices, self._seconds, self._most = max(slices, 1), seconds, most

    @contextmanager
    def call(self) -> Iterator[int]:
        """Times the call inside it, and gives it its number of slices."""
        start = time.perf_counter()
        yield self._slices
        speed_up = min(self._seconds / (time.perf_counter() - start + 1e-6), 4)
        self._slices = min(max(int(self._slices * speed_up), 1), self._most)

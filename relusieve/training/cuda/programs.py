"""The source that NVRTC compiles for a job: the macros that csrc/cuda/kernels.cu expects."""

import hashlib
import math
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from relusieve import _kernels
from relusieve.training import threads
from relusieve.training.job import Job

SOURCES = Path(_kernels.__file__).with_name("csrc")

# CuPy adds -ftz=true and --device-as-default-execution-space. NVRTC 12 refuses a repeat.
_ARITHMETIC = ("--prec-sqrt=false", "--prec-div=false")  # each within 2 ulps
OPTIONS = ("--std=c++17", *_ARITHMETIC, f"-I{SOURCES}", f"-I{SOURCES / 'cuda'}")
# A longer tape is cut into functions, because the time to compile one grows as its length squared.
_LONGEST_WHOLE_TAPE, _STRETCH = 500, 200


class Program(NamedTuple):
    kernel: str
    source: str


def program(plan: _kernels.CudaPlan, job: Job) -> Program:
    macros: dict[str, object] = {"PROGRAM_WORDS": _listed(plan.program)}
    macros |= _training_macros(plan, job) if job.trains else {"EVALUATES": 1}
    lines = [f"#define {name} {value}" for name, value in macros.items()]
    source = "\n".join([f"// {_digest()}", *lines, '#include "kernels.cu"\n'])
    return Program("train_networks" if job.trains else "evaluate_networks", source)


def _training_macros(plan: _kernels.CudaPlan, job: Job) -> dict[str, object]:
    """Numbers that users vary are left in the job, so that a new one needs no new program."""
    settings = job.settings
    norms = {0: "0", 1: "1", math.inf: "infinity()"}
    return {
        "TRAINS": 1,
        "LAYOUT": _listed(plan.blueprint.layout),
        "LAYERS": _listed(plan.blueprint.layers),
        "ACTIVATION": int(settings["activation"]),
        "CAP": "infinity()" if settings["cap"] == math.inf else "model.cap",
        "BOUND_P": norms.get(settings["bound_p"], "bound.p"),
        "COVERS_BIAS": int(settings["bound_covers_bias"]),
        "TAPE": _tape(job.reads["tape"][0].tolist()),
    }


def _tape(instructions: list[list[int]]) -> str:
    statements = [_statement(*each) for each in enumerate(instructions)]
    if len(statements) <= _LONGEST_WHOLE_TAPE:
        return " ".join(statements)
    stretches = threads.spans(len(statements), _STRETCH)
    return " ".join(f"APART({' '.join(statements[first:last])})" for first, last in stretches)


def _statement(position: int, instruction: list[int]) -> str:
    operation, *registers, index = instruction
    name = _kernels.OPERATIONS[operation]
    if name == "shortcut":
        return ""
    known = f"tape[{position}].index" if name == "constant" else index
    return f"execute_known<Operation::{name}>({_listed(registers)}, {known}, registers, row);"


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, numbers))


@cache
def _digest() -> str:
    """CuPy's cache on disk is keyed on the source, and does not look inside the headers."""
    headers = b"".join(path.read_bytes() for path in sorted(SOURCES.glob("*/*")))
    return hashlib.sha256(headers).hexdigest()

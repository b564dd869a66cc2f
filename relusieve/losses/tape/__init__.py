"""From NumPy code to the kernels' instructions.

A loss is called on `Traced` values, which record a `Graph`. `slopes.py` differentiates that, and
`assembly.py` turns it into a `Tape`, which csrc/core/tape.h interprets.
"""

from relusieve.losses.tape.errors import TracingError, explain
from relusieve.losses.tape.recording import Recording
from relusieve.losses.tape.signature import Shapes, Signature
from relusieve.losses.tape.tape import Evaluated, Tape
from relusieve.losses.tape.traced import Traced, operate

__all__ = [
    "Evaluated",
    "Recording",
    "Shapes",
    "Signature",
    "Tape",
    "Traced",
    "TracingError",
    "explain",
    "operate",
]

"""Refusing a job that cannot fit, before any of it is allocated."""

import psutil

_ALWAYS_FITS = 64 * 2**20  # not worth asking the system about


class TooLargeError(MemoryError, ValueError):
    """The job needs more memory than there is."""


def is_shortage(error: Exception) -> bool:
    """CuPy raises MemoryError for an array. CUDA's own errors, as for a context, only say so."""
    return isinstance(error, MemoryError) or "out of memory" in str(error)


def gibibytes(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB"


def require(what: str, size: int, available: int | None = None) -> None:
    """Refuses `size` bytes if they exceed those available, by default in the host's memory."""
    if available is None:
        if size <= _ALWAYS_FITS:
            return
        available = psutil.virtual_memory().available
    if size > available:
        raise TooLargeError(
            f"{what} would need {gibibytes(size)} of memory, "
            f"and {gibibytes(available)} is available"
        )

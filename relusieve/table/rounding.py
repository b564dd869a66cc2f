"""One format for a whole column of figures, so that their points line up."""

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

_SMALL, _LARGE = 1e-7, 1e7  # beyond these, decimals would be a run of zeros


def column_format(values: Values, errors: Values | None = None, digits: int | None = None) -> str:
    """With errors, it shows the second digit of the median one and the first of the smallest.

    Without, it shows four digits of the median value and two of the smallest, if they have so many.
    """
    if digits is not None:
        return f"z.{digits}f"
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    errors = np.empty(0) if errors is None else errors[np.isfinite(errors) & (errors > 0)]
    if len(usual := errors[(errors > _SMALL) & (errors < _LARGE)]):
        return f"z.{max(_place(np.median(usual)) + 1, _place(usual.min()), 0)}f"
    if not len(usual := sizes[(sizes >= 1e-4) & (sizes < _LARGE)]):
        return "z.3e" if len(sizes) else "z.0f"
    most = max(_place(np.quantile(usual, 0.5, method="lower")) + 3, _place(usual.min()) + 1, 0)
    enough = (d for d in range(most) if np.array_equal(usual.round(d), usual.round(most)))
    return f"z.{next(enough, most)}f"


def as_text(value: float, form: str) -> str:
    if np.isnan(value):
        return ""
    return format(value, form if abs(value) < 100 * _LARGE else ".3e")


def with_error(value: float, error: float, form: str) -> str:
    """As "0.953 (0.012)"."""
    if np.isnan(value) or np.isnan(error):
        return as_text(value, form)
    return f"{as_text(value, form)} ({as_text(error, form.replace('3e', '1e'))})"


def _place(size: float) -> int:
    """The decimal place of its first digit."""
    return -int(np.floor(np.log10(size)))

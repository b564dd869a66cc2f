"""Refusing a user's loss that is not finite at the starting weights, before any training.

The kernels themselves are asked, so that the answer holds for float32 and projected weights.
"""

from bisect import bisect_left
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relusieve.training import threads
from relusieve.training.job import Device, Job

_PARTS = ("training", "validation")
_ROW_FIELDS = ("count", "weight_scale", "rows")


def check_start(job: Job, device: Device) -> None:
    """Raises ValueError with the first row at fault. It costs about a third of an epoch."""
    for part in _PARTS:
        rows = {name: job.reads.get(f"{part}_{name}") for name in _ROW_FIELDS}
        rows = {name: array for name, array in rows.items() if array is not None}
        if job.reads[f"{part}_count"].any():
            failed = np.flatnonzero(~np.isfinite(_mean_losses(job, rows, device)))
            if failed.size:
                raise ValueError(_fault(job, rows, device, int(failed[0])))


def _mean_losses(job: Job, rows: dict[str, Any], device: Device) -> NDArray[np.float32]:
    """A step of size 0 on the first of these rows, and then a validation pass over them all."""
    reads = {name: array for name, array in job.reads.items() if not name.startswith(_PARTS)}
    reads |= {f"{part}_{name}": array for part in _PARTS for name, array in rows.items()}
    reads |= {"training_count": np.ones(1, np.int32), "learning_rate": np.zeros(1, np.float32)}
    writes = {name: array.copy() for name, array in job.writes.items() if "loss" not in name}
    writes |= {f"{part}_loss": np.full((job.networks, 1), np.nan, np.float32) for part in _PARTS}
    settings = job.settings | {"epochs": 1, "patience": 0, "shuffle": False}
    trial = replace(job, settings=settings, reads=reads, writes=writes)
    device.run([trial], threads.check_interruption)
    return writes["validation_loss"][:, 0]


def _fault(job: Job, rows: dict[str, Any], device: Device, network: int) -> str:
    def own(arrays: dict[str, Any]) -> dict[str, Any]:
        return {name: array[[network % len(array)]] for name, array in arrays.items()}

    alone, rows = replace(job, reads=own(job.reads), writes=own(job.writes)), own(rows)

    def fails_by(last: int) -> bool:
        first_rows = rows | {"count": np.array([last + 1], np.int32)}
        return not np.isfinite(_mean_losses(alone, first_rows, device)[0])

    position = bisect_left(range(rows["count"][0] - 1), True, key=fails_by)
    row = int(rows["rows"][0, position]) if "rows" in rows else position
    whose = f" of network {network}" if job.networks > 1 else ""
    return (
        f"the loss is not finite at the start, on row {row}{whose}, where y is "
        f"{alone.reads['y'][0, row]:g}. Check that row's y and data, and the coefficients' "
        "starting values. Outputs start with either sign, so write np.exp(f) for what must be "
        "positive, and scale the data so that nothing passes float32's 3e38"
    )

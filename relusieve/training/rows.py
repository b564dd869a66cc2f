"""Each network's own rows of the data, for folds and resamples."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from relusieve import checks
from relusieve._kernels import MOST_ROWS
from relusieve.training import arrays, memory


@dataclass(frozen=True)
class Rows:
    name: str
    counts: NDArray[np.int32]  # (1 or R,)
    indices: NDArray[np.int32] | None = None  # (1 or R, most), padded with 0; None for 0, 1, 2, ...

    @classmethod
    def first(cls, name: str, count: int) -> Self:
        return cls(name, np.array([count], np.int32))

    @classmethod
    def parse(cls, name: str, rows: Any, n: int, census: arrays.Census) -> Self:
        """From indices or a mask, shared or one for each network. Their lengths may differ."""
        if isinstance(rows, list | tuple) and rows and checks.is_sequence(rows[0]):
            census.count(name, len(rows))
        else:
            rows = arrays.numbers(name, rows)
            rows = census.admit(name, rows if rows.ndim > 1 else rows[None])
        chosen = [_indices(name, each, n) for each in rows]
        counts = np.array([len(each) for each in chosen], np.int32)
        memory.require(name, 4 * len(chosen) * int(counts.max()))
        indices = np.zeros((len(chosen), counts.max()), np.int32)
        for padded, each in zip(indices, chosen, strict=True):
            padded[: len(each)] = each
        return cls(name, counts, indices)

    def others(self, name: str, n: int) -> Self:
        """For each network, the rows that are not among these."""
        assert self.indices is not None
        memory.require(name, 5 * len(self.counts) * n)
        masks = np.ones((len(self.counts), n), bool)
        for mask, indices, count in zip(masks, self.indices, self.counts, strict=True):
            mask[indices[:count]] = False
        if not masks.any(axis=1).all():
            raise ValueError(f"{self.name} has every row, and leaves none to train on")
        return self.parse(name, masks, n, arrays.Census())

    def weight_scales(self, weights: arrays.Floats | None) -> arrays.Floats:
        """What brings each network's sample weights to a mean of 1 over these rows."""
        if weights is None or not self.counts.any():
            return np.ones(1, np.float32)
        means = np.empty(max(len(weights), len(self.counts)))
        for r in range(len(means)):
            own, which = weights[r % len(weights)], r % len(self.counts)
            if self.indices is not None:
                own = own[self.indices[which, : self.counts[which]]]
            means[r] = own.mean(dtype=np.float64)
        if means.min() < 1e-30:
            raise ValueError(
                f"sample_weight is 0 on all the {self.name} of network {means.argmin()}"
            )
        return (1 / means).astype(np.float32)

    def fields(self, prefix: str, weights: arrays.Floats | None) -> dict[str, NDArray[Any]]:
        """These rows, as the kernels take them."""
        fields = {
            "count": self.counts,
            "weight_scale": self.weight_scales(weights),
            "rows": self.indices,
        }
        return {f"{prefix}_{key}": value for key, value in fields.items() if value is not None}


def _indices(name: str, rows: Any, n: int) -> NDArray[Any]:
    chosen = arrays.numbers(name, rows)
    if chosen.ndim != 1:
        raise ValueError(f"{name} must be a list of indices, or one for each network")
    checks.integer(f"the length of {name}", len(chosen), high=MOST_ROWS)
    if chosen.dtype == bool:
        if len(chosen) != n:
            raise ValueError(f"{name} is a mask of {len(chosen):,} rows, but x has {n:,}")
        chosen = arrays.numbers(name, np.flatnonzero(chosen))
    if chosen.dtype.kind == "f":
        raise ValueError(f"{name} must hold integers, not values of type {chosen.dtype}")
    for index in (chosen[chosen.argmin()], chosen[chosen.argmax()]):
        if not 0 <= index < n:
            raise ValueError(f"{name} contains {index}, but the rows of x are 0 to {n - 1}")
    return chosen

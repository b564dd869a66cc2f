"""Rows that depend on each other within clusters."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from relusieve.data.columns import Matrix

Clusters = NDArray[np.intp] | None  # each row's, numbered from 0

FEWEST_CLUSTERS = 20
LARGEST_SHARE = 0.4  # of the rows, in one cluster


def by_cluster(influence: Matrix, clusters: Clusters) -> Matrix:
    """The sums over each cluster's rows, which are the independent terms of an estimate's error."""
    if clusters is None:
        return influence
    n = len(clusters)
    return np.asarray(sparse.csr_array((np.ones(n), (clusters, np.arange(n)))) @ influence)


def shortage_of(sizes: NDArray[np.intp], argument: str, unit: str) -> str | None:
    """Why clusters or periods of these sizes give no standard error, if they do not."""
    if len(sizes) < FEWEST_CLUSTERS:
        return (
            f"{argument} has {len(sizes)} {unit}(s), too few for a standard error: "
            f"it takes at least {FEWEST_CLUSTERS}"
        )
    if (share := sizes.max() / sizes.sum()) > LARGEST_SHARE:
        return (
            f"one {unit} in {argument} has {share:.0%} of the rows, which leaves too few others "
            f"for a standard error: the most is {LARGEST_SHARE:.0%}"
        )
    return None

"""A loss that is rewritten in its indices is the same loss."""

import numpy as np
import pytest
from scipy.special import gammaln, log_ndtr

from relusieve.fitting.indices import Indices
from relusieve.losses import Shapes, Signature, TracedLoss

SIGNATURE = Signature(2, Shapes([("z", (2,))]), Shapes([("b", (2,))]))


def counts(f, y, z, b):
    index = f[0] + f[1] * z[0] + b[0] * z[1]
    return np.exp(index) - y * index + gammaln(y + 1) + b[1] ** 2


def censored(f, y, z, b):
    mean, sd = f[0] - np.dot(b, z) / 3, np.exp(f[1])
    return np.where(y > 0, ((np.log(y) - mean) / sd) ** 2 + f[1], -log_ndtr(-mean / sd))


def arms(f, y, z, b):
    return abs(y - np.where(z[0] > 0, f[1], f[0] + b[0]) / (2 + y)) + (f[0] * b[1] - z[1]) ** 2


def spilling(f, y, z, b):
    terms = [np.tanh(k * f[0] - b[0] * z[0]) for k in np.linspace(1, 2, 40)]
    return sum(terms) * sum(each * each for each in terms) + np.cos(0) * (f[1] - b[1] - y) ** 2


@pytest.mark.parametrize(
    ("function", "blocks"),
    [
        (counts, [[0, 1, 2], [3]]),
        (censored, [[0, 2, 3], [1]]),
        (arms, [[0, 1, 2], [3]]),
        (spilling, [[0, 2], [1, 3]]),
    ],
)
def test_it_has_the_functions_values_at_any_point_in_any_frame(function, blocks):
    indices = Indices(TracedLoss.of(function, SIGNATURE), SIGNATURE)
    assert indices.blocks == blocks
    rng = np.random.default_rng(0)
    y, z = rng.poisson(1, 50).astype(float), rng.normal(size=(50, 2))
    centres, scores = rng.normal(0, 0.3, (2, 50, 4))
    directions = np.zeros((4, 4))
    for block in blocks:
        directions[np.ix_(block, block)] = rng.normal(size=(len(block), len(block)))
    columns = indices.columns(indices.values(centres, y, {"z": z}), directions, np.full(50, 3.0))
    named = {"columns": columns}, {"coefficients": scores[:, 2:]}
    rewritten = indices.loss.traced.loss(scores[:, :2], 0.5, *named)
    points = centres + scores @ directions.T
    with np.errstate(divide="ignore"):
        own = [function(p[:2], *row, p[2:]) for p, *row in zip(points, y, z, strict=True)]
    np.testing.assert_allclose(rewritten, (np.array(own) - 3) / 0.5, rtol=1e-5, atol=1e-4)

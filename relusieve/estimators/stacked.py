"""The paper's estimator on many samples at once, for a study that needs only its predictions.

It chooses and scales nothing, so its samples can stay in one array. Fitting an object to each would
take as long as training a small network. The values and warnings are those of `fit`, bit for bit.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from relusieve.data import INDEPENDENT, Matrix
from relusieve.estimators.base import check_outputs
from relusieve.estimators.diagnosis import as_warnings, failures_of_stack
from relusieve.estimators.regressor import SieveRegressor
from relusieve.fitting import Fitting, hold_out, optimizer_for
from relusieve.sieve import Sieve
from relusieve.training import Prediction, Request


class StackedFits(NamedTuple):
    sieve: Sieve
    values: list[Matrix]  # (R, rows): on the samples, and then on any new points
    warnings: list[list[str]]


def can_stack(method: Any) -> bool:
    """Whether it is one given network under the squared loss, on the data as they are."""
    return (
        type(method) is SieveRegressor
        and method.sieve is not None
        and method.optimizer is not None
        and method.standardize is False
        and (type(method.n_networks), method.n_networks) == (int, 1)
        and (type(method.loss), method.loss) == (str, "squared")
    )


def fit_stacked(
    method: SieveRegressor, x: Matrix, y: Matrix, seeds: list[int], new_x: Matrix | None
) -> Fitting[StackedFits]:
    """x is (R, n, d), y is (R, n) and `new_x` is (R, m, d). All are finite, and n is at least 2."""
    n = x.shape[1]
    (given, sieve), optimizer = method._sieves(n), optimizer_for(method.optimizer, n)
    assert sieve is not None
    assert given is not None
    assert optimizer is not None
    check_outputs(given, 1)
    with np.errstate(over="ignore"):  # `train` names what is beyond float32
        inputs = x.astype(np.float32)
    request = Request(sieve, optimizer, "squared", method.init, inputs, y, None, seeds)
    if optimizer.patience:
        splits = [hold_out(x[r], y[r], INDEPENDENT, [seed]) for r, seed in enumerate(seeds)]
        training, validation = ([rows for (rows,) in each] for each in zip(*splits, strict=True))
        request = replace(request, rows=training, validation_rows=validation)
    (networks,) = yield [request]
    points: list[Any] = [inputs] if new_x is None else [inputs, new_x]
    values = [each.astype(float) for each in (yield [Prediction(networks, p) for p in points])]
    failures = failures_of_stack(x, y, values[0], networks.diverged)
    if given.clip is not None:
        values = [each.clip(*given.clip) for each in values]
    return StackedFits(given, values, [as_warnings(each) for each in failures])

import numpy as np
import pytest

import relusieve as rs
from relusieve.training import Prediction, predict_together, predicting
from tests.support import cases


@pytest.mark.parametrize("cells", [100, 2**22])
def test_each_prediction_is_what_it_would_be_alone(cells, monkeypatch):
    monkeypatch.setattr(predicting, "_CELLS_AT_ONCE", cells)
    rng, asked = np.random.default_rng(0), []
    sieves = [
        rs.Sieve((5,)),
        rs.Sieve((5,), "elu"),
        rs.Sieve((5,), clip=(0, 0.1)),
        rs.Sieve((3, 3)),
    ]
    for k in range(100):
        x, y = cases.sample(20, 2, k)
        count = rng.integers(1, 3)
        networks = rs.train(sieves[k % 4], x, y, rs.Nadam(epochs=1), seed=range(k, k + count))
        if k == 7:
            networks.parameters[0] = np.nan
        rows = [None, rng.integers(20, size=20), rng.integers(20, size=3)][k % 3]
        own = rng.normal(size=(count, 4, 2)) if rows is None and k % 5 == 0 else x
        asked.append(Prediction(networks, own, rows, gradient=bool(rng.integers(2))))
    for each, values in zip(asked, predict_together(asked, "auto", 1), strict=True):
        alone = each.networks.gradient if each.gradient else each.networks.predict
        expected = alone(each.x if each.rows is None else each.x[each.rows])
        np.testing.assert_array_equal(values, expected, strict=True)

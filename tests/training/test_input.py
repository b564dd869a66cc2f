"""Data as people hold them just work. Anything else is refused, by name, before any work."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import relusieve as rs
from relusieve.training.request import training_job
from tests.support import cases

X = np.arange(24, dtype=np.float32).reshape(12, 2) % 5
Y = np.arange(12, dtype=np.float32) % 2
GOOD = {"sieve": rs.Sieve((3,)), "x": X, "y": Y, "optimizer": rs.Nadam(batch_size=5, epochs=2)}


def train(**changes):
    return rs.train(**GOOD | changes)


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def misaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def spoiled(array, value):
    array = array.astype(float)
    array.flat[3] = value
    return array


FORMS = {
    "list": lambda a: a.tolist(),
    "integers": lambda a: a.astype(int),
    "bytes": lambda a: a.astype(np.uint8),
    "float64": lambda a: a.astype(float),
    "float16": lambda a: a.astype(np.float16),
    "big-endian": lambda a: a.astype(">f4"),
    "objects": lambda a: a.astype(object),
    "strided": lambda a: np.repeat(a, 2, axis=0)[::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "Fortran": np.asfortranarray,
    "read-only": read_only,
    "misaligned": misaligned,
    "unmasked": np.ma.asarray,
    "frame": pd.DataFrame,
    "nullable frame": lambda a: pd.DataFrame(a).astype("Int64"),
    "leading axis": lambda a: a[None],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_data_gives_the_same_networks(form):
    x, y, weights = (FORMS[form](array) for array in (X, Y, Y + 1))
    clean, nets = train(sample_weight=Y + 1), train(x=x, y=y, sample_weight=weights)
    cases.assert_identical(nets, clean)
    np.testing.assert_array_equal(nets.predict(x), clean.predict(X))


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"x": X[:, 0]}, {"x": X[:, :1]}),
        ({"y": Y[:, None]}, {}),
        ({"y": np.stack([Y, Y])[..., None]}, {"y": np.stack([Y, Y])}),
        ({"y": Y > 0, "loss": "logistic"}, {"loss": "logistic"}),
        ({"rows": Y > 0}, {"rows": range(1, 12, 2)}),
        ({"rows": pd.Series([3, 1], index=[7, 9])}, {"rows": [3, 1]}),
        ({"rows": np.stack([Y > 0, Y < 9])}, {"rows": [range(1, 12, 2), range(12)]}),
        ({"seed": np.uint8(3)}, {"seed": 3}),
        ({"seed": pd.Series([3, 1], index=[1, 0])}, {"seed": (3, 1)}),
        ({"sample_weight": (Y + 1.0).astype(float) * 2.0**-900}, {"sample_weight": Y + 1}),
        ({"sample_weight": (Y + 1.0).astype(float) * 2.0**900}, {"sample_weight": Y + 1}),
        ({"sample_weight": np.full(12, 4)}, {}),
        ({"loss": rs.Lp(1)}, {"loss": "absolute"}),
        ({"n_jobs": None, "progress": True}, {}),
    ],
    ids=lambda value: ", ".join(value),
)
def test_other_ways_of_saying_the_same(given, meant):
    cases.assert_identical(train(**given), train(**meant))


def test_a_row_of_weight_zero_has_no_effect():
    weights = 1.0 * (np.arange(12) != 3)
    cases.assert_identical(
        train(y=spoiled(Y, 1e30), sample_weight=weights), train(sample_weight=weights)
    )


def test_shared_data_are_not_copied():
    repeated = np.broadcast_to(X, (500, 12, 2))
    job = training_job(GOOD["sieve"], repeated, Y, GOOD["optimizer"], "squared", "he", 0, workers=1)
    assert job.networks == 500
    assert np.shares_memory(job.reads["x"], X)
    assert np.shares_memory(job.reads["y"], Y)


BAD_ARGUMENTS = [
    ({"x": spoiled(X, np.nan)}, "x contains NaN"),
    ({"x": spoiled(X, -np.inf)}, "x contains infinity"),
    ({"x": spoiled(X, 1e39)}, r"x contains 1e\+39, which is beyond float32"),
    ({"x": [[10**400]] * 12}, "x must be a rectangular array"),
    ({"x": X[:0], "y": Y[:0]}, "x is empty"),
    ({"x": X[:, :0]}, "x is empty"),
    ({"x": X[None, None]}, "x must have shape"),
    ({"x": 3.0}, "x must have shape"),
    ({"x": None}, "x must have shape"),
    ({"x": [[1, 2], [3]]}, "x must be a rectangular array"),
    ({"x": X + 1j}, "x must hold real numbers"),
    ({"x": X.astype(str)}, "x must hold real numbers"),
    ({"x": pd.DataFrame({"a": Y, "b": ["1"] * 12})}, "x must hold real numbers"),
    ({"x": pd.date_range("2020", periods=12)}, "x must hold real numbers"),
    ({"x": pd.array([1, None] * 6, "Int64")}, "x (contains NaN|must be a rectangular)"),
    ({"x": np.ma.masked_equal(X, 3)}, "x has masked values"),
    ({"x": sparse.csr_array(X)}, "x must be a rectangular array"),
    ({"y": spoiled(Y, np.nan)}, "y contains NaN"),
    ({"y": Y[1:]}, r"y must have shape \(12,\)"),
    ({"y": X}, r"y must have shape \(12,\)"),
    ({"y": 2 * Y - 1, "loss": "logistic"}, "y must be 0 or 1"),
    ({"y": np.stack([Y] * 3), "seed": [1, 2]}, "y is for 3 networks, but seed is for 2"),
    ({"optimizer": rs.Nadam([0.1] * 3), "seed": [1, 2]}, "learning_rate is for 3"),
    ({"sieve": rs.Sieve((3,), bound=rs.Box([1, 2, 3])), "seed": [1, 2]}, "radius is for 3"),
    ({"optimizer": rs.Nadam(0.5, weight_decay=2)}, r"learning_rate \* weight_decay"),
    ({"sample_weight": Y - 0.5}, "sample_weight contains a negative"),
    ({"sample_weight": spoiled(Y, np.nan)}, "sample_weight contains NaN"),
    ({"sample_weight": spoiled(Y, np.inf)}, "sample_weight contains infinity"),
    ({"sample_weight": 0 * Y}, "sample_weight is 0 on all"),
    ({"sample_weight": Y, "validation_rows": [0, 2]}, "0 on all the validation_rows"),
    ({"rows": [0, 12]}, "rows contains 12"),
    ({"rows": [0, 2**32]}, "rows contains 4294967296"),
    ({"rows": [[0], [-1]]}, "rows contains -1"),
    ({"rows": [0.0, 1.0]}, "rows must hold integers"),
    ({"rows": []}, "rows is empty"),
    ({"rows": [[0], []]}, "rows is empty"),
    ({"rows": Y > 9}, "rows is empty"),
    ({"rows": 5}, "rows must be a list"),
    ({"rows": [True, False]}, "rows is a mask of 2"),
    ({"rows": np.zeros((2, 2, 2), int)}, "rows must be a list"),
    ({"validation_rows": [99]}, "validation_rows contains 99"),
    ({"seed": -1}, "seed must be"),
    ({"seed": 2**64}, "seed must be"),
    ({"seed": 0.5}, "seed must be"),
    ({"seed": None}, "seed must be"),
    ({"seed": []}, "seed must be"),
    ({"seed": [[1, 2]]}, "seed must be"),
    ({"loss": "huber"}, "loss must be"),
    ({"loss": np.ones(3)}, "loss must be"),
    ({"init": "zeros"}, "init must be one of"),
    ({"init": [(np.ones((2, 3)), np.ones(3))]}, "init must be .* 2 layers"),
    ({"init": [1, 2]}, r"init\[0\] must be a pair"),
    (
        {"init": [(np.ones((3, 2)), np.ones(3))] * 2},
        r"weight in init\[0\] must have shape \(2, 3\)",
    ),
    ({"init": [(np.ones((2, 3)), [1, 2, np.nan])] * 2}, r"bias in init\[0\] contains NaN"),
    ({"device": "tpu"}, "device must be one of"),
    ({"n_jobs": 0}, "n_jobs must be"),
    ({"progress": "yes"}, "progress must be"),
    ({"sieve": rs.schedules.fixed_depth()}, "sieve must be a Sieve"),
    ({"optimizer": "adam"}, "optimizer must be"),
    ({"seed": range(10**12)}, r"1,000,000,000,000 networks .* would need [\d,.]+ GiB"),
    ({"sieve": rs.Sieve((10**6, 10**6))}, r"widths .* would need [\d,.]+ GiB"),
    ({"optimizer": rs.Nadam(epochs=10**8), "seed": range(10**5)}, "epochs would need"),
    ({"x": np.broadcast_to(0.0, (10**8, 10**5))}, "x as float32 would need"),
    ({"x": np.broadcast_to(0.0, 10**10)}, "x has 10,000,000,000 rows"),
]


@pytest.mark.parametrize(("changes", "message"), BAD_ARGUMENTS, ids=[m for _, m in BAD_ARGUMENTS])
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        train(**changes)


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "learning_rate": [0, -1, np.nan, np.inf, 1e39, 1e-50, "0.1", [], [0.1, -1], [[0.1]]],
        "batch_size": [0, 1.5, True, None],
        "epochs": [0, -1, 2.0, 10**12],
        "epsilon": [0, -1, np.nan],
        "shuffle": ["no", None],
        "warmup": [-0.1, 100],
        "decay": [2, "linear"],
        "weight_decay": [-1, np.nan, 10**400],
    }.items(),
)
def test_senseless_optimizers_are_named(name, values):
    for value in values:
        with pytest.raises(ValueError, match=f"^{name} must be"):
            rs.Nadam(**{name: value})


@pytest.mark.parametrize(
    ("loss", "values"), [(rs.Lp, [0.5, np.inf]), (rs.Quantile, [0, 1, 50, np.nan])]
)
def test_senseless_losses_are_named(loss, values):
    for value in values:
        with pytest.raises(ValueError, match=f"^{loss.__name__}'s"):
            loss(value)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.ones((4, 3)), r"x must have shape \(m, 2\)"),
        (np.ones(2), r"x must have shape \(m, 2\)"),
        (np.ones((3, 4, 2)), r"or \(2, m, 2\)"),
        (spoiled(X, np.nan), "x contains NaN"),
        (X[:0], "x is empty"),
    ],
)
def test_bad_inputs_to_predict_are_named(x, message):
    nets = train(seed=[0, 1])
    for evaluate in (nets.predict, nets.gradient):
        with pytest.raises(ValueError, match=message):
            evaluate(x)


def test_a_result_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match=r"would need 1,490\.1 GiB"):
        train(seed=range(100_000)).predict(np.ones((4_000_000, 2), np.float32))

"""Small networks train side by side in a CPU's lanes, and each gets the bits that it gets alone."""

import numpy as np
import pytest

import relusieve as rs
from relusieve import _kernels
from relusieve.training import cpu

DEVICES = [f"cpu:{each.name}" for each in _kernels.instruction_sets()]
NETWORKS = 19  # whole bundles, and some over

pytestmark = pytest.mark.parametrize("device", DEVICES)


def censored(f, y, cut):
    return np.where(y > cut, (y - f) ** 2, np.logaddexp(0, f - cut))


ACTIVATIONS = [("relu", None), ("relu", 0.4), ("elu", None), ("sigmoid", None), ("tanh", None)]
LOSSES = ["squared", "absolute", "logistic", rs.Lp(1.5), rs.Quantile(0.8), censored]
BOUNDS = [None, rs.UnitL1(1.2), rs.Box(0.3), *(rs.OutputLp(p, 0.4) for p in (1, 1.5, 2, 4))]
# inputs, widths, batch, rows: around each vector width, tile, slice and window
SHAPES = [
    (1, (1,), 1, 5), (1, (8,), 1, 300), (1, (19,), 1, 9), (2, (5, 9), 1, 10), (3, (5, 3, 2), 2, 9),
    (2, (3, 7), 3, 10), (5, (4, 5), 4, 13), (2, (3, 2), 5, 18), (1, (3, 2, 1), 17, 50),
    (1, (2, 2), 64, 129), (2, (2, 1), 300, 650),
]  # fmt: skip


def samples(n, d, seed, binary=False):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (NETWORKS, n, d))
    y = np.sin(3 * x[..., 0]) + rng.normal(0, 0.3, (NETWORKS, n))
    return x, y > 0 if binary else y


def together_and_alone(monkeypatch, device, *problem, **options):
    sieve, x, _, optimizer, *_ = problem
    kernels = _kernels.instruction_sets()[DEVICES.index(device)]
    shape = _kernels.Shape(x.shape[-1], sieve.widths, optimizer.batch_size)
    assert _kernels.plan_cpu(shape, kernels.lanes).bundle_size > 1
    together = rs.train(*problem, device=device, n_jobs=1, **options)
    monkeypatch.setattr(cpu.Cpu, "workers", NETWORKS)  # these give each a task of its own
    monkeypatch.setattr(cpu.Cpu, "_share", lambda *sizes: 1)
    return together, rs.train(*problem, device=device, **options)


def assert_same_bits(a, b):
    np.testing.assert_array_equal(a.parameters, b.parameters)
    np.testing.assert_array_equal(a.loss, b.loss)
    np.testing.assert_array_equal(a.validation_loss, b.validation_loss)


@pytest.mark.parametrize("case", range(77))
def test_a_member_gets_the_bits_that_it_gets_alone(case, device, monkeypatch):
    """The lists' lengths share no factor, so 77 cases meet every pair of settings."""
    (activation, cap), loss, bound, (d, widths, batch, n) = (
        options[case % len(options)] for options in (ACTIVATIONS, LOSSES, BOUNDS, SHAPES)
    )
    rng = np.random.default_rng(case)
    options = {}
    if case % 4 == 3:
        options["sample_weight"] = rng.exponential(5, (NETWORKS, n))
    if case % 3 == 0:
        options["rows"] = rng.integers(n, size=(NETWORKS, n - 1))
        options["validation_rows"] = rng.integers(n, size=(NETWORKS, 7))
    if loss is censored:
        options["data"] = {"cut": rng.normal(0, 0.3, (NETWORKS, n))}
    optimizer = rs.Nadam(
        0.02,
        batch,
        3,
        shuffle=case % 8 > 0,
        weight_decay=0.1 * (case % 2),
        l1=0.01 * (case % 9 == 4),
    )
    problem = rs.Sieve(widths, activation, bound, cap), *samples(n, d, case, loss == "logistic")
    together, alone = together_and_alone(monkeypatch, device, *problem, optimizer, loss, **options)
    assert_same_bits(together, alone)
    assert not together.diverged.any()


@pytest.mark.filterwarnings("ignore:.*diverged")
@pytest.mark.parametrize("bound", BOUNDS, ids=str)
def test_a_member_that_diverges_harms_no_other(bound, device, monkeypatch):
    x, y = samples(20, 2, 0)
    y[[0, 5], 3] = 1e30
    problem = rs.Sieve((4, 3), "elu", bound), x, y, rs.Nadam(0.02, 2, 4)
    together, alone = together_and_alone(
        monkeypatch, device, *problem, rows=range(15), validation_rows=range(15, 20)
    )
    assert_same_bits(together, alone)
    assert np.flatnonzero(together.diverged).tolist() == [0, 5]


def test_networks_that_take_other_steps_are_not_bundled_together(device, monkeypatch):
    x, y = samples(20, 2, 0)
    rows = [np.arange(20 - (network > 8)) for network in range(NETWORKS)]
    problem = rs.Sieve((4, 3), "elu", rs.UnitL1(1)), x, y, rs.Nadam(0.02, 2, 4)
    assert_same_bits(*together_and_alone(monkeypatch, device, *problem, rows=rows))


def test_a_bundle_resumes_after_any_slice(device, monkeypatch, cut_calls):
    problem = rs.Sieve((4, 3), bound=rs.UnitL1(1)), *samples(300, 2, 0), rs.Nadam(0.02, 3, 2)
    whole = rs.train(*problem, device=device)
    cut_calls(7)
    assert_same_bits(whole, together_and_alone(monkeypatch, device, *problem)[0])

"""Early stopping, and how coefficients and best epochs repeat and are kept."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import relusieve as rs
from tests.support import cases, models

MODEL = models.model("poisson", 40)
SIEVE = rs.Sieve((12,), outputs=2)
OPTIMIZER = rs.Adam(0.03, batch_size=10, epochs=30, patience=3)


def train(optimizer=OPTIMIZER, **named):
    named = {"seed": range(3), "rows": range(20), "validation_rows": range(20, 40)} | named
    return rs.train(
        SIEVE, MODEL.x, MODEL.y, optimizer, MODEL.loss, data=MODEL.data,
        coefficients=MODEL.coefficients, **named,
    )  # fmt: skip


def test_each_network_stops_on_its_own_and_returns_its_best_epoch(device):
    nets, whole = train(device=device), train(replace(OPTIMIZER, patience=None), device=device)
    assert whole.best_epoch is None
    assert len(set(nets.best_epoch)) > 1
    for r, losses in enumerate(whole.validation_loss):
        last = next(epoch for epoch in range(30) if epoch - losses[: epoch + 1].argmin() == 3)
        assert nets.best_epoch[r] == last - 3
        np.testing.assert_array_equal(nets.validation_loss[r, : last + 1], losses[: last + 1])
        assert np.isnan(nets.loss[r, last + 1 :]).all()
        short = train(replace(OPTIMIZER, patience=None, epochs=last - 2), seed=[r], device=device)
        np.testing.assert_array_equal(nets.parameters[r], short.parameters[0])
        assert nets.coefficients["shift"][r] == short.coefficients["shift"][0]


def test_the_best_epoch_is_returned_even_if_patience_never_runs_out():
    nets = train(replace(OPTIMIZER, patience=1000))
    np.testing.assert_array_equal(nets.best_epoch, nets.validation_loss.argmin(axis=1))
    assert nets.best_epoch.max() < 29


def test_the_rows_are_by_default_those_that_do_not_validate():
    cases.assert_identical(train(rows=None), train())
    with pytest.raises(ValueError, match="leaves none to train on"):
        train(rows=None, validation_rows=range(40))
    with pytest.raises(ValueError, match="patience needs validation_rows"):
        train(validation_rows=None)


def test_a_network_with_no_finite_validation_loss_has_diverged(device):
    y = [[0, 1, 2], [0, 1, 1e30]]
    with pytest.warns(rs.DivergenceWarning):
        nets = rs.train(rs.Sieve((4,)), [0, 1, 2], y, OPTIMIZER, validation_rows=[2], device=device)
    assert nets.diverged.tolist() == [False, True]
    assert nets.best_epoch[1] == -1


def test_coefficients_and_best_epochs_are_selected_and_saved(tmp_path):
    nets = train()
    nets[1:].save(tmp_path / "nets.npz")
    loaded = rs.Networks.load(tmp_path / "nets.npz")
    assert repr(loaded) == "<2 relu Networks of shape 3-12-2>"
    np.testing.assert_array_equal(loaded.best_epoch, nets.best_epoch[1:])
    np.testing.assert_array_equal(loaded.coefficients["shift"], nets.coefficients["shift"][1:])
    np.testing.assert_array_equal(loaded.predict(MODEL.x), nets.predict(MODEL.x)[1:])


def test_a_file_of_format_2_opens():
    nets = rs.Networks.load(Path(__file__).parents[1] / "data" / "networks-v2.npz")
    assert nets.sieve == rs.Sieve((2,), bound=rs.Box(9.0), outputs=2)
    assert nets.best_epoch.tolist() == [1]
    assert {name: each.tolist() for name, each in nets.coefficients.items()} == {
        "beta": [[0.5, -1.0]],
        "shift": [2.0],
    }
    assert nets.predict([1.0]).tolist() == [[[48.0, 55.0]]]  # of the parameters 0, 1, ..., 9


def assert_all_identical(a, b):
    cases.assert_identical(a, b)
    for name in ("validation_loss", "best_epoch"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))
    np.testing.assert_array_equal(a.coefficients["shift"], b.coefficients["shift"])


@pytest.mark.parametrize("batch", [3, 10, 200])
def test_the_same_alone_or_beside_others_and_however_the_work_is_cut(batch, device, cut_calls):
    samples = [models.model("poisson", 230 if batch == 200 else 40, seed=r) for r in range(3)]
    penalties = [0.01, 0, 0.1]

    def run(chosen, n_jobs=1):
        own = [samples[r] for r in chosen]
        return rs.train(
            rs.Sieve((7, 5), bound=rs.UnitL1(3.0), outputs=2),
            [each.x for each in own], [each.y for each in own],
            rs.Adam(0.1, batch, epochs=6, patience=2, l1=[penalties[r] for r in chosen]),
            models.poisson, seed=chosen, device=device, n_jobs=n_jobs, validation_rows=range(20),
            data={"price": [each.data["price"] for each in own]}, coefficients={"shift": 0.0},
        )  # fmt: skip

    together = run([0, 1, 2])
    for r in range(3):
        assert_all_identical(run([r]), together[r])
    cut_calls(1)
    assert_all_identical(run([0, 1, 2]), together)


def test_the_same_on_one_thread_or_two(real_device):
    optimizer = replace(OPTIMIZER, epochs=150, patience=120)  # long enough for units to sleep
    one, two = (train(optimizer, seed=range(300), device=real_device, n_jobs=k) for k in (1, 2))
    assert_all_identical(one, two)


def test_the_order_in_which_a_cards_threads_run_has_no_effect(shim):
    sieve, results = rs.Sieve((50, 40), bound=rs.OutputLp(1.5, 0.3), outputs=2), []
    for backwards in (False, True):
        shim(backwards=backwards)
        nets = rs.train(
            sieve, MODEL.x, MODEL.y, rs.Adam(0.1, 33, epochs=3, patience=1, l1=[0, 0.01]),
            MODEL.loss, device="cuda", validation_rows=range(5), data=MODEL.data,
            coefficients=MODEL.coefficients,
        )  # fmt: skip
        results.append(nets)
    assert_all_identical(*results)

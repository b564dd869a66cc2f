"""Early stopping."""

from dataclasses import replace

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

"""Predictions, gradients, and saved networks."""

import json
import os
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import relusieve as rs
from tests.support import cases, reference

BRIEF = rs.Nadam(epochs=1)
KEPT = Path(__file__).parents[1] / "data" / "networks-v1.npz"


def some_networks(sieve, d, device="auto", **more):
    return rs.train(
        sieve, *cases.sample(5, d), BRIEF, init="he", seed=range(3), device=device, **more
    )


@pytest.mark.parametrize(
    ("sieve", "d", "m"),
    [
        (rs.Sieve((1,), "tanh"), 1, 1),
        (rs.Sieve((21, 21)), 1, 301),
        (rs.Sieve((9, 70, 3), cap=0.5), 4, 67),
        (rs.Sieve((17, 5), "elu", clip=(-0.2, 0.3)), 33, 130),
        (rs.Sieve((35,), "sigmoid"), 101, 3),
        (rs.Sieve((6, 6, 6), "tanh", clip=(0, np.inf)), 2, 64),
    ],
    ids=str,
)
def test_predict_and_gradient_match_float64(sieve, d, m, device):
    nets = some_networks(sieve, d, device)
    x = np.random.default_rng(1).normal(size=(3, m, d)).astype(np.float32)
    predictions, gradients = nets.predict(x), nets.gradient(x)
    assert (predictions.shape, gradients.shape) == ((3, m), (3, m, d))
    for r in range(3):
        matrices = reference.as_matrices(nets.layers, r)
        f, inputs, slopes = reference.forward(sieve, matrices, x[r])
        clipped = np.clip(f, *sieve.clip or (-np.inf, np.inf))
        np.testing.assert_allclose(predictions[r], clipped, atol=1e-5)
        _, want = reference.backward(matrices, inputs, slopes, 1.0 * (f == clipped))
        np.testing.assert_allclose(gradients[r], want, atol=1e-5)
    np.testing.assert_array_equal(nets.predict(x[1])[1], predictions[1])


def test_the_gradient_is_the_slope_of_predict():
    nets, x = some_networks(rs.Sieve((8, 8), "tanh"), 3), cases.sample(20, 3)[0]
    slopes = [(nets.predict(x + h) - nets.predict(x - h)) / 0.02 for h in 0.01 * np.eye(3)]
    np.testing.assert_allclose(nets.gradient(x), np.stack(slopes, axis=-1), atol=2e-3)


def test_a_rows_prediction_does_not_depend_on_the_other_rows(device):
    nets, x = some_networks(rs.Sieve((40, 19)), 9, device), cases.sample(150, 9)[0]
    for evaluate in (nets.predict, nets.gradient):
        whole = evaluate(x)
        for part in (slice(0, 1), slice(7, 10), slice(100, 141)):
            np.testing.assert_array_equal(evaluate(x[part]), whole[:, part])


def test_many_rows_are_shared_out(real_device):
    nets, x = some_networks(rs.Sieve((90, 90)), 2, real_device), cases.sample(40_000, 2)[0]
    want = reference.forward(nets.sieve, reference.as_matrices(nets.layers, 2), x)[0]
    np.testing.assert_allclose(nets.predict(x, n_jobs=2)[2], want, atol=1e-5)


@pytest.mark.parametrize("activation", ["elu", "sigmoid", "tanh"])
def test_activations_have_float32_accuracy_over_their_range(activation, device):
    sieve = rs.Sieve((1,), activation)
    nets = rs.Networks(sieve, 1, np.float32([[0, 1, 0, 1]]), np.zeros((1, 1), np.float32))
    z = np.concatenate([np.geomspace(1e-30, 1e38, 200), np.linspace(0, 90, 1000)]).astype(
        np.float32
    )
    z = np.concatenate([z, -z])
    want = reference.activate(sieve, z.astype(float))[0]
    np.testing.assert_allclose(nets.predict(z, device)[0], want, rtol=4e-7, atol=2e-38)


@pytest.mark.parametrize("loss", ["logistic", rs.Lp(1.01), rs.Lp(2.7)], ids=str)
def test_losses_have_float32_accuracy_over_their_range(loss, real_device):
    f = np.concatenate([np.geomspace(1e-6, 1e4, 100), -np.geomspace(1e-6, 80, 100), [0]]).astype(
        np.float32
    )
    init = [(np.zeros((1, 1)), np.zeros(1)), (np.zeros((1, 1)), f[:, None])]
    nets = rs.train(rs.Sieve((1,)), [0], [0], BRIEF, loss, init, device=real_device)
    np.testing.assert_allclose(
        nets.loss[:, 0], reference.score(loss, f.astype(float), 0)[0], rtol=3e-6
    )


def test_clip_leaves_training_alone():
    cases.assert_identical(*(some_networks(rs.Sieve((4,), clip=c), 2) for c in (None, (0, 0.01))))


def test_layers_start_another_run():
    nets = some_networks(rs.Sieve((4, 3)), 2)
    assert [(w.shape, b.shape) for w, b in nets.layers] == [
        ((3, 2, 4), (3, 4)), ((3, 4, 3), (3, 3)), ((3, 3, 1), (3, 1)),
    ]  # fmt: skip
    before = nets.parameters.copy()
    problem = nets.sieve, *cases.sample(9, 2), rs.Nadam(shuffle=False)
    second = [(weight[1], bias[1]) for weight, bias in nets.layers]
    cases.assert_identical(rs.train(*problem, init=nets.layers)[1], rs.train(*problem, init=second))
    np.testing.assert_array_equal(nets.parameters, before)


@pytest.mark.parametrize(
    "sieve",
    [
        rs.Sieve((4,)),
        rs.Sieve((4, 2), cap=2, clip=(-np.inf, 0.1), bound=rs.UnitL1([1, 2, 3])),
        rs.Sieve((4,), "tanh", rs.Box(layers=(None, [0.1, 0.2, 0.3]))),
        rs.Sieve((4,), "sigmoid", rs.OutputLp(np.inf, 0.1)),
    ],
    ids=str,
)
def test_saved_networks_come_back_whole(sieve, tmp_path):
    nets, x = some_networks(sieve, 2, validation_rows=[0]), cases.sample(9, 2)[0]
    nets.save(tmp_path / "nets")
    assert [path.name for path in tmp_path.iterdir()] == ["nets"]
    for copy in (rs.Networks.load(str(tmp_path / "nets")), pickle.loads(pickle.dumps(nets))):
        cases.assert_identical(copy, nets)
        assert copy.sieve == sieve
        np.testing.assert_array_equal(copy.validation_loss, nets.validation_loss)
        np.testing.assert_array_equal(copy.predict(x), nets.predict(x))


def test_a_file_of_format_1_opens():
    nets = rs.Networks.load(KEPT)
    assert nets.sieve == rs.Sieve((2,), bound=rs.UnitL1([10, 20]), cap=6, clip=(-9, 9))
    assert nets.layers[0][0][0].tolist() == [[1, -2], [3, 0.5]]
    assert nets.predict([[1, 1], [-1, 0]]).tolist() == [[2 * 4 - 1.5, -9], [2 * 4 - 2.5, -9]]
    assert nets.loss.shape == nets.validation_loss.shape == (2, 3)


@pytest.mark.parametrize("trained_on", ["cuda", "cpu:elsewhere"])
def test_networks_from_another_machine_predict(trained_on, install_cupy):
    install_cupy(None)
    nets = some_networks(rs.Sieve((4,)), 1)
    assert replace(nets, device=trained_on).predict([0.5]).tolist() == nets.predict([0.5]).tolist()


def test_a_failed_save_keeps_the_older_file(tmp_path, monkeypatch):
    nets, path = some_networks(rs.Sieve((4,)), 1), tmp_path / "nets.npz"
    nets.save(path)

    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError("no space left")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        nets[0].save(path)
    cases.assert_identical(rs.Networks.load(path), nets)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_saving_keeps_a_files_permissions_through_a_link_too(mode, tmp_path):
    nets, path, link = some_networks(rs.Sieve((4,)), 1), tmp_path / "nets.npz", tmp_path / "link"
    path.touch()
    path.chmod(mode)
    os.utime(path, (0, 0))
    link.symlink_to(path)
    nets.save(link)
    assert path.stat().st_mode & 0o777 == mode
    assert path.stat().st_mtime > 0
    cases.assert_identical(rs.Networks.load(path), nets)


@pytest.mark.parametrize(
    ("make", "message"),
    [(lambda path: path.touch(0o444), "read-only"), (os.mkfifo, "not a regular file")],
)
def test_saving_replaces_only_a_writable_file(make, message, tmp_path):
    make(path := tmp_path / "nets.npz")
    with pytest.raises(OSError, match=message):
        some_networks(rs.Sieve((4,)), 1).save(path)
    assert path.stat().st_size == 0
    assert list(tmp_path.iterdir()) == [path]


def test_damaged_files_are_refused_or_read_rightly(tmp_path):
    whole, path, nets = KEPT.read_bytes(), tmp_path / "bad.npz", rs.Networks.load(KEPT)
    for size in range(0, len(whole), 41):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"bad\.npz is not a whole file"):
            rs.Networks.load(path)
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :])
        try:
            copy = rs.Networks.load(path)
        except ValueError:
            continue
        cases.assert_identical(copy, nets)
        assert copy.sieve == nets.sieve
        np.testing.assert_array_equal(copy.validation_loss, nets.validation_loss)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "format version 3.*upgrade"),
        ({"format": "other"}, "not a whole file"),
        ({"n_inputs": 3}, "do not fit"),
        ({"header": np.array([{"a pickle"}])}, "not a whole file"),
        ({"parameters": np.zeros((2, 9))}, "wrong type"),
    ],
)
def test_foreign_and_newer_files_are_refused(change, message, tmp_path):
    with np.load(KEPT) as file:
        arrays = dict(file)
    if change.keys() <= arrays.keys():
        arrays |= change
    else:
        arrays["header"] = json.dumps(json.loads(str(arrays["header"])) | change)
    np.savez(tmp_path / "other.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        rs.Networks.load(tmp_path / "other.npz")

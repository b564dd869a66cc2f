"""Every launch plan: compiled by NVRTC, run on the host under the shim, and on a card if any."""

import re

import numpy as np
import pytest

import relusieve as rs
from relusieve import _kernels
from relusieve.training import cuda, devices
from tests.support import cases, reference
from tests.support.shim import A100, CONSUMER, H100, T4

NOTHING, SCRATCH, WEIGHTS, MOMENTS = RESIDENCES = range(4)
ADDED_BY_CUPY = ["-ftz=true", "--device-as-default-execution-space"]


def plan(d, widths, batch, shared_limit):
    return _kernels.plan_cuda(_kernels.Shape(d, widths, batch), shared_limit)


@pytest.fixture(params=["shim", "cuda"])
def card_with(request, monkeypatch):
    """Gives the card, or the shim, a smaller limit on shared memory."""
    if request.param == "shim":
        return request.getfixturevalue("shim")
    if failure := devices._cupy_failure(0):
        pytest.skip(failure)
    return lambda limit: monkeypatch.setattr(devices.find_gpu(), "_shared_limit", limit)


def limit_for(residence, *shape):
    return next(size for size in range(0, T4, 64) if plan(*shape, size).residence == residence)


@pytest.mark.parametrize("batch", [2, 9, 150])
@pytest.mark.parametrize("residence", RESIDENCES)
def test_each_plan_follows_the_reference(residence, batch, card_with, monkeypatch):
    sieve, (x, y) = rs.Sieve((37, 22, 9), bound=rs.UnitL1(2.0)), cases.sample(2 * batch + 1, 5)
    card_with(limit_for(residence, 5, sieve.widths, batch))
    monkeypatch.setattr(cuda, "_LAUNCH_COST", 0)  # so that it leaves the chip and comes back
    cases.assert_follows_reference(
        "cuda", sieve, x, y, rs.Nadam(3e-3, batch, epochs=2, shuffle=False)
    )


@pytest.mark.parametrize("residence", [NOTHING, SCRATCH, MOMENTS])
def test_each_plan_evaluates(residence, card_with, monkeypatch):
    sieve, (x, y) = rs.Sieve((37, 22)), cases.sample(270, 5)
    nets = rs.train(sieve, x, y, rs.Nadam(epochs=1), init="he", device="cpu")
    card_with(limit_for(residence, 5, sieve.widths, 0))
    monkeypatch.setattr(cuda, "_LAUNCH_COST", 0)
    matrices = reference.as_matrices(nets.layers)
    f, inputs, slopes = reference.forward(sieve, matrices, x)
    np.testing.assert_allclose(nets.predict(x, "cuda")[0], f, atol=1e-5)
    _, want = reference.backward(matrices, inputs, slopes, np.ones(270))
    np.testing.assert_allclose(nets.gradient(x, "cuda")[0], want, atol=1e-5)


@pytest.mark.parametrize(
    ("bound", "batch", "n"),
    [(rs.UnitL1(1.5), 1, 260), (rs.OutputLp(1.5, 0.3), 6, 40), (rs.Box(0.2), 200, 450)],
    ids=str,
)
def test_the_order_in_which_threads_run_has_no_effect(bound, batch, n, shim):
    sieve, (x, y), results = rs.Sieve((50, 40), bound=bound), cases.sample(n, 3), []
    optimizer = rs.Nadam(0.05, batch, epochs=1, weight_decay=0.1)
    assert plan(3, sieve.widths, batch, H100).threads >= 64
    for backwards in (False, True):
        shim(backwards=backwards)
        nets = rs.train(sieve, x, y, optimizer, device="cuda", validation_rows=range(9))
        results.append([nets.parameters, nets.loss, nets.validation_loss, nets.gradient(x[:40])])
    for first, second in zip(*results, strict=True):
        assert np.isfinite(first).all()
        np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("limit", ["memory", "pool_limit"])
def test_a_small_memory_trains_in_waves_with_the_same_result(limit, shim):
    x, y = np.random.default_rng(0).random((7, 9, 2)), np.arange(9)
    problem, results, most = (rs.Sieve((5,)), x, y, rs.Nadam(batch_size=4, epochs=2)), [], []
    for memory in (2**30, 50_000):
        cupy = shim(**{limit: memory})
        nets = rs.train(*problem, rows=[range(r + 1) for r in range(7)], device="cuda")
        most.append(max(blocks for *_, blocks in cupy.launches))
        results.append((nets, nets.predict(x)))
    assert most[0] == 7 > most[1]
    cases.assert_identical(results[0][0], results[1][0])
    np.testing.assert_array_equal(results[0][1], results[1][1])
    shim(memory=1000)
    with pytest.raises(ValueError, match=r"on the GPU.* would need"):
        rs.train(*problem, device="cuda")


@pytest.mark.parametrize("limit", [T4, CONSUMER, A100, H100])
def test_every_shape_has_a_plan_within_every_cards_limits(limit):
    rng = np.random.default_rng(limit)
    for _ in range(500):
        d, batch, *widths = np.exp(rng.uniform(0, 8, rng.integers(3, 9))).astype(int).tolist()
        chosen = plan(d, widths, batch, limit)
        assert chosen.shared_bytes <= limit
        assert chosen.threads in (32, 64, 128, 256, 512)
        assert (chosen.residence == MOMENTS) == (4 * chosen.blueprint.floats <= limit)


def test_the_papers_smaller_networks_stay_on_an_h100s_chip():
    for shape in [(1, [21] * 2, 32), (1, [76] * 2, 32), (1, [60] * 5, 4), (500, [32] * 2, 1)]:
        assert plan(*shape, H100).residence == MOMENTS


@pytest.mark.parametrize(
    ("residence", "tile_rows", "architecture"),
    [
        *(
            (residence, rows, (75, 90)[(residence + rows) % 2])
            for residence in RESIDENCES
            for rows in (1, 4)
        ),
        (MOMENTS, 4, 75),
        (SCRATCH, 4, 80),
        (MOMENTS, 4, 120),
    ],
)
def test_nvrtc_compiles_each_plan_with_its_tiles_in_registers(residence, tile_rows, architecture):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    source, options = cuda.program(residence, tile_rows)
    assert not set(options) & set(ADDED_BY_CUPY)
    options = [*options, *ADDED_BY_CUPY, f"-arch=sm_{architecture}", "--ptxas-options=-v"]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"program.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(
        program, len(options), [each.encode() for each in options]
    )
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    log = log.decode().rstrip("\0")
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log
    assert "warning" not in log
    assert set(re.findall(r"entry function '(\w+)'", log)) == {
        "train_networks",
        "evaluate_networks",
    }
    # A pointer or two may be parked between stages. A tile in local memory would be 64 bytes.
    # The interpreter indexes the tape's registers at run time, so they are there too.
    stack = max(map(int, re.findall(r"(\d+) bytes stack", log)))
    assert stack <= 32 + 4 * _kernels.TAPE_REGISTERS, log

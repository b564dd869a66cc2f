"""Every launch plan: compiled by NVRTC, run on the host under the shim, and on a card if any."""

import re

import numpy as np
import pytest

import relusieve as rs
from relusieve import _kernels
from relusieve.training import devices
from relusieve.training.cuda import programs
from relusieve.training.networks import evaluation_job
from relusieve.training.request import training_job
from tests.support import cases, reference
from tests.support.shim import A100, CONSUMER, H100, T4

NOTHING, SCRATCH, WEIGHTS, MOMENTS = RESIDENCES = range(4)
ADDED_BY_CUPY = ["-ftz=true", "--device-as-default-execution-space"]


def plan(d, widths, batch, shared_limit, tensor_cores=True, **named):
    limits = _kernels.CudaLimits(shared_limit, tensor_cores)
    return _kernels.plan_cuda(_kernels.Shape(d, widths, batch, **named), limits)


@pytest.fixture(params=["shim", "cuda"])
def card_with(request, monkeypatch):
    """Makes the card, or the shim, plan as a smaller one would."""
    if request.param == "shim":
        request.getfixturevalue("shim")()
    elif failure := devices._cupy_failure(0):
        pytest.skip(failure)

    def restrict(shared_limit, tensor_cores=True):
        gpu = devices.find_gpu()
        tensor_cores &= int(gpu.card.compute_capability) >= 80
        shared_limit = min(shared_limit, gpu.card.attributes["MaxSharedMemoryPerBlockOptin"])
        monkeypatch.setattr(gpu, "limits", _kernels.CudaLimits(shared_limit, tensor_cores))

    return restrict


def limit_for(residence, *shape):
    return next(size for size in range(0, H100, 64) if plan(*shape, size).residence == residence)


@pytest.mark.parametrize("batch", [2, 9, 150])
@pytest.mark.parametrize("residence", RESIDENCES)
def test_each_plan_follows_the_reference(residence, batch, card_with, cut_calls):
    sieve, (x, y) = rs.Sieve((37, 22, 9), bound=rs.UnitL1(2.0)), cases.sample(2 * batch + 1, 5)
    card_with(limit_for(residence, 5, sieve.widths, batch))
    cut_calls(1)  # so that it leaves the chip and comes back
    cases.assert_follows_reference(
        "cuda", sieve, x, y, rs.Nadam(3e-3, batch, epochs=2, shuffle=False)
    )


@pytest.mark.parametrize("residence", [NOTHING, SCRATCH, MOMENTS])
def test_each_plan_evaluates(residence, card_with, cut_calls):
    sieve, (x, y) = rs.Sieve((37, 22)), cases.sample(270, 5)
    nets = rs.train(sieve, x, y, rs.Nadam(epochs=1), init="he", device="cpu")
    card_with(limit_for(residence, 5, sieve.widths, 0))
    cut_calls(1)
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
    for memory in (2**30, 100_000):
        cupy = shim(**{limit: memory})
        nets = rs.train(*problem, rows=[range(r + 1) for r in range(7)], device="cuda")
        most.append(max(blocks for *_, blocks in cupy.launches))
        results.append((nets, nets.predict(x)))
    assert most[0] == 7 > most[1]
    cases.assert_identical(results[0][0], results[1][0])
    np.testing.assert_array_equal(results[0][1], results[1][1])
    shim(memory=100_000)
    with pytest.raises(ValueError, match=r"on the GPU.* would need"):
        rs.train(rs.Sieve((200, 200)), *problem[1:], device="cuda")


@pytest.mark.parametrize("case", range(40))
def test_random_shapes_agree_with_the_cpu_on_every_kind_of_card(case, card_with):
    """The tilings follow from the shape, so many shapes are needed to meet them all."""
    rng = np.random.default_rng(case)
    d, batch, *widths = np.exp(rng.uniform(0, 4.8, rng.integers(3, 6))).astype(int).tolist()
    widths = [widths[0]] * len(widths) if case % 3 == 0 else widths
    outputs = int(rng.choice([1, 2, 7]))
    bound = [None, rs.UnitL1(1.5), rs.Box(0.4), rs.OutputLp(1.5, 0.5)][rng.integers(4)]
    sieve = rs.Sieve(widths, rng.choice(["relu", "elu", "sigmoid"]), bound, outputs=outputs)
    card_with(int(rng.choice([8_000, T4, H100])), tensor_cores=case % 2 == 0)
    x, y = cases.sample(2 * batch + 1, d, case)
    # With so large an epsilon a step is in proportion to its gradient, whose every error shows.
    optimizer = rs.Nadam(0.3, batch, epochs=1, epsilon=1.0, weight_decay=0.1)
    loss = rs.Quantile(np.linspace(0.2, 0.8, outputs))
    ours, theirs = (
        rs.train(sieve, x, y, optimizer, loss, "he", device=device, validation_rows=range(3))
        for device in ("cuda", "cpu")
    )
    np.testing.assert_allclose(ours.parameters, theirs.parameters, atol=1e-5)
    np.testing.assert_allclose(ours.validation_loss, theirs.validation_loss, rtol=1e-4)
    np.testing.assert_allclose(theirs.predict(x, "cuda"), theirs.predict(x), atol=1e-5)
    np.testing.assert_allclose(theirs.gradient(x, "cuda"), theirs.gradient(x), atol=1e-5)


def test_a_program_with_its_job_compiled_in_follows_the_reference(shim):
    shim().compiles = True
    sieve = rs.Sieve((18, 18, 18), bound=rs.UnitL1(2.0), cap=0.7)
    optimizer = rs.Nadam(3e-3, 20, epochs=2, shuffle=False)
    x, y = cases.sample(50, 9)
    cases.assert_follows_reference("cuda", sieve, x, y, optimizer, rs.Lp(1.5))


@pytest.mark.parametrize("limit", [T4, CONSUMER, A100, H100])
def test_every_shape_has_a_plan_within_every_cards_limits(limit):
    rng = np.random.default_rng(limit)
    for _ in range(500):
        d, batch, *widths = np.exp(rng.uniform(0, 8, rng.integers(3, 9))).astype(int).tolist()
        plain, penalised = (plan(d, widths, batch, limit, penalised=flag) for flag in (False, True))
        for chosen in (plain, penalised, plan(d, widths, 0, limit)):
            assert chosen.shared_bytes <= limit
            assert chosen.threads in (32, 64, 128, 256, 512)
            assert 1 <= chosen.blocks <= 512 // chosen.threads
        np.testing.assert_array_equal(np.delete(plain.program, 2), np.delete(penalised.program, 2))


def test_two_of_each_of_the_papers_networks_share_a_multiprocessor_of_an_h100():
    for depth, width, batch in [(2, 21, 32), (2, 76, 32), (2, 190, 32), (5, 60, 4), (7, 150, 4)]:
        assert plan(1, [width] * depth, batch, H100).blocks >= 2
    assert plan(500, [32] * 2, 1, H100).residence == MOMENTS


def program_for(sieve, d, batch, limit=H100, loss="squared", rate=0.01):
    x = np.zeros((1, 2, d), np.float32)
    if batch:
        job = training_job(sieve, x, [0, 1], rs.Nadam(rate, batch), loss, "he", 0, workers=1)
    else:
        parameters = np.zeros((1, sieve.n_parameters(d)), np.float32)
        job = evaluation_job(sieve, {"x": x, "parameters": parameters}, gradient=False)
    limits = _kernels.CudaLimits(limit, tensor_cores=limit != T4)
    return programs.program(_kernels.plan_cuda(job.shape, limits), job)


def test_the_numbers_that_users_vary_need_no_new_program():
    def program(radius, p, cap, tau, rate):
        sieve = rs.Sieve((8, 8), bound=rs.OutputLp(p, radius), cap=cap)
        return program_for(sieve, 3, 32, loss=rs.Quantile(tau), rate=rate)

    assert program(1.0, 1.5, 2.0, 0.1, 0.01) == program(3.0, 2.5, 4.0, 0.7, 0.3)
    assert program_for(rs.Sieve((8,)), 3, 0) == program_for(rs.Sieve((9, 5), "elu"), 2, 0)


@pytest.mark.parametrize(
    ("sieve", "d", "batch", "loss", "limit", "architecture"),
    [
        (rs.Sieve([76] * 2), 1, 32, "squared", H100, 90),
        (rs.Sieve([16] * 5, "elu", rs.UnitL1(1.0)), 10, 32, "logistic", A100, 80),
        (rs.Sieve([150] * 7), 1, 4, "absolute", CONSUMER, 120),
        (
            rs.Sieve((40, 20, 9), "tanh", rs.OutputLp(1.5, 1.0), outputs=5),
            7,
            200,
            "softmax",
            T4,
            75,
        ),
        (rs.Sieve([900]), 900, 1, rs.Lp(1.5), T4, 75),
        (rs.Sieve([20]), 3, 0, None, T4, 75),
        (rs.Sieve([20]), 3, 0, None, H100, 90),
    ],
)
def test_nvrtc_compiles_programs_with_their_tiles_in_registers(
    sieve, d, batch, loss, limit, architecture
):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    kernel, source = program_for(sieve, d, batch, limit, loss)
    assert not set(programs.OPTIONS) & set(ADDED_BY_CUPY)
    options = [*programs.OPTIONS, *ADDED_BY_CUPY, f"-arch=sm_{architecture}", "--ptxas-options=-v"]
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
    assert re.findall(r"entry function '(\w+)'", log) == [kernel]
    # A pointer or two may be parked between stages. A tile in local memory would be 64 bytes.
    assert max(map(int, re.findall(r"(\d+) bytes stack", log))) <= 32, log

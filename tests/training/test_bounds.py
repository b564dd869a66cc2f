"""Projections against a general-purpose solver, and what the bounds promise."""

import numpy as np
import pytest
from scipy.optimize import minimize

import relusieve as rs
from tests.support import cases, reference

ROUNDING = 1 + 2e-6


def solve(matrix, target, p, radius, free=0):
    """Minimises |matrix @ w - target|^2 with all but the first `free` weights in an lp ball."""
    size = matrix.shape[1]

    def weights(parts):  # a positive part less a negative one, which makes the l1 ball smooth
        return parts[:size] - parts[size:]

    def objective(parts):
        residual = matrix @ weights(parts) - target
        slope = 2 * matrix.T @ residual
        return residual @ residual, np.concatenate([slope, -slope])

    def room(parts):
        sizes = np.abs(parts[:size] + parts[size:])[free:] / radius
        return 1 - (sizes**p).sum()

    result = minimize(
        objective,
        np.full(2 * size, 0.01 * radius / size),
        jac=True,
        bounds=2 * [(0, radius if i >= free else None) for i in range(size)],
        constraints=[] if p == np.inf else {"type": "ineq", "fun": room},
        method="SLSQP",
        options={"ftol": 1e-15, "maxiter": 2000},
    )
    return weights(result.x)


def unit_norms(bound, nets):
    """For each bounded layer, the norm of every unit of every network."""
    if isinstance(bound, rs.OutputLp):
        weight = np.abs(nets.layers[-1][0].astype(float))
        top = weight.max(axis=1, keepdims=True) + 1e-300
        return [top[:, 0] * np.linalg.norm(weight / top, bound.p, axis=1)]
    units = [np.concatenate([b[:, None], w], axis=1).astype(float) for w, b in nets.layers]
    return [np.linalg.norm(unit, bound.p, axis=1) for unit in units]


BOUNDS = [
    rs.UnitL1(1.0),
    rs.Box(0.2),
    *(rs.OutputLp(p, 0.5) for p in (1, 1.1, 1.5, 2, 3, 10, np.inf)),
]


@pytest.mark.parametrize("bound", BOUNDS, ids=str)
def test_a_step_ends_at_the_solvers_projection_in_its_own_metric(bound, device):
    x, y = cases.sample(8, 5)
    free, bounded = rs.Sieve((6,), "tanh"), rs.Sieve((6,), "tanh", bound)
    init = cases.start(free, 5, scale=0.05)  # inside every bound
    optimizer = rs.Nadam(0.5, batch_size=8, epochs=1)
    stepped, projected = (
        reference.as_matrices(rs.train(sieve, x, y, optimizer, init=init, device=device).layers)
        for sieve in (free, bounded)
    )
    f, inputs, slopes = reference.forward(free, reference.as_matrices(init), x)
    gradients, _ = reference.backward(reference.as_matrices(init), inputs, slopes, 2 * (f - y) / 8)
    for z, w, g, radius in zip(stepped, projected, gradients, bound.radii(1)[0], strict=True):
        if radius == np.inf:
            np.testing.assert_array_equal(w, z)
            continue
        assert np.abs(w - z).max() > 0.01
        for unit in range(z.shape[1]):
            metric = np.abs(g[:, unit]) + optimizer.epsilon
            root = np.sqrt(metric / metric.max())
            want = solve(np.diag(root), root * z[:, unit], bound.p, radius, 1 - bound.covers_bias)
            np.testing.assert_allclose(w[:, unit], want, atol=2e-5)


@pytest.mark.parametrize("bound", BOUNDS, ids=str)
def test_the_start_is_projected_in_the_euclidean_metric(bound, device):
    sieve = rs.Sieve((7,), bound=bound)
    init = cases.start(sieve, 2, scale=3)
    nets = rs.train(sieve, *cases.sample(4, 2), rs.Nadam(1e-30, epochs=1), init=init, device=device)
    z, w = (reference.as_matrices(layers)[-1][:, 0] for layers in (init, nets.layers))
    want = solve(np.eye(8), z, bound.p, bound.radii(1)[0, 1], 1 - bound.covers_bias)
    np.testing.assert_allclose(w, want, atol=2e-5)


OUTPUT_BOUNDS = [rs.UnitL1(layers=(None, 1.0)), rs.Box(layers=(None, 0.2)), *BOUNDS[2:8]]


def converge(bound, x, y, init, device):
    """The trained output layer, the solver's best one on the same units, and their risk."""
    sieve, scale = rs.Sieve((5,), "tanh", bound), len(y) ** -0.5
    optimizer = rs.Nadam(1e-2, batch_size=len(y), epochs=40_000, decay=0.2)
    nets = rs.train(sieve, x, y, optimizer, init=init, device=device)
    matrices, radius = reference.as_matrices(nets.layers), bound.radii(1)[0, 1]
    assert unit_norms(bound, nets)[-1] == pytest.approx(radius, rel=1e-5)
    features = reference.forward(sieve, matrices, x)[1][-1]
    best = solve(scale * features, scale * y, bound.p, radius, 1 - bound.covers_bias)
    return matrices[-1][:, 0], best, lambda w: np.mean((features @ w - y) ** 2)


@pytest.mark.parametrize("bound", OUTPUT_BOUNDS, ids=str)
def test_a_converged_output_layer_is_the_constrained_optimum(bound, real_device):
    """Saturated units stay as they are, so there is one optimum."""
    rng = np.random.default_rng(0)
    x = np.sign(rng.normal(size=(60, 5)) + rng.normal(size=(60, 1)))
    y = x @ [1.0, 0.8, -0.7, 0.1, 0] + rng.normal(0.3, 0.3, 60)
    init = [(50 * np.eye(5), np.zeros(5)), (np.zeros((5, 1)), np.zeros(1))]
    trained, best, _ = converge(bound, x, y, init, real_device)
    np.testing.assert_allclose(trained, best, atol=1e-4)


@pytest.mark.parametrize("bound", OUTPUT_BOUNDS, ids=str)
def test_a_converged_output_layer_has_the_least_risk_on_trained_units(bound, real_device):
    """Free units grow alike under a tight bound, so the risk is determined but not the weights."""
    x, y = cases.sample(60, 3)
    trained, best, risk = converge(bound, x, 3.0 * y.astype(float), "glorot", real_device)
    assert risk(trained) == pytest.approx(risk(best), rel=1e-4)


def random_problem(seed, largest):
    rng = np.random.default_rng(seed)
    d, widths = rng.integers(1, 9), rng.integers(1, largest, rng.integers(1, 4))
    radius = 10 ** rng.uniform(-2, 1, 3)
    p = rng.choice([1, 1.001, 1.3, 2, 2.5, 40, 1000])
    bound = [rs.UnitL1(radius), rs.Box(radius), rs.OutputLp(p, radius)][seed % 3]
    sieve = rs.Sieve(widths, rng.choice(["relu", "elu", "sigmoid", "tanh"]), bound)
    optimizer = rs.Nadam(10 ** rng.uniform(-3, 0), rng.integers(1, 40), epochs=2)
    x = rng.random((rng.integers(1, 2 * largest), d))
    y = 10 ** rng.uniform(-1, 4) * rng.normal(1, 1, len(x))
    return (
        sieve,
        x,
        y,
        optimizer,
        "squared",
        cases.start(sieve, d, seed, 10 ** rng.uniform(-1, 1)),
        seed,
    )


@pytest.mark.parametrize("seed", range(30))
def test_trained_networks_satisfy_their_bound_and_lemma_1(seed, device):
    sieve, x, *rest = random_problem(seed, 12 if device == "cuda" else 70)
    nets = rs.train(sieve, x, *rest, device=device)
    radii = sieve.bound.radii(len(sieve.widths))[:, -1:]
    for norms in unit_norms(sieve.bound, nets):
        assert (norms <= radii * (1 if isinstance(sieve.bound, rs.Box) else ROUNDING)).all()
    if not isinstance(sieve.bound, rs.OutputLp):
        points = np.random.default_rng(seed).random((200, x.shape[1]))
        for r, outputs in enumerate(nets.predict(np.vstack([points, points.round()]))):
            log_m_star = nets[r].sieve.complexity(len(x), x.shape[1]).log_m_star
            assert np.abs(outputs).max() <= np.exp(log_m_star) * (1 + 1e-5)


def test_lemma_1_is_attained(real_device):
    sieve = rs.Sieve((3, 3), bound=rs.UnitL1(layers=(2, 3, 1.5)))
    nets = rs.train(
        sieve, [1.0], [100.0], rs.Nadam(0.02, epochs=3000), seed=range(8), device=real_device
    )
    assert nets.predict([1.0]).max() == pytest.approx(
        np.exp(sieve.complexity(1).log_m_star), rel=1e-4
    )


@pytest.mark.parametrize("p", [1.01, 1.5, 2, 7, 50])
@pytest.mark.parametrize("scale", [2, 1e3, 1e6])
def test_an_lp_projection_from_far_away(p, scale, device):
    sieve = rs.Sieve((37,), bound=rs.OutputLp(p, 1 / scale))
    init = cases.start(sieve, 1, scale=6)
    init[1][0][0, :3] = 0
    nets = rs.train(sieve, [0.5], [0.0], rs.Nadam(1e-30, epochs=1), init=init, device=device)
    want = reference.project_columns(init[1][0][0].astype(float), 1.0, p, 1 / scale)
    np.testing.assert_allclose(scale * nets.layers[1][0][0], scale * want, atol=2e-4)


@pytest.mark.parametrize("bound", [rs.UnitL1(50), rs.Box(1e300), rs.OutputLp(1.5, 20)], ids=str)
def test_a_bound_that_never_binds_changes_nothing(bound, device):
    problem = *cases.sample(50, 2), rs.Nadam(batch_size=5, epochs=4)
    cases.assert_identical(
        *(rs.train(rs.Sieve((9, 9), bound=b), *problem, device=device) for b in (bound, None))
    )


@pytest.mark.parametrize("bound", [rs.UnitL1(2.0), rs.Box(0.5), rs.OutputLp(2, 0.6)], ids=str)
def test_a_bound_that_is_reached_late_is_caught_in_time(bound, real_device):
    """Steady gradients carry the weights outwards for hundreds of steps, most of them unchecked."""
    x, y = cases.sample(16, 2)
    sieve, optimizer = rs.Sieve((4, 4), "elu", bound), rs.Nadam(2e-3, 16, epochs=500, shuffle=False)
    init = cases.start(sieve, 2, scale=0.1)
    nets = cases.assert_follows_reference(real_device, sieve, x, y + 50, optimizer, init=init)
    assert unit_norms(bound, nets)[-1] == pytest.approx(bound.radii(2)[0, -1])

"""Losses that are written as functions: whole calls of `rs.train`, beside JAX's compiled steps."""

import numpy as np
import pytest

import relusieve as rs
from tests.support import models

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the peer's own

WIDTHS, INPUTS, ROWS, BATCH, EPOCHS = (21, 21), 3, 2000, 32, 32
STEPS = EPOCHS * -(-ROWS // BATCH)
OPTIMIZER = rs.Nadam(1e-3, BATCH, EPOCHS)
PEER_ROWS, PEER_STEPS = 512, 1000  # a sample that stays in cache, which favours the peer


def networks_on(device):
    return 200 if device == "cuda" else 50


def jax_losses():
    """Each on a whole batch, with JAX's own function where it has one."""
    import jax.numpy as jnp
    import optax
    from jax.scipy.special import log_ndtr

    def poisson(f, y, price, shift):
        index = f[:, 0] + f[:, 1] * price + shift
        return jnp.exp(index) - y * index

    def tobit(f, y, log_scale):
        z = (y - f[:, 0]) * jnp.exp(-log_scale)
        return jnp.where(y > 0, 0.5 * z**2 + log_scale, -log_ndtr(z))

    def quantile(f, y, columns, beta):
        residual = y - f[:, 0] - columns @ beta
        return jnp.maximum(0.7 * residual, -0.3 * residual)

    return {
        "poisson": poisson,
        "gaussian": lambda f, y: 0.5 * (f[:, 1] + (y - f[:, 0]) ** 2 * jnp.exp(-f[:, 1])),
        "tobit": tobit,
        "huber": lambda f, y: optax.huber_loss(f[:, 0], y, delta=0.5),
        "partially_linear_quantile": quantile,
        "softmax": lambda f, y: optax.softmax_cross_entropy(f, y[:, None] == jnp.arange(5)),
    }


def jax_trainer(name, networks, flat, gpu):
    """One compiled scan over the steps, vmapped over the networks. `flat` joins their updates."""
    import jax
    import optax

    model, rng = models.model(name, PEER_ROWS, INPUTS), np.random.default_rng(0)
    of_rows, optimizer = jax_losses()[name], optax.nadam(OPTIMIZER.learning_rate, eps=1e-7)
    optimizer = optax.flatten(optimizer) if flat else optimizer
    order = rng.integers(0, PEER_ROWS, (PEER_STEPS, BATCH))
    layers = [
        [0.1 * rng.standard_normal((networks, rows, fan_out), np.float32) for rows in (fan_in, 1)]
        for fan_in, fan_out in rs.Sieve(WIDTHS, outputs=model.outputs).shapes(INPUTS)
    ]
    named = {key: np.float32([start] * networks) for key, start in model.coefficients.items()}

    def loss(parameters, h, y, data):
        layers, coefficients = parameters
        for weight, bias in layers[:-1]:
            h = jax.nn.relu(h @ weight + bias)
        return of_rows(h @ layers[-1][0] + layers[-1][1], y, **data, **coefficients).mean()

    def train(parameters, sample):
        def step(state, rows):
            gradient = jax.grad(loss)(state[0], *jax.tree.map(lambda a: a[rows], sample))
            update, moments = optimizer.update(gradient, state[1])
            return (optax.apply_updates(state[0], update), moments), None

        return jax.lax.scan(step, (parameters, optimizer.init(parameters)), order)[0][0]

    compiled = jax.jit(jax.vmap(train, in_axes=(0, None)))
    arguments = (layers, named), (model.x, model.y, model.data)
    arguments = jax.device_put(arguments, jax.devices("gpu" if gpu else "cpu")[0])
    return lambda: jax.block_until_ready(compiled(*arguments))


def whole_call(model, device):
    sieve, seeds = rs.Sieve(WIDTHS, outputs=model.outputs), range(networks_on(device))
    named = {"data": model.data, "coefficients": model.coefficients, "device": device}
    return lambda: rs.train(sieve, model.x, model.y, OPTIMIZER, model.loss, seed=seeds, **named)


@pytest.mark.parametrize("name", models.NAMES)
def test_model(name, device, timed):
    run = whole_call(models.model(name, ROWS, INPUTS), device)
    nets = timed(f"per step of {name}", "relusieve", run, networks_on(device) * STEPS)
    assert (nets.loss[:, -1] < nets.loss[:, 0]).all()


@pytest.mark.parametrize("flat", [False, True], ids=["tree", "flat"])
@pytest.mark.parametrize("networks", [1, 4, 32])
@pytest.mark.parametrize("name", models.NAMES)
def test_model_in_jax(name, networks, flat, device, timed):
    """It counts at its best form and, on a CPU, its best number of networks."""
    pytest.importorskip("optax")
    if device == "cuda" and networks != 4:
        pytest.skip("one number of networks on a GPU")
    networks = networks_on(device) if device == "cuda" else networks
    run = jax_trainer(name, networks, flat, device == "cuda")
    timed(f"per step of {name}", "jax", run, networks * PEER_STEPS)


SQUARED = {"built in": "squared", "as a function": lambda f, y: (y - f) ** 2}


@pytest.mark.parametrize("form", SQUARED)
def test_the_squared_loss(form, device, timed):
    run = whole_call(models.model("huber", ROWS, d=1)._replace(loss=SQUARED[form]), device)
    timed("per step of the squared loss", form, run, networks_on(device) * STEPS, rounds=15)


@pytest.mark.parametrize("classes", [3, 30, 200])
def test_classes(classes, device, timed):
    model = models.model("softmax", ROWS, INPUTS)
    y = ((model.x[:, 0] + 1) / 2 * classes).astype(int)
    run = whole_call(model._replace(loss="softmax", outputs=classes, y=y), device)
    timed("per step of a softmax", f"{classes} classes", run, networks_on(device) * STEPS, rounds=2)

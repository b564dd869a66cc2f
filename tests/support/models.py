"""Models whose losses are plain functions, each with a seeded sample."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, log_expit, log_ndtr, ndtr


def poisson(f, y, price, shift):
    index = f[0] + f[1] * price + shift
    return np.exp(index) - y * index


def gaussian(f, y):
    mean, log_variance = f
    return 0.5 * (log_variance + (y - mean) ** 2 * np.exp(-log_variance))


def tobit(f, y, log_scale):
    z = (y - f) * np.exp(-log_scale)
    return np.where(y > 0, 0.5 * z**2 + log_scale, -log_ndtr(z))


def huber(f, y, delta=0.5):
    size = np.abs(y - f)
    return np.where(size <= delta, 0.5 * size**2, delta * (size - 0.5 * delta))


def partially_linear_quantile(f, y, columns, beta):
    residual = y - f - np.dot(beta, columns)
    return np.maximum(0.7 * residual, -0.3 * residual)


def softmax(f, y):
    return np.log(np.sum(np.exp(f))) - np.dot(y == np.arange(len(f)), f)


class Model(NamedTuple):
    loss: object
    outputs: int | None
    x: np.ndarray
    y: np.ndarray
    data: dict
    coefficients: dict


NAMES = ["poisson", "gaussian", "tobit", "huber", "partially_linear_quantile", "softmax"]


def model(name, n, d=3, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (n, d)).astype(np.float32)
    columns = rng.normal(size=(n, 3)).astype(np.float32)
    price, mean = columns[:, 0], np.sin(2 * x[:, 0])
    y = mean + rng.normal(0, 0.5, n)
    outputs, y, data, coefficients = {
        "poisson": (2, rng.poisson(np.exp(mean - 0.3 * price)), {"price": price}, {"shift": 0.1}),
        "gaussian": (2, y, {}, {}),
        "tobit": (None, np.maximum(y, 0), {}, {"log_scale": -0.2}),
        "huber": (None, y, {}, {}),
        "partially_linear_quantile": (None, y + price, {"columns": columns}, {"beta": [0, 0.5, 0]}),
        "softmax": (5, np.digitize(y, [-0.7, -0.2, 0.2, 0.7]), {}, {}),
    }[name]
    return Model(globals()[name], outputs, x, y.astype(np.float32), data, coefficients)


# Each stays of order 1, and in its function's domain, wherever its arguments are of order 1.
UNARY = [
    np.negative, np.abs, np.tanh, expit, log_expit, ndtr,
    lambda a: np.square(a) / 3,
    lambda a: np.tanh(a) ** 3,
    lambda a: np.sqrt(1 + a * a),
    lambda a: (0.5 + abs(a)) ** -1.5,
    lambda a: np.exp(np.clip(a, -2, 1)),
    lambda a: np.expm1(np.minimum(a, 1)),
    lambda a: np.log(0.2 + a**2),
    lambda a: np.log1p(expit(a)),
    lambda a: log_ndtr(2 * np.tanh(a)),
    lambda a: gammaln(0.5 + 3 * expit(a)),
    lambda a: np.where(a > 0.3, np.log(a), a / 2),
]  # fmt: skip
BINARY = [
    np.add, np.subtract, np.minimum, np.maximum, np.logaddexp,
    lambda a, b: a * np.tanh(b),
    lambda a, b: a / (1 + b * b),
    lambda a, b: (1 + expit(a)) ** np.tanh(b),
    lambda a, b: np.where(a < b, 2 * a, b / 2),
    lambda a, b: np.dot([a, b], [0.7, -0.4]) + (a >= b),
]  # fmt: skip


def random_model(seed, n, steps=25):
    """The sum of a chain of random operations, each on any of the values before it."""
    rng = np.random.default_rng(seed)
    chain = []
    for made in range(7, 7 + steps):
        functions, count = (UNARY, 1) if rng.random() < 0.5 else (BINARY, 2)
        chain.append((functions[rng.integers(len(functions))], rng.choice(made, count, False)))

    def loss(f, y, price, a, b):
        values = [*f, y, price, a, *b]
        with np.errstate(all="ignore"):
            for function, operands in chain:
                values.append(function(*(values[each] for each in operands)))
        return np.sum(values) / len(values)

    sample = model("gaussian", n, seed=seed)
    price = rng.normal(size=n).astype(np.float32)
    return Model(loss, 2, sample.x, sample.y, {"price": price}, {"a": 0.21, "b": [-0.53, 0.87]})

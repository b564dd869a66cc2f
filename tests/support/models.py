"""Models whose losses are plain functions, each with a seeded sample."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr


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

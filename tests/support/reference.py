"""A plain float64 trainer, straight from the formulas. It shares no arithmetic with the kernels."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

import relusieve as rs


def activate(sieve, z):
    """The activation and its slope."""
    match sieve.activation:
        case "relu":
            cap = sieve.cap or np.inf
            return np.clip(z, 0, cap), 1.0 * ((z > 0) & (z < cap))
        case "elu":
            return np.where(z > 0, z, np.expm1(np.minimum(z, 0))), np.exp(np.minimum(z, 0))
        case "sigmoid":
            return expit(z), expit(z) * expit(-z)
        case "tanh":
            return np.tanh(z), 1 - np.tanh(z) ** 2


def score(loss, f, y):
    """Each row's loss and its slope in f."""
    e = f - y
    match loss:
        case "logistic":
            return np.logaddexp(0, f) - y * f, expit(f) - y
        case "poisson":
            return np.exp(f) - y * f, np.exp(f) - y
        case rs.Quantile(tau):
            return np.maximum(-tau * e, (1 - tau) * e), (1 - tau) * (e > 0) - tau * (e < 0)
    p = {"squared": 2, "absolute": 1}.get(loss) or loss.p
    return np.abs(e) ** p, p * np.abs(e) ** (p - 1) * np.sign(e)


def differences(function, at, h=1e-6):
    """The slope of a function in each entry of a number or a vector, by central differences."""
    steps = h * np.eye(np.size(at)).reshape(-1, *np.shape(at))
    slopes = [(function(at + step) - function(at - step)) / (2 * h) for step in steps]
    return np.reshape(slopes, np.shape(at))


def score_row(loss, f, y, data, coefficients):
    """A function's value on one row of plain NumPy values, and its slopes in f and by name."""

    def value(outputs=f, **changed):
        return float(loss(outputs, y, **data, **coefficients | changed))

    by_name = {
        name: differences(lambda at, name=name: value(**{name: at}), start)
        for name, start in coefficients.items()
    }
    return value(), differences(value, f), by_name


def score_batch(loss, f, y, data, coefficients):
    """Each row's loss, its slopes in f, and a dict of its slopes in the coefficients."""
    if not callable(loss):
        return *score(loss, f, y), {}
    rows = [
        score_row(loss, f[i], float(y[i]), {k: v[i] for k, v in data.items()}, coefficients)
        for i in range(len(y))
    ]
    values, slopes, named = zip(*rows, strict=True)
    by_name = {name: np.array([each[name] for each in named]) for name in coefficients}
    return np.array(values), np.array(slopes), by_name


def as_matrices(layers, r=0):
    """Network r, as one matrix a layer with the biases in its first row."""
    return [np.vstack([bias[r], weight[r]]).astype(float) for weight, bias in layers]


def forward(sieve, matrices, x):
    inputs, slopes = [], []
    for matrix in matrices:
        inputs.append(np.column_stack([np.ones(len(x)), x]))
        z = inputs[-1] @ matrix
        x, slope = activate(sieve, z)
        slopes.append(slope)
    return z if sieve.outputs else z[:, 0], inputs, [1.0, *slopes[:-1]]


def backward(matrices, inputs, slopes, output_delta):
    """The gradient of each matrix, and of x."""
    delta, gradients = output_delta.reshape(len(output_delta), -1), []
    for matrix, a, slope in zip(matrices[::-1], inputs[::-1], slopes[::-1], strict=True):
        gradients.insert(0, a.T @ delta)
        delta = delta @ matrix[1:].T * slope
    return gradients, delta


def bisect(decreasing, low, high):
    for _ in range(80):
        middle = (low + high) / 2
        above = decreasing(middle) > 0
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    return high


def project_columns(z, metric, p, radius):
    """Each column's nearest point in the lp ball, by bisection on the multiplier."""
    size = np.abs(z)
    if p == np.inf:
        return np.clip(z, -radius, radius)
    if (np.linalg.norm(z, p, axis=0) <= radius).all():
        return z
    if p == 1:

        def shrunk(theta):
            return np.maximum(size - theta / metric, 0)

        top = (size * metric).max(axis=0)
        return np.sign(z) * shrunk(bisect(lambda t: shrunk(t).sum(axis=0) - radius, 0 * top, top))

    def pulled(log_pull):
        pull = np.exp(log_pull) / metric
        with np.errstate(over="ignore"):
            return bisect(lambda w: size - w - pull * (w / radius) ** (p - 1), 0 * size, size)

    if z.shape[1] > 1:
        columns = zip(z.T[..., None], metric.T[..., None], strict=True)
        return np.hstack([project_columns(*column, p, radius) for column in columns])
    return np.sign(z) * pulled(
        brentq(lambda t: np.linalg.norm(pulled(t)[:, 0], p) - radius, -300, 50)
    )


def project(bound, matrices, metrics):
    if bound is None:
        return
    if isinstance(bound, rs.OutputLp):
        matrices[-1][1:] = project_columns(matrices[-1][1:], metrics[-1][1:], bound.p, bound.beta)
        return
    p = 1 if isinstance(bound, rs.UnitL1) else np.inf
    radii = bound.layers or [bound.m] * len(matrices)
    for matrix, metric, radius in zip(matrices, metrics, radii, strict=True):
        matrix[:] = project_columns(matrix, metric, p, radius or np.inf)


def direction(optimizer, t, product, m, g):
    """The numerator of step t, and the product of the momentum's decays so far."""
    if isinstance(optimizer, rs.Adam):
        return m / (1 - 0.9**t), product
    mu, next_mu = (0.9 * (1 - 0.5 * 0.96 ** (0.004 * s)) for s in (t, t + 1))
    product *= mu
    return (1 - mu) * g / (1 - product) + next_mu * m / (1 - product * next_mu), product


def train(
    sieve, matrices, x, y, optimizer, loss="squared", weights=None, orders=None, data=None,
    coefficients=None,
):  # fmt: skip
    """The trained matrices, and each epoch's loss. `orders` has each epoch's order of the rows.

    `coefficients` has float64 arrays, which are trained in place.
    """
    n, size = len(y), optimizer.batch_size
    data = {name: np.asarray(values, float) for name, values in (data or {}).items()}
    coefficients = coefficients or {}
    matrices = [matrix.copy() for matrix in matrices]
    trained = [*matrices, *coefficients.values()]
    weights = np.ones(n) if weights is None else weights / weights.mean()
    first, second = ([np.zeros_like(each) for each in trained] for _ in range(2))
    project(sieve.bound, matrices, [np.ones_like(matrix) for matrix in matrices])
    steps, t, product, losses = optimizer.epochs * -(-n // size), 0, 1.0, []
    for order in orders or [np.arange(n)] * optimizer.epochs:
        losses.append(0.0)
        for rows in np.split(np.asarray(order), range(size, n, size)):
            f, inputs, slopes = forward(sieve, matrices, x[rows])
            batch = {name: values[rows] for name, values in data.items()}
            value, slope, by_name = score_batch(loss, f, y[rows], batch, coefficients)
            losses[-1] += weights[rows] @ value / n
            shares = weights[rows] / len(rows)
            gradients, _ = backward(matrices, inputs, slopes, (shares * slope.T).T)
            for matrix, gradient in zip(matrices, gradients, strict=True):
                gradient[1:] += optimizer.l1 * np.sign(matrix[1:])
            gradients += [shares @ by_name[name] for name in coefficients]

            t += 1
            rising = t / (optimizer.warmup * steps) if optimizer.warmup else 1
            falling = (steps - t + 1) / (optimizer.decay * steps) if optimizer.decay else 1
            rate, metrics = optimizer.learning_rate * min(1, rising, falling), []
            for w, m, v, g in zip(trained, first, second, gradients, strict=True):
                m[...], v[...] = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
                metrics.append(np.sqrt(v / (1 - 0.999**t)) + optimizer.epsilon)
                ahead, next_product = direction(optimizer, t, product, m, g)
                w -= rate * ahead / metrics[-1]
            product = next_product
            for matrix in matrices:
                matrix[1:] *= 1 - rate * optimizer.weight_decay
            project(sieve.bound, matrices, metrics[: len(matrices)])
    return matrices, np.array(losses)

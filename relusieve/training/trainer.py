"""`train`."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from relusieve.losses import LossLike
from relusieve.progress import Progress, reporter
from relusieve.sieve import Sieve
from relusieve.training import threads
from relusieve.training.devices import choose_device
from relusieve.training.extras import Named
from relusieve.training.initialisers import Init
from relusieve.training.nadam import Nadam
from relusieve.training.networks import Networks, trained_by
from relusieve.training.request import training_job
from relusieve.training.start import check_start

_PAPERS_OPTIMIZER = Nadam()


class DivergenceWarning(RuntimeWarning):
    """Some networks went non-finite. `Networks.diverged` says which.

    Examples
    --------
    >>> import warnings
    >>> import relusieve as rs
    >>> y = [[0, 1], [0, 1e30]]  # the second network's squared error overflows float32
    >>> with warnings.catch_warnings(action="ignore", category=rs.DivergenceWarning):
    ...     nets = rs.train(rs.Sieve((4,)), [0, 1], y)
    >>> nets.diverged.tolist()
    [False, True]
    """


def train(
    sieve: Sieve,
    x: ArrayLike,
    y: ArrayLike,
    optimizer: Nadam = _PAPERS_OPTIMIZER,
    loss: LossLike = "squared",
    init: Init = "normal",
    seed: int | ArrayLike = 0,
    device: str = "auto",
    n_jobs: int | None = -1,
    *,
    sample_weight: ArrayLike | None = None,
    rows: ArrayLike | Sequence[ArrayLike] | None = None,
    validation_rows: ArrayLike | Sequence[ArrayLike] | None = None,
    data: Named | None = None,
    coefficients: Named | None = None,
    progress: Progress = False,
) -> Networks:
    """Train R networks independently, exactly as told: nothing is scaled or tuned.

    R comes from broadcasting. The data, the seed, the rows, the starting weights, the learning
    rate, the weight decay, l1 and the bound's radius are each given once, or once for each network.

    Parameters
    ----------
    sieve : Sieve
    x : array of (n,), (n, d) or (R, n, d)
    y : array of (n,) or (R, n)
    optimizer : Nadam or Adam
    loss : {"squared", "absolute", "logistic", "poisson", "softmax"}, Lp, Quantile or function
        For "logistic", y is 0 or 1 and the output is a logit. For "poisson", the output is the
        logarithm of the mean. For "softmax", y is a class 0, 1, ... and each class has an output.
        A function is NumPy code for one row. It takes the outputs and y, then `data` and
        `coefficients` by name, and returns one number.
    init : {"normal", "glorot", "he", "knots"}, or a list like `Networks.layers`
        "normal" draws weights and biases from N(0, 0.1^2), as the paper does. "knots", for
        standardised x, bends each first-layer unit at one of the rows.
    seed : int, or one for each network
        One seed gives network r the stream (seed, r). A sequence gives it (seed[r], 0).
    device : {"auto", "cpu", "cuda"}
        "auto" takes a working GPU if there is one. "cpu:x86-64-v3" pins an instruction set.
    n_jobs : int
        CPU threads; -1 is every core that the process may use. It has no effect on results.
    sample_weight : array of (n,) or (R, n), optional
        Scaled to a mean of 1 over each network's rows.
    rows : indices or a mask, or one for each network, optional
        The rows to train on, by default all. They may repeat, and their lengths may differ.
    validation_rows : like `rows`, optional
        Rows whose loss is recorded after each epoch. Use `rows` to keep them out of training.
        With `patience`, `rows` is by default all the others.
    data : dict, optional
        More of each row for the loss: (n,) or (R, n), or with k columns (n, k) or (R, n, k).
    coefficients : dict, optional
        The starting value of each of the loss's own parameters: a number, or a list of them. They
        take the same steps as weights, with no bound, decay or penalty.
    progress : bool or function
        True shows a bar on a terminal. A function is called with the share of the work done.

    Returns
    -------
    Networks

    References
    ----------
    Fabozzi, F. J., Fallahgoul, H., Franstianto, V. and Loeper, G. (2024). Asymptotic
    properties of ReLU FFN sieve estimators.

    Examples
    --------
    Ten samples on one x, and a network for each:

    >>> import numpy as np
    >>> import relusieve as rs
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-1, 1, 500)
    >>> y = abs(x) + rng.normal(0, 0.1, (10, 500))
    >>> nets = rs.train(rs.Sieve((16, 16)), x, y, rs.Nadam(0.01, decay=1.0))
    >>> nets
    <10 relu Networks of shape 1-16-16-1>
    >>> print(f"{nets.predict([0.5]).mean():.1f}")
    0.5

    A partially linear model, with a coefficient of 2:

    >>> def partially_linear(f, y, treated, effect):
    ...     return (y - f - effect * treated) ** 2
    >>> treated = rng.random(500) < 0.5
    >>> nets = rs.train(
    ...     rs.Sieve((16, 16)), x, y + 2 * treated, rs.Nadam(0.03, decay=1.0), partially_linear,
    ...     data={"treated": treated}, coefficients={"effect": 0.0},
    ... )
    >>> print(f"{nets.coefficients['effect'].mean():.1f}")
    2.0
    """
    reporting = reporter("training", progress)
    workers = threads.count_workers(n_jobs)
    chosen = choose_device(device, workers)
    job = training_job(
        sieve, x, y, optimizer, loss, init, seed,
        workers=workers, sample_weight=sample_weight, rows=rows, validation_rows=validation_rows,
        data=data, coefficients=coefficients,
    )  # fmt: skip
    if callable(loss):
        check_start(job, chosen)
    with reporting as show:
        chosen.run([job], lambda: show and show(float(job.writes["progress"].mean())))
    networks = trained_by(job, sieve, chosen.name)
    if lost := np.count_nonzero(networks.diverged):
        warnings.warn(
            f"{lost:,} of {len(networks):,} networks diverged and predict NaN; `diverged` says "
            "which. Scale the data, lower the learning rate or bound the weights.",
            DivergenceWarning,
            stacklevel=2,
        )
    return networks

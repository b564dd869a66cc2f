"""From the arguments of `train` to a job: every check happens here, before any training."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from relusieve import checks
from relusieve._kernels import MOST_ROWS
from relusieve.losses import LossLike, Signature, TracedLoss, as_loss
from relusieve.sieve import Sieve
from relusieve.training import arrays, extras, memory, streams
from relusieve.training.initialisers import Init, initialiser
from relusieve.training.job import Job, model_settings, plan_shape
from relusieve.training.nadam import Nadam
from relusieve.training.rows import Rows

_BOOKKEEPING_BYTES = 512  # for each network: its key, its progress and its share of the tasks


def training_job(
    sieve: Sieve,
    x: ArrayLike,
    y: ArrayLike,
    optimizer: Nadam,
    loss: LossLike,
    init: Init,
    seed: Any,
    *,
    workers: int,
    sample_weight: ArrayLike | None = None,
    rows: Any = None,
    validation_rows: Any = None,
    data: extras.Named | None = None,
    coefficients: extras.Named | None = None,
) -> Job:
    if not isinstance(sieve, Sieve):
        checks.refuse("sieve", "a Sieve (a schedule gives one when called with n)", sieve)
    if not isinstance(optimizer, Nadam):
        checks.refuse("optimizer", "a Nadam or an Adam", optimizer)
    settings = _optimizer_settings(optimizer)
    census = arrays.Census()
    census.count("seed", streams.count_seeds(seed))
    reads = _sample(x, y, sample_weight, census) | _rates(optimizer, census)
    reads["radius"] = _radii(sieve, census)
    _, n, d = reads["x"].shape
    for part, chosen in _rows(rows, validation_rows, optimizer, n, census).items():
        reads |= chosen.fields(part, reads.get("sample_weight"))
    start = initialiser(init, sieve.shapes(d), census)

    known = loss.traced.signature.coefficients if isinstance(loss, TracedLoss) else None
    coefficient_shapes, starts = extras.starting_coefficients(coefficients, census, known)
    data_shapes, columns = extras.data_columns(data, n, census)
    signature = Signature(sieve.outputs, data_shapes, coefficient_shapes)
    loss = as_loss(loss, signature)
    tape = loss.tape(signature)
    loss.check_targets(reads["y"], sieve.outputs)
    reads["tape"] = tape.words[None]
    if columns is not None:
        reads["data"] = columns
    shape = plan_shape(
        sieve, d, settings["batch_size"], columns=data_shapes.size,
        coefficients=coefficient_shapes.size, spills=tape.spills, penalised=bool(reads["l1"].any()),
    )  # fmt: skip

    writes = _results(
        census.networks, sieve.n_parameters(d), optimizer, validation_rows is not None
    )
    reads["key"] = streams.stream_keys(seed, census.networks)
    start.fill(writes["parameters"], sieve, reads, workers)
    if starts is not None:
        writes["coefficients"] = np.repeat(starts, census.networks // len(starts), axis=0)
    settings |= model_settings(sieve, reads["x"]) | {
        "tape_length": len(tape.words),
        "bound_p": sieve.bound.p if sieve.bound else 0.0,
        "bound_covers_bias": bool(sieve.bound and sieve.bound.covers_bias),
    }
    return Job(shape, settings, reads, writes, coefficient_shapes)


def _sample(
    x: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, census: arrays.Census
) -> dict[str, NDArray[Any]]:
    sample = {"x": arrays.inputs(x, census)}
    n = sample["x"].shape[1]
    sample["y"] = arrays.float32("y", arrays.per_row("y", y, n, census))
    if sample_weight is not None:
        sample["sample_weight"] = arrays.sample_weights(sample_weight, n, census)
    return sample


def _rows(
    rows: Any, validation_rows: Any, optimizer: Nadam, n: int, census: arrays.Census
) -> dict[str, Rows]:
    training = Rows.first("rows", n) if rows is None else Rows.parse("rows", rows, n, census)
    if validation_rows is None:
        if optimizer.patience:
            raise ValueError("patience needs validation_rows, whose loss says when to stop")
        return {"training": training, "validation": Rows.first("validation_rows", 0)}
    validation = Rows.parse("validation_rows", validation_rows, n, census)
    if optimizer.patience and rows is None:  # rows that it trains on would never tell it to stop
        training = validation.others("rows", n)
    return {"training": training, "validation": validation}


def _results(
    networks: int, parameters: int, optimizer: Nadam, validates: bool
) -> dict[str, NDArray[Any]]:
    losses = ["training_loss", "validation_loss"] if validates else ["training_loss"]
    memory.require(
        f"{networks:,} networks of {parameters:,} parameters over {optimizer.epochs:,} epochs",
        networks * (4 * (parameters + len(losses) * optimizer.epochs) + _BOOKKEEPING_BYTES),
    )
    writes: dict[str, NDArray[Any]] = {"parameters": np.empty((networks, parameters), np.float32)}
    for name in losses:  # a network that stops or diverges skips its remaining epochs
        writes[name] = np.full((networks, optimizer.epochs), np.nan, np.float32)
    if optimizer.patience:
        writes["best_epoch"] = np.empty(networks, np.int32)
    return writes | {"progress": np.zeros(networks)}


def _optimizer_settings(optimizer: Nadam) -> dict[str, Any]:
    names = ("epochs", "shuffle", "epsilon", "warmup", "decay", "nesterov")
    return {name: getattr(optimizer, name) for name in names} | {
        "batch_size": min(optimizer.batch_size, MOST_ROWS),
        "patience": optimizer.patience or 0,
    }


def _rates(optimizer: Nadam, census: arrays.Census) -> dict[str, NDArray[Any]]:
    rates = {
        name: census.admit(name, np.array(getattr(optimizer, name), np.float32, ndmin=1))
        for name in ("learning_rate", "weight_decay", "l1")
    }
    if (rates["learning_rate"].astype(float) * rates["weight_decay"]).max() >= 1:
        raise ValueError(
            "learning_rate * weight_decay must be below 1, or a step erases the weights"
        )
    return rates


def _radii(sieve: Sieve, census: arrays.Census) -> arrays.Floats:
    """Rounded down, so that a float32 weight on the bound is inside the user's radius."""
    depth = len(sieve.widths)
    if sieve.bound is None:
        return np.full((1, depth + 1), np.inf, np.float32)
    exact = census.admit("the bound's radius", sieve.bound.radii(depth))
    radii = np.where(exact > checks.LARGEST_FLOAT32, np.inf, exact).astype(np.float32)
    return np.where(
        radii > exact, np.nextafter(radii, 0, where=np.isfinite(radii), out=radii.copy()), radii
    )

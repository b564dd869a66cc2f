"""Trained networks."""

from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from relusieve.sieve import Sieve
from relusieve.training import arrays, storage
from relusieve.training.arrays import Floats
from relusieve.training.devices import choose_device, nearest_device
from relusieve.training.job import Job, evaluated_by, evaluation_job
from relusieve.training.parameters import Layers, as_layers


@dataclass(frozen=True, eq=False, repr=False)
class Networks:
    """R networks of one shape, as `train` returns them. `nets[2]` or `nets[mask]` selects some.

    Attributes
    ----------
    sieve : Sieve
    n_inputs : int
    parameters : array of (R, W)
        Layer after layer, each its biases then its weights. `layers` has them in shape.
    loss : array of (R, epochs)
        The mean over each epoch's batches, a batch counting by its rows. It is NaN for the
        epochs after a network has stopped.
    validation_loss : array of (R, epochs), or None
        The loss on `validation_rows` after each epoch.
    device : str
        Where they were trained. They predict there too, if this machine can.
    coefficients : dict of arrays of (R,) or (R, k)
        The loss's own coefficients, by name.
    best_epoch : array of (R,), or None
        With `patience`, the column of `validation_loss` whose weights these are. It is -1 for a
        network that diverged before it had one.

    Notes
    -----
    A pickle is for the release that made it, as in scikit-learn. Every later release opens the
    file of `save`.

    Examples
    --------
    >>> import relusieve as rs
    >>> x, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> nets = rs.train(rs.Sieve((8,)), x, y, seed=range(5))
    >>> nets.predict(x).shape, nets.gradient(x).shape
    ((5, 4), (5, 4, 2))
    >>> best = nets[nets.loss[:, -1].argmin()]
    >>> best.save("best.npz")
    >>> rs.Networks.load("best.npz")
    <1 relu Networks of shape 2-8-1>
    """

    sieve: Sieve
    n_inputs: int
    parameters: Floats
    loss: Floats
    validation_loss: Floats | None = None
    device: str = "cpu"
    coefficients: dict[str, Floats] = field(default_factory=dict)
    best_epoch: NDArray[np.int32] | None = None

    @property
    def layers(self) -> Layers:
        """Each layer's (weight (R, fan_in, fan_out), bias (R, fan_out)), the output layer last."""
        return as_layers(self.parameters, self.sieve.shapes(self.n_inputs))

    @property
    def diverged(self) -> NDArray[np.bool_]:
        """Whether each network went non-finite. Such a one has NaN for weights and predictions."""
        return np.isnan(self.parameters[:, 0])

    def predict(self, x: ArrayLike, device: str | None = None, n_jobs: int | None = -1) -> Floats:
        """Each network's output, within the sieve's clip.

        Parameters
        ----------
        x : array of (m, d) or (R, m, d)
        device : str, optional
            By default where they were trained, if this machine can.
        n_jobs : int

        Returns
        -------
        array of (R, m), or (R, m, K) if the sieve has `outputs`
        """
        return self._evaluate(x, False, device, n_jobs)

    def gradient(self, x: ArrayLike, device: str | None = None, n_jobs: int | None = -1) -> Floats:
        """The gradient of `predict` with respect to the inputs.

        Parameters
        ----------
        x : array of (m, d) or (R, m, d)
        device : str, optional
            By default where they were trained, if this machine can.
        n_jobs : int

        Returns
        -------
        array of (R, m, d), or (R, m, K, d) if the sieve has `outputs`
        """
        return self._evaluate(x, True, device, n_jobs)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a versioned file that holds no pickle. If that fails, an older file is kept.

        Parameters
        ----------
        path : path
        """
        storage.write(path, vars(self))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a file that `save` wrote.

        Parameters
        ----------
        path : path

        Returns
        -------
        Networks
        """
        return cls(**storage.read(path))

    def __len__(self) -> int:
        return len(self.parameters)

    def __getitem__(self, which: Any) -> "Networks":
        chosen = np.arange(len(self))[which].reshape(-1)
        if chosen.size == 0:
            raise ValueError("the selection holds no network")
        bound = self.sieve.bound and self.sieve.bound.take(chosen)
        return copy_of(self, chosen, replace(self.sieve, bound=bound))

    def __repr__(self) -> str:
        shape = "-".join(map(str, [self.n_inputs, *self.sieve.widths, self.sieve.outputs or 1]))
        return f"<{len(self):,} {self.sieve.activation} Networks of shape {shape}>"

    def _evaluate(
        self, x: ArrayLike, gradient: bool, device: str | None, n_jobs: int | None
    ) -> Floats:
        census = arrays.Census()
        inputs = arrays.inputs(x, census)
        if inputs.shape[2] != self.n_inputs or census.networks not in (1, len(self.parameters)):
            raise ValueError(
                f"x must have shape (m, {self.n_inputs}) or ({len(self)}, m, {self.n_inputs}) "
                f"for these networks, not {np.shape(x)}"
            )
        chosen = choose_device(nearest_device(self.device) if device is None else device, n_jobs)
        job = evaluation_job(self.sieve, {"x": inputs, "parameters": self.parameters}, gradient)
        chosen.run([job], lambda: None)
        return evaluated_by(job, self.sieve)


def copy_of(networks: Networks, chosen: NDArray[np.intp], sieve: Sieve) -> Networks:
    """The chosen networks, which keep no other's arrays in memory. `sieve` has their own radii."""

    def take(array: Any) -> Any:
        return None if array is None else array.take(chosen, axis=0)

    return type(networks)(
        sieve,
        networks.n_inputs,
        take(networks.parameters),
        take(networks.loss),
        take(networks.validation_loss),
        networks.device,
        {name: take(values) for name, values in networks.coefficients.items()},
        take(networks.best_epoch),
    )


def trained_by(job: Job, sieve: Sieve, device: str) -> Networks:
    results = job.writes
    return Networks(
        sieve,
        job.reads["x"].shape[2],
        results["parameters"],
        results["training_loss"],
        results.get("validation_loss"),
        device,
        job.coefficients.split(results["coefficients"]) if job.coefficients else {},
        results.get("best_epoch"),
    )

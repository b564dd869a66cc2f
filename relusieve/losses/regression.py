"""The losses of a residual."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relusieve import checks
from relusieve.losses.base import ResidualLoss, Vector
from relusieve.losses.tape import Traced, operate


@dataclass(frozen=True)
class Lp(ResidualLoss):
    """The loss :math:`|y - f|^p`. "absolute" is `Lp(1)`, and "squared" is `Lp(2)`.

    Parameters
    ----------
    p : float
        At least 1.

    References
    ----------
    Lugosi and Zeger. Nonparametric estimation using neural networks.

    Examples
    --------
    >>> import numpy as np
    >>> import relusieve as rs
    >>> rs.Lp(3).of(np.array([-2.0, 1.0]))
    array([8., 1.])
    """

    p: float

    def __post_init__(self) -> None:
        checks.settle(self, p=checks.real("Lp's p", self.p, 1))

    @property
    def _shortcut(self) -> tuple[str, float]:
        return {1.0: "absolute", 2.0: "squared"}.get(self.p, "power"), self.p

    def _score(self, f: Traced, y: Traced) -> tuple[Traced, Traced]:
        error = f - y
        if self.p == 2:
            return error * error, 2 * error
        size, sign = abs(error), operate("sign", error)
        if self.p == 1:
            return size, sign
        p = float(np.float32(self.p))  # so that p - 1 is exact in the kernels
        steepness = operate("power", size, p - 1)
        return steepness * size, p * steepness * sign

    @property
    def power(self) -> float:
        return self.p

    @property
    def error_name(self) -> str:
        return {1.0: "MAE", 2.0: "RMSE"}.get(self.p, f"L{self.p:g} error")

    def of(self, residuals: Vector) -> Vector:
        return np.square(residuals) if self.p == 2 else np.abs(residuals) ** self.p

    def best_constant(self, y: Vector, weights: Vector) -> float:
        if self.p == 2:
            return float((y * weights).sum() / weights.sum())
        if self.p == 1:
            return Quantile(0.5).best_constant(y, weights)
        from scipy.optimize import minimize_scalar  # slow to import, and `train` does without it

        reach = np.abs(y).max() or 1.0  # so that no power overflows
        best = minimize_scalar(
            lambda f: float(weights @ self.of(y / reach - f)),
            bounds=(-1, 1),
            options={"xatol": 1e-12},
        )
        return float(best.x * reach)


@dataclass(frozen=True)
class Quantile(ResidualLoss):
    r"""The check loss, which the :math:`\tau`-quantile minimises.

    .. math:: \max\{\tau (y - f), (\tau - 1) (y - f)\}

    Parameters
    ----------
    tau : float, or a list of them
        Strictly between 0 and 1. A list has an output for each level, and the mean of their losses.

    References
    ----------
    Koenker and Bassett (1978). Regression quantiles.

    Examples
    --------
    >>> import numpy as np
    >>> import relusieve as rs
    >>> rs.Quantile(0.75).of(np.array([-1.0, 1.0]))
    array([0.25, 0.75])
    """

    tau: float | Sequence[float]

    def __post_init__(self) -> None:
        levels = [checks.real("Quantile's tau", each, 0, 1) for each in checks.listed(self.tau)]
        if not levels or 0 in levels or 1 in levels:
            checks.refuse("Quantile's tau", "strictly between 0 and 1", self.tau)
        if len(set(levels)) < len(levels):
            checks.refuse("Quantile's levels", "all different", self.tau)
        checks.settle(self, tau=tuple(levels) if checks.is_sequence(self.tau) else levels[0])

    @property
    def outputs(self) -> int | None:
        """The `outputs` of its sieve: the number of levels in a list, or else None."""
        return len(self.tau) if isinstance(self.tau, tuple) else None

    @property
    def has_separate_outputs(self) -> bool:
        return True

    @property
    def _shortcut(self) -> tuple[str, float] | None:
        return ("quantile", self.tau) if isinstance(self.tau, float) else None

    def _check_outputs(self, outputs: int | None) -> None:
        if (outputs or 1) != (self.outputs or 1):
            raise ValueError(
                f"{self} needs an output for each level: give the Sieve outputs={self.outputs}"
            )

    def _score(self, f: Traced, y: Traced) -> tuple[Traced, Traced]:
        tau, levels = np.asarray(self.tau, np.float32).astype(float), self.outputs or 1
        error = f - y
        below = operate("where", error < 0, -tau / levels, 0)
        slope = operate("where", error > 0, (1 - tau) / levels, below)
        return (slope * error).sum(), slope

    @property
    def power(self) -> float:
        return 1.0

    @property
    def error_name(self) -> str:
        return "check loss"

    def of(self, residuals: Vector) -> Vector:
        return self.asymmetry(residuals) * np.abs(residuals)

    def best_constant(self, y: Vector, weights: Vector) -> float:
        # NumPy's quantile takes weights only from version 2.
        order = y.argsort()
        shares = weights[order].cumsum() / weights.sum()
        return float(y[order[shares.searchsorted(self.tau)]])

    def prediction(self, f: Vector) -> Vector:
        # Sorting curves that cross never takes them further from the true ones (Chernozhukov,
        # Fernandez-Val and Galichon, 2010).
        return np.sort(f)[..., np.argsort(self.tau).argsort()] if self.outputs else f

    def asymmetry(self, residuals: Vector) -> Vector:
        return np.where(residuals > 0, self.tau, np.subtract(1, self.tau))

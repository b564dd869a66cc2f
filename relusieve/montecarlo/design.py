"""How a study's samples are drawn."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from relusieve import checks
from relusieve.montecarlo.sample import MisuseError, Sample, column, true_values


@dataclass(frozen=True)
class Design:
    """Samples of y = target(x) + noise, or of y ~ Bernoulli(target(x)).

    Parameters
    ----------
    target : function
        From x of (n, d) to the true values, (n,).
    noise : float, SciPy distribution, or function
        A normal's standard deviation, a distribution, or `f(rng, x)` that returns a draw per row.
    covariates : int or function
        The dimension of a uniform x on [0, 1]^d, or `f(rng, n)` that returns x.
    fixed_covariates : bool
        Whether all replications of a size share one x.
    response : {"continuous", "bernoulli"}
        For "bernoulli", the target is the probability that y is 1, and there is no noise.
    truth : {name: value}, optional
        True values of statistics, or of features' estimates, for bias and coverage.

    Examples
    --------
    >>> import numpy as np
    >>> import relusieve as rs
    >>> from scipy import stats
    >>> design = rs.Design(lambda x: x[:, 0] * x[:, 1], noise=stats.t(3), covariates=2)
    >>> sample = design(np.random.default_rng(0), 100)
    >>> sample.x.shape, sample.y.shape, sample.f0.shape
    ((100, 2), (100,), (100,))
    """

    target: Callable[[Any], ArrayLike]
    noise: Any = 1.0
    covariates: int | Callable[[Generator, int], Any] = 1
    fixed_covariates: bool = False
    response: str = "continuous"
    truth: Mapping[Any, float] | None = None

    def __post_init__(self) -> None:
        if not callable(self.target):
            checks.refuse("target", "a function of x", self.target)
        is_distribution = hasattr(self.noise, "rvs") or hasattr(self.noise, "sample")
        if not is_distribution and not callable(self.noise):
            checks.settle(self, noise=checks.real("noise", self.noise, 0))
        if not callable(self.covariates):
            checks.settle(self, covariates=checks.integer("covariates", self.covariates))
        checks.flag("fixed_covariates", self.fixed_covariates)
        checks.choice("response", self.response, ["continuous", "bernoulli"])
        checks.settle(self, truth=None if self.truth is None else true_values("truth", self.truth))

    def __call__(self, rng: Generator, n: int, covariate_rng: Generator | None = None) -> Sample:
        """A sample of n rows. Its x is from `covariate_rng`, if that is given."""
        x, f0 = self.points(covariate_rng or rng, n)
        if self.response == "continuous":
            return Sample(x, f0 + column("the noise", self._noise(rng, x), n), f0)
        if f0.min() < 0 or f0.max() > 1:
            raise MisuseError("the target of a Bernoulli response must be a probability")
        return Sample(x, (rng.random(n) < f0).astype(int), f0)

    def points(self, rng: Generator, n: int) -> tuple[Any, NDArray[np.float64]]:
        """Draw covariates, and evaluate the target there.

        Parameters
        ----------
        rng : Generator
        n : int

        Returns
        -------
        x, f0
        """
        if not callable(self.covariates):
            uniform = rng.random((n, self.covariates))
            return uniform, column("the target", self.target(uniform.copy()), n).astype(float)
        x = self.covariates(rng, n)
        if np.ndim(x) not in (1, 2) or len(x) != n:
            raise MisuseError(f"the covariates must have shape ({n}, d), not {np.shape(x)}")
        x = x if hasattr(x, "columns") else np.reshape(x, (n, -1))
        # Copies, since `covariates` may return one array every time, and `target` may change x.
        f0 = column("the target", self.target(_copy(x)), n)
        return _copy(x), f0.astype(float)

    def _noise(self, rng: Generator, x: Any) -> Any:
        if isinstance(self.noise, float):
            return rng.normal(0, self.noise, len(x))
        if hasattr(self.noise, "rvs"):
            return self.noise.rvs(size=len(x), random_state=rng)
        if callable(self.noise):
            return self.noise(rng, _copy(x))
        return self.noise.sample(len(x), rng=rng)


AnyDesign = Callable[[Generator, int], Sample]


def _copy(x: Any) -> Any:
    return x.copy("K") if type(x) is np.ndarray else copy.deepcopy(x)

"""What the estimators share: the way from a user's data to an ensemble."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from relusieve import checks
from relusieve.data import Columns, Matrix, Observations, read_observations, undeclared_dependence
from relusieve.estimators.diagnosis import as_warnings, diagnose, judge
from relusieve.estimators.encoding import Encoder
from relusieve.estimators.summary import Summary, summarize
from relusieve.fitting import (
    Batch,
    Fitting,
    Problem,
    Settings,
    SieveMethod,
    default_n_networks,
    fit_ensemble,
    optimizer_for,
    run,
)
from relusieve.sieve import Sieve
from relusieve.training import Init, Nadam, Prediction, nearest_device

_ROWS_AT_ONCE = 2**16  # in a prediction, which has a row of results for each network


@dataclass(eq=False, repr=False, kw_only=True)
class SieveEstimator(SieveMethod):
    """The base of the three estimators, which describe its parameters."""

    sieve: Sieve | Callable[[int], Sieve] | None = None
    optimizer: Nadam | Callable[[int], Nadam] | None = None
    init: Init = "knots"
    n_networks: int | None = None
    standardize: bool = True

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Fit the networks. A failed fit warns.

        Parameters
        ----------
        X : array of (n, d), or a pandas or Polars frame
            It may have missing values, unless `standardize` is False.
        y : array of (n,)
        sample_weight : array of (n,), optional
            Survey weights, or the counts of a table that lists each y once for each x.
        groups : array of (n,) or (n, 2), or a frame, optional
            Each row's cluster, in one way or two. Validation keeps a cluster in one fold.
        time : array of (n,), optional
            Each row's period, as numbers or dates; by default any dates in X's index. Validation
            holds out blocks of periods.

        Returns
        -------
        self
        """
        return self._fit_each([self], [(X, y, sample_weight, groups, time)], True)[0]

    def summary(self) -> Summary:
        """What was chosen, how it validated against a linear model, and how training went."""
        check_is_fitted(self)
        if self.diagnosis_ is None:
            raise ValueError("there is no summary of a fit that was made with diagnose=False")
        return summarize(
            type(self).__name__, self._n, self._counts, self.sieve_,
            self._ensemble, self.diagnosis_, self._estimates(), *self._error(),
        )  # fmt: skip

    def network_inputs(self, X: Any) -> NDArray[np.float32]:
        """X as `networks_` takes it: repaired, encoded and scaled, and then any ramps.

        Parameters
        ----------
        X : array or frame, with the columns of `fit`

        Returns
        -------
        array of (n, `networks_.n_inputs`)
        """
        z, ramps = self._inputs(X), self._ensemble.ramps
        return ramps(z) if ramps else z.astype(np.float32)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = bool(self.standardize)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "diagnosis_")

    def _warn(self, models: list[Self]) -> None:
        if failures := [
            m.diagnosis_.failure for m in models if m.diagnosis_ and m.diagnosis_.failure
        ]:
            which = (
                "The fit"
                if len(models) == 1
                else f"{len(failures)} of {len(models)} fits failed. One"
            )
            message = f"{which} failed: {failures[0]}. See summary()."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        if cautions := [each._cautions for each in models if each._cautions]:
            which = f"{len(cautions)} of {len(models)} fits warned. One: " * (len(models) > 1)
            warnings.warn(which + " ".join(cautions[0]), stacklevel=4)

    def _fit(
        self, batch: Batch, X: Any, y: Any,
        sample_weight: Any = None, groups: Any = None, time: Any = None, data: Any = None,
    ) -> Fitting[Matrix | None]:  # fmt: skip
        """It returns what `_outputs(X)` would, if the fit has already worked that out."""
        self.__dict__.pop("diagnosis_", None)  # a fit that raises leaves nothing half fitted
        standardize = checks.flag("standardize", self.standardize)
        self._columns = Columns(holes=standardize)
        sample = read_observations(self._columns, X, y, sample_weight, groups, data, time)
        if type(X) is np.ndarray:  # it has no names, and scikit-learn is slow to find that out
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
        else:
            validate_data(self, X, skip_check_array=True)
        self._n, self._count = len(sample.y), sample.count
        self._counts = sample.dependence.counts
        settings = self._settings(self._n, batch)
        self._encoder = Encoder(self._columns, standardize)
        x, self._cautions = self._encoder.repair(sample)
        z, n_linear = self._encoder.fit(x, sample.weights)
        problem = self._problem(z, n_linear, sample)
        check_outputs(self._given_sieve, problem.n_outputs)
        settings = replace(settings, outputs=problem.outputs) if problem.outputs else settings
        problem = self._encoder.with_level_effects(problem, x, settings.seed)
        self._ensemble = yield from fit_ensemble(problem, settings)
        self.networks_ = self._ensemble.networks
        self.sieve_ = self._given_sieve or self.networks_.sieve
        # Two values that float32 cannot tell apart may lie at the two ends of a ramp.
        outputs = yield from self._mean_outputs(
            problem.z if self._ensemble.ramps else problem.inputs
        )
        self._finish(problem, outputs, batch.diagnose)
        self._review(problem, settings, self._training_scores(outputs), batch.diagnose)
        # Weights can drop or repeat rows, and a row's own level effects come from other folds.
        return outputs if sample_weight is None and not self._encoder.has_level_effects else None

    def _review(self, problem: Problem, settings: Settings, scores: Matrix, fully: bool) -> None:
        """Sets the warnings and `diagnosis_`. A fit that validated nothing does not suffer from
        undeclared time, so it leaves that warning to a standard error."""
        is_validated, self._undeclared = self._ensemble.held_out is not None, None
        if self._count is None and (is_validated or fully):
            residuals = problem.working_residuals(self._ensemble.out_of_fold(scores))
            of_constant = problem.working_residuals(problem.constant_scores())
            self._undeclared = undeclared_dependence(
                residuals, of_constant, problem.z, problem.y, problem.dependence
            )
        self._cautions += [self._undeclared] if self._undeclared and is_validated else []
        if is_validated:  # a fitted model keeps no data
            self._ensemble = replace(self._ensemble, held_out=None)
        verdict = judge(problem, settings, self._ensemble, scores)
        self._warnings = as_warnings(verdict.failure) + self._cautions
        self.diagnosis_ = diagnose(problem, self._ensemble, verdict) if fully else None

    def _settings(self, n: int, batch: Batch) -> Settings:
        if n not in batch.by_size:
            batch.by_size[n] = (
                *self._sieves(n),
                optimizer_for(self.optimizer, n),
                self._n_networks(n),
            )
        self._given_sieve, sieve, optimizer, n_networks = batch.by_size[n]
        return Settings(
            n, sieve, optimizer, self.init, n_networks, self._seed(), None, self.standardize
        )

    def _sieves(self, n: int) -> tuple[Sieve | None, Sieve | None]:
        """The user's, and the networks' own: a clip is in y's units, and for their average."""
        if self.sieve is None:
            return None, None
        sieve = self.sieve(n) if callable(self.sieve) else self.sieve
        if not isinstance(sieve, Sieve):
            checks.refuse("sieve", "a Sieve, a function from n to a Sieve, or None", self.sieve)
        if sieve.bound and len(sieve.bound.radii(len(sieve.widths))) > 1:
            checks.refuse("sieve", "bounded by single radii in an estimator", sieve)
        return sieve, replace(sieve, clip=None, outputs=None)

    def _n_networks(self, n: int) -> int:
        n_networks = default_n_networks(n) if self.n_networks is None else self.n_networks
        return checks.integer("n_networks", n_networks, high=2**15)

    def _inputs(self, X: Any) -> Matrix:
        """`network_inputs` without the ramps, which take more memory."""
        if not self.__sklearn_is_fitted__():  # the check itself costs as much as a prediction
            check_is_fitted(self)
        named = hasattr(self, "feature_names_in_") or type(X) is not np.ndarray
        if named and self._columns.is_frame(X):
            validate_data(self, X, skip_check_array=True, reset=False)
        x = self._columns.read(X)
        if not self._columns.is_frame(X) and (named or x.numbers.shape[1] != self.n_features_in_):
            validate_data(self, x.numbers, skip_check_array=True, reset=False)
        return self._encoder(x)

    def _outputs(self, X: Any) -> Fitting[Matrix]:
        return self._mean_outputs(self._inputs(X))

    def _evaluate(self, z: Matrix) -> Matrix:
        """`_mean_outputs` outside any batch."""
        return run(self._mean_outputs(z), nearest_device(self.networks_.device), self.n_jobs)

    def _mean_outputs(self, z: NDArray[Any]) -> Fitting[Matrix]:
        """The mean of each output's networks, times the ensemble's factor."""
        outputs, ramps, means = len(self._ensemble.offsets), self._ensemble.ramps, []
        for start in range(0, len(z), _ROWS_AT_ONCE):
            stop = min(start + _ROWS_AT_ONCE, len(z))
            rows = None if stop - start == len(z) else np.arange(start, stop)
            sample = (ramps(z[start:stop]), None) if ramps else (z, rows)
            (each,) = yield [Prediction(self.networks_, *sample)]
            means.append(each.reshape(outputs, -1, each.shape[1]).mean(axis=1, dtype=float).T)
        scores: Matrix = self._ensemble.factor * np.concatenate(means)
        return scores

    def _clip(self, scores: Matrix) -> Matrix:
        return scores if self.sieve_.clip is None else scores.clip(*self.sieve_.clip)

    def _problem(self, z: Matrix, n_linear: int, sample: Observations) -> Problem:
        raise NotImplementedError

    def _finish(self, problem: Problem, outputs: Matrix, diagnose: bool) -> None:
        """Sets `intercept_`."""
        raise NotImplementedError

    def _values(self, outputs: Matrix) -> NDArray[Any]:
        """Its estimate of the regression function, which is what a study scores."""
        raise NotImplementedError

    def _training_scores(self, outputs: Matrix) -> Matrix:
        raise NotImplementedError

    def _estimates(self) -> list[str]:
        """The summary's lines on the loss's own coefficients."""
        return []

    def _error(self) -> tuple[str, Callable[[float], float]]:
        """The name of the summary's error, and how to get it from a problem's risk."""
        raise NotImplementedError


def check_outputs(sieve: Sieve | None, needed: int) -> None:
    if sieve and sieve.outputs not in (None, needed):
        raise ValueError(
            f"the sieve has outputs={sieve.outputs}, but this fit needs {needed}. Leave them out "
            "of the sieve, and it gets that many"
        )

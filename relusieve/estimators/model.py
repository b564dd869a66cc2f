"""`SieveModel`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from relusieve import checks
from relusieve.data import Matrix, Observations, numeric, per_row, read_data
from relusieve.estimators.base import SieveEstimator
from relusieve.fitting import Model, Objective, Problem
from relusieve.losses import LossLike, Quantile, Shapes, Signature, as_loss
from relusieve.sieve import Sieve


@dataclass(eq=False, repr=False, kw_only=True)
class SieveModel(SieveEstimator):
    """Any model with a network inside, given by its loss for one row.

    The networks are validated and averaged as `SieveRegressor`'s are. They start from the best
    constant, in units that the loss itself suggests.

    Parameters
    ----------
    loss : function
        Of the outputs f, of y, and by name of `fit`'s data and the coefficients, as in `train`.
    outputs : int, optional
        The length of f. By default f is one number, unless the sieve has `outputs`.
    coefficients : dict, optional
        The starting value of each: a number, or a list of them.
    sieve : Sieve, or a function from n to one, optional
        For the scaled inputs and outputs, except that its `clip` is in f's units.
    optimizer : Nadam or Adam, or a function from n to one, optional
    init : str or layers
        As in `train`.
    n_networks : int, optional
        How many to average: by default 8, or 4 from 50,000 rows on.
    standardize : bool
        False gives X, y, the data and the coefficients to the networks as they are.
    random_state : int, RandomState or None
    device, n_jobs
        As in `train`.

    Attributes
    ----------
    coefficients_ : dict
        A number or an array for each. One that the model cannot tell from f or from the others, as
        the shift in f + shift, stays at its start, and `summary` says so.
    sieve_ : Sieve
    networks_ : Networks
        They have one output each, and come output after output.
    scale_ : array of (outputs, outputs)
        f is this matrix times the mean of each output's networks, plus `intercept_`.
    intercept_ : array of (outputs,)
    diagnosis_ : Diagnosis
        The figures behind `summary`.

    References
    ----------
    Chen, X. (2007). Large sample sieve estimation of semi-nonparametric models. *Handbook of
    Econometrics* 6B.

    Examples
    --------
    A partially linear median, in which the dose depends on x and has an effect of 2:

    >>> import numpy as np
    >>> import relusieve as rs
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-2, 2, 300)
    >>> dose = x**2 + rng.normal(size=300)
    >>> y = 2 * dose + 3 * np.abs(x) + rng.normal(0, 0.2, 300)
    >>> def median(f, y, dose, effect):
    ...     return abs(y - f - effect * dose)
    >>> model = rs.SieveModel(median, coefficients={"effect": 0.0}, random_state=0)
    >>> model = model.fit(x[:, None], y, data={"dose": dose})
    >>> round(model.coefficients_["effect"], 1), model.predict([[1.0]]).round().tolist()
    (2.0, [3.0])
    """

    loss: LossLike = field(kw_only=False)
    outputs: int | None = None
    coefficients: Mapping[str, ArrayLike] | None = None

    def fit(
        self, X: Any, y: Any,
        sample_weight: Any = None, groups: Any = None, time: Any = None, data: Any = None,
    ) -> Self:  # fmt: skip
        """Fit the networks and the coefficients. A failed fit warns.

        Parameters
        ----------
        X : array of (n, d), or a pandas or Polars frame
            The networks' inputs.
        y : array of (n,)
        sample_weight : array of (n,), optional
        groups : array of (n,) or (n, 2), or a frame, optional
            Each row's cluster, in one way or two. Validation keeps a cluster in one fold.
        time : array of (n,), optional
            Each row's period, as numbers or dates; by default any dates in X's index. Validation
            holds out blocks of periods.
        data : dict or frame, optional
            The loss's other arguments, each of (n,), or of (n, k) for a sequence of k.

        Returns
        -------
        self
        """
        return self._fit_each([self], [(X, y, sample_weight, groups, time, data)], True)[0]

    def predict(self, X: Any) -> Matrix:
        """The loss's f at each row of X.

        Parameters
        ----------
        X : array or frame, with the columns of `fit`

        Returns
        -------
        array of (n,), or (n, outputs)
        """
        return self._values(self._evaluate(self._inputs(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None, data: Any = None) -> float:
        """The mean loss, negated so that more is better.

        Parameters
        ----------
        X, y, sample_weight, data
            As in `fit`.

        Returns
        -------
        float
        """
        f, signature = self.predict(X), self._signature
        n = len(f)
        columns = read_data(data, n, X=X, y=y, sample_weight=sample_weight)
        if (given := _shapes(columns, 1)) != signature.data:
            raise ValueError(
                f"data must have the names and shapes of fit, {dict(signature.data)}, "
                f"not {dict(given)}"
            )
        weights = None if sample_weight is None else per_row("sample_weight", sample_weight, n)
        y = numeric(per_row("y", y, n))
        losses = self._loss.tape(signature).loss(f, y, columns, self.coefficients_)
        return -float(np.average(losses, weights=weights))

    def _problem(self, z: Matrix, n_linear: int, sample: Observations) -> Problem:
        starts = _starts(self.coefficients)
        self._signature = Signature(self._count_outputs(), _shapes(sample.data, 1), _shapes(starts))
        self._loss = as_loss(self.loss, self._signature)
        sample = replace(sample, y=numeric(sample.y))
        objective = Objective.of(self._loss, self._signature, sample)
        start = np.hstack([np.empty(0), *starts.values()])
        return Model.of(z, n_linear, sample.dependence, objective, start, self.standardize)

    def _count_outputs(self) -> int | None:
        if self.outputs is not None:
            return Sieve([1], outputs=self.outputs).outputs  # which checks it
        if isinstance(self.loss, Quantile) and self.loss.outputs:
            return self.loss.outputs
        return self._given_sieve.outputs if self._given_sieve else None

    def _finish(self, problem: Problem, outputs: Matrix, diagnose: bool) -> None:
        assert isinstance(problem, Model)
        size, frame = problem.n_outputs, problem.frame
        self._offset = np.r_[np.zeros(size), self._ensemble.coefficients]
        if self.standardize:
            held = self._ensemble.orthogonal.values
            self._offset += problem.offset(self._training_scores(outputs), held)
        self.intercept_, coefficients = np.split(frame.point(self._offset), [size])
        named = self._signature.coefficients.split(coefficients)
        self.coefficients_ = {name: v if v.ndim else float(v) for name, v in named.items()}
        self._moved = self._signature.coefficients.split(frame.is_free[size:])
        self._directions, self._loss_units = frame.directions[:size, :size], problem.loss_units
        self.scale_ = self._ensemble.factor * self._directions

    def _values(self, outputs: Matrix) -> Matrix:
        f = self._clip(np.einsum("ij,kj->ik", outputs, self._directions) + self.intercept_)
        return f if self._signature.outputs else f[:, 0]

    def _training_scores(self, outputs: Matrix) -> Matrix:
        scores = np.pad(outputs, [(0, 0), (0, len(self._ensemble.coefficients))])
        scores += self._offset
        return scores

    def _estimates(self) -> list[str]:
        def shown(value: float, moved: bool) -> str:
            return f"{value:.6g}" + ("" if moved else " (its start: it is not identified)")

        return [
            f"{name} = " + ", ".join(map(shown, np.ravel(values), self._moved[name].ravel()))
            for name, values in self.coefficients_.items()
        ]

    def _error(self) -> tuple[str, Callable[[float], float]]:
        origin, unit = self._loss_units
        return "loss", lambda risk: origin + unit * risk


def _starts(coefficients: Any) -> dict[str, Matrix]:
    """Sorted by name."""
    named = {} if coefficients is None else coefficients
    if not isinstance(named, Mapping) or not all(isinstance(name, str) for name in named):
        checks.refuse("coefficients", "a dict from the loss's arguments to their starts", named)
    starts = {}
    for name in sorted(named):
        label, given = f"coefficients[{name!r}]", named[name]
        values = [checks.real(f"each start in {label}", each) for each in checks.listed(given)]
        if not values:
            checks.refuse(label, "a number, or a list of them", given)
        starts[name] = np.array(values if checks.is_sequence(given) else values[0])
    return starts


def _shapes(named: dict[str, Matrix], leading_axes: int = 0) -> Shapes:
    return Shapes((name, values.shape[leading_axes:]) for name, values in named.items())

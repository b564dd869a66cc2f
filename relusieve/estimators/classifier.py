"""`SieveClassifier`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from relusieve.data import Matrix, Observations
from relusieve.estimators.base import SieveEstimator
from relusieve.fitting import Classification, Multinomial, Problem, log_probabilities

MOST_CLASSES = 200  # beyond these, y is hardly a label


class SieveClassifier(ClassifierMixin, SieveEstimator):
    """An average of weight-bounded networks under the logistic loss, chosen by cross-validation.

    Three or more classes share networks with an output for each, under the softmax loss.

    Parameters
    ----------
    sieve : Sieve, or a function from n to one, optional
        For the scaled inputs. Its `clip` truncates the logits.
    optimizer : Nadam or Adam, or a function from n to one, optional
    init : str or layers
        As in `train`.
    n_networks : int, optional
        How many to average for each logit: by default 8, or 4 from 50,000 rows on.
    standardize : bool
        False gives X to the networks as it is.
    random_state : int, RandomState or None
    device, n_jobs
        As in `train`.

    Attributes
    ----------
    classes_ : array
    sieve_ : Sieve
    networks_ : Networks
        Each lies in `sieve_`. They come class after class, or for the second of two classes. A
        logit is `scale_` times the mean of its networks, plus its `intercept_`.
    scale_ : float
    intercept_ : array
    diagnosis_ : Diagnosis
        The figures behind `summary`.

    References
    ----------
    Lugosi and Zeger. Nonparametric estimation using neural networks.

    Examples
    --------
    >>> import numpy as np
    >>> import relusieve as rs
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (200, 1))
    >>> y = np.where(np.abs(X[:, 0]) < 1, "inside", "outside")
    >>> rs.SieveClassifier(random_state=0).fit(X, y).predict([[0.0], [1.8]]).tolist()
    ['inside', 'outside']
    """

    def decision_function(self, X: Any) -> Matrix:
        """Each class's logit at each row of X; with two classes, the second's alone.

        Parameters
        ----------
        X : array or frame, with the columns of `fit`

        Returns
        -------
        array of (n, classes), or (n,)
        """
        logits = self._logits(self._evaluate(self._inputs(X)))
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_log_proba(self, X: Any) -> Matrix:
        """The logarithm of each class's probability, in the order of `classes_`.

        Parameters
        ----------
        X : array or frame, with the columns of `fit`

        Returns
        -------
        array of (n, classes)
        """
        return self._log_probabilities(self._evaluate(self._inputs(X)))

    def predict_proba(self, X: Any) -> Matrix:
        """Each class's probability, in the order of `classes_`.

        Parameters
        ----------
        X : array or frame, with the columns of `fit`

        Returns
        -------
        array of (n, classes)
        """
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class at each row of X.

        Parameters
        ----------
        X : array or frame, with the columns of `fit`

        Returns
        -------
        array of (n,)
        """
        return self._most_probable(self.predict_log_proba(X))

    def _logits(self, outputs: Matrix) -> Matrix:
        return self._clip(outputs + self.intercept_)

    def _log_probabilities(self, outputs: Matrix) -> Matrix:
        with np.errstate(invalid="ignore"):
            return log_probabilities(self._logits(outputs))

    def _most_probable(self, logs: Matrix) -> NDArray[Any]:
        if np.isnan(logs).any():
            raise ValueError("there is no class to predict, because the networks give NaN")
        return np.asarray(self.classes_[logs.argmax(axis=1)])

    def _values(self, outputs: Matrix) -> NDArray[Any]:
        logs = self._log_probabilities(outputs)
        return np.exp(logs)[:, 1] if len(self.classes_) == 2 else self._most_probable(logs)

    def _problem(self, z: Matrix, n_linear: int, sample: Observations) -> Problem:
        y = sample.y
        if y.dtype == object and not isinstance(y[0], str):  # a nullable column's booleans, say
            y = np.array(y.tolist())
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if not 2 <= (count := len(self.classes_)) <= MOST_CLASSES:
            raise ValueError(f"y has {count} class(es), and must have from 2 to {MOST_CLASSES}")
        kind = Classification if count == 2 else Multinomial
        return kind(z, n_linear, labels, sample.weights, sample.dependence, count)

    def _finish(self, problem: Problem, outputs: Matrix, diagnose: bool) -> None:
        self.scale_, self.intercept_ = self._ensemble.factor, self._ensemble.offsets

    def _training_scores(self, outputs: Matrix) -> Matrix:
        return self._logits(outputs)

    def _error(self) -> tuple[str, Callable[[float], float]]:
        return "log loss", lambda risk: risk

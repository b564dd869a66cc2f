"""`LinearityTest`."""

from relusieve.fitting import Fitting
from relusieve.inference.base import Inference
from relusieve.inference.covariance import along_learnt
from relusieve.inference.crossfit import Learner
from relusieve.table import Table


class LinearityTest(Inference):
    r"""Whether the conditional mean of y is linear in X's columns, against the sieve.

    Networks try to predict a linear model's residuals out of fold (after Shah and Bühlmann).
    `summary()` has one row: statistic, and its one-sided p_value.

    Parameters
    ----------
    n_repeats : int
        How many random splits into folds are averaged.
    optimizer : Nadam or Adam, or a function from n to one, optional
        For every network. By default validation chooses how long to train.
    random_state : int, RandomState or None
    device, n_jobs
        As in `train`.

    Notes
    -----
    Let r be least squares' residuals of y on X, and h those of the cross-fitted networks' fit. Then

    .. math:: T = \sum_i r_i h_i \Big/ \sqrt{2 \sum_i (r_i h_i - \overline{r h})^2}.

    The 2 is there because each row also helped to learn the others' h. The denominator also has the
    manual's terms for clusters, few events and bias.

    References
    ----------
    Shah and Bühlmann (2018). Goodness-of-fit tests for high dimensional linear models.

    Examples
    --------
    >>> import numpy as np
    >>> import relusieve as rs
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 2))
    >>> y = X[:, 0] * X[:, 1] + rng.normal(0, 0.3, 200)
    >>> test = rs.LinearityTest(n_repeats=1, random_state=0).fit(X, y)
    >>> bool(test.summary().p_value["linearity"] < 0.01)
    True
    """

    def _infer(self, learner: Learner) -> Fitting[Table]:
        data = learner.data
        line, networks = (yield from self._outcome(learner)).parts
        null = data.series.fit(data.z)
        direction = null.residuals(networks - line)
        statistic, p_value, df = along_learnt(data, null.residuals(data.y), direction)
        return Table({"statistic": statistic, "p_value": p_value, "df": df}, ["linearity"])

"""The scikit-learn regressor and classifier."""

from relusieve.estimators.base import SieveEstimator
from relusieve.estimators.blas import one_blas_thread
from relusieve.estimators.classifier import SieveClassifier
from relusieve.estimators.method import SieveMethod
from relusieve.estimators.regressor import SieveRegressor

__all__ = ["SieveClassifier", "SieveEstimator", "SieveMethod", "SieveRegressor", "one_blas_thread"]

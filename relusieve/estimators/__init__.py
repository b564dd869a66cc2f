"""The scikit-learn regressor and classifier."""

from relusieve.estimators.base import SieveEstimator
from relusieve.estimators.classifier import SieveClassifier
from relusieve.estimators.regressor import SieveRegressor
from relusieve.estimators.stacked import can_stack, fit_stacked

__all__ = ["SieveClassifier", "SieveEstimator", "SieveRegressor", "can_stack", "fit_stacked"]

"""The scikit-learn regressor and classifier, and the model of any loss."""

from relusieve.estimators.base import SieveEstimator
from relusieve.estimators.classifier import SieveClassifier
from relusieve.estimators.model import SieveModel
from relusieve.estimators.regressor import SieveRegressor
from relusieve.estimators.stacked import can_stack, fit_stacked

__all__ = [
    "SieveClassifier",
    "SieveEstimator",
    "SieveModel",
    "SieveRegressor",
    "can_stack",
    "fit_stacked",
]

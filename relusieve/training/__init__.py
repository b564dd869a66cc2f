"""Training many networks at once. Nothing above this package knows that there are two devices."""

from relusieve.training.batching import Request, train_together
from relusieve.training.devices import (
    describe_devices,
    device_adoption,
    device_capacity,
    device_name,
    nearest_device,
)
from relusieve.training.initialisers import Init
from relusieve.training.nadam import Adam, Nadam
from relusieve.training.networks import Networks
from relusieve.training.parameters import Layers
from relusieve.training.predicting import Prediction, predict_together
from relusieve.training.samples import Samples
from relusieve.training.threads import check_interruption, count_workers, interrupt_on
from relusieve.training.trainer import DivergenceWarning, train

__all__ = [
    "Adam",
    "DivergenceWarning",
    "Init",
    "Layers",
    "Nadam",
    "Networks",
    "Prediction",
    "Request",
    "Samples",
    "check_interruption",
    "count_workers",
    "describe_devices",
    "device_adoption",
    "device_capacity",
    "device_name",
    "interrupt_on",
    "nearest_device",
    "predict_together",
    "train",
    "train_together",
]

"""Thousands of small, weight-bounded neural networks at once, for statisticians."""

from importlib import import_module
from pathlib import Path
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

from relusieve.installation import check_kernels

# In a checkout this folder hides the installed package, which alone has the compiled kernels.
__path__ = extend_path(__path__, __name__)
check_kernels(Path(__file__).parent)

if TYPE_CHECKING:
    from relusieve.estimators import SieveClassifier, SieveModel, SieveRegressor
    from relusieve.inference import (
        AverageEffects,
        EffectCurve,
        LinearityTest,
        OverlapWarning,
        SignificanceTest,
    )
    from relusieve.losses import Lp, Quantile
    from relusieve.montecarlo import (
        Design,
        Sample,
        Study,
        StudyWarning,
        Table,
        plots,
        rerun,
        schedule_report,
        simulate,
    )
    from relusieve.sieve import Box, Complexity, OutputLp, Sieve, UnitL1, schedules
    from relusieve.training import Adam, DivergenceWarning, Nadam, Networks, train

    __version__: str

__all__ = [
    "Adam",
    "AverageEffects",
    "Box",
    "Complexity",
    "Design",
    "DivergenceWarning",
    "EffectCurve",
    "LinearityTest",
    "Lp",
    "Nadam",
    "Networks",
    "OutputLp",
    "OverlapWarning",
    "Quantile",
    "Sample",
    "Sieve",
    "SieveClassifier",
    "SieveModel",
    "SieveRegressor",
    "SignificanceTest",
    "Study",
    "StudyWarning",
    "Table",
    "UnitL1",
    "plots",
    "rerun",
    "schedule_report",
    "schedules",
    "simulate",
    "train",
]

# Lightest first: a name loads only the subpackages up to its own.
_SUBPACKAGES = ("sieve", "losses", "training", "estimators", "inference", "montecarlo")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return globals().setdefault(name, import_module("importlib.metadata").version(__name__))
    for subpackage in _SUBPACKAGES if name in __all__ else ():
        module = import_module(f"{__name__}.{subpackage}")
        if name in module.__all__:
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

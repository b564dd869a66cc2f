"""Effects, tests and bands, each cross-fitted and debiased."""

from relusieve.inference.base import OverlapWarning
from relusieve.inference.curve import EffectCurve
from relusieve.inference.effects import AverageEffects
from relusieve.inference.linearity import LinearityTest
from relusieve.inference.significance import SignificanceTest

__all__ = ["AverageEffects", "EffectCurve", "LinearityTest", "OverlapWarning", "SignificanceTest"]

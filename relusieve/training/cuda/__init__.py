"""The GPU: one thread block per network, through CuPy and NVRTC."""

from relusieve.training.cuda.card import CardFailureError, Cuda, brief

__all__ = ["CardFailureError", "Cuda", "brief"]

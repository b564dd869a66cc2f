"""What is timed: the papers' shapes under their own protocols, and shapes with nothing to skip."""

from dataclasses import dataclass

import numpy as np

import relusieve as rs
from relusieve.paper.targets import NOISE, sigmoid


@dataclass(frozen=True)
class Workload:
    inputs: int
    depth: int
    width: int
    batch: int
    n: int
    epochs: int  # the paper's, or as many as make 100,000 steps
    activation: str = "relu"
    learning_rate: float = 1e-3
    epsilon: float = 1e-7

    def __str__(self):
        return f"{self.activation} d={self.inputs} {self.depth}x{self.width} batch {self.batch}"

    @property
    def steps(self):
        return self.epochs * -(-self.n // self.batch)

    def sieve(self, bound=None):
        return rs.Sieve([self.width] * self.depth, self.activation, bound)

    def optimizer(self):
        return rs.Nadam(self.learning_rate, self.batch, self.epochs, self.epsilon)

    def data(self, networks, n=None):
        """Each network has its own sample, as in a Monte Carlo study."""
        rng, n = np.random.default_rng(0), n or self.n
        x = rng.random((networks, n, self.inputs), np.float32)
        if self.inputs == 1:
            f0 = sigmoid(x[..., 0])
        else:
            used = x[..., :12]
            f0 = (used[..., :-2] * np.sin(used[..., 1:-1] + used[..., 2:])).sum(axis=-1)
        return x, (f0 + rng.normal(0, NOISE, f0.shape)).astype(np.float32)


PAPER = [
    Workload(1, 2, 21, 32, n=2_000, epochs=32),
    Workload(1, 2, 76, 32, n=50_000, epochs=32),
    Workload(1, 2, 190, 32, n=500_000, epochs=6),
    Workload(1, 5, 60, 4, n=2_000, epochs=40),
    Workload(1, 6, 115, 4, n=50_000, epochs=8),
    Workload(1, 7, 150, 4, n=200_000, epochs=2),
    Workload(500, 2, 32, 1, n=2_000, epochs=50, learning_rate=1e-4, epsilon=1.0),
]
DEFAULT = Workload(10, 5, 16, 32, n=5_000, epochs=32, activation="elu")  # most of a default fit
# The corners of real use, on which nothing was tuned.
CORNERS = [
    Workload(1, 1, 8, 1, n=100, epochs=1000),
    Workload(2, 2, 6, 1024, n=1_000_000, epochs=4),
    Workload(500, 1, 12, 256, n=30_000, epochs=8),
    Workload(500, 2, 64, 1024, n=20_000, epochs=8),
    Workload(40, 2, 300, 512, n=10_000, epochs=4, activation="tanh"),
    Workload(60, 3, 400, 2, n=1_000, epochs=2),
    Workload(5, 12, 10, 10, n=300, epochs=300, activation="elu"),
]
DENSE = [
    Workload(1, 1, 53, 32, n=20_000, epochs=32, activation="sigmoid"),
    Workload(7, 3, 45, 16, n=5_000, epochs=32, activation="elu"),
    Workload(20, 2, 100, 128, n=20_000, epochs=16, activation="tanh"),
    Workload(3, 4, 70, 3, n=3_000, epochs=10, activation="elu"),
]

"""What is refused before any work: a design that nobody could repeat, `data` that would be lost,
and a function that is no method."""

from typing import Any

from relusieve.montecarlo.draws import draw, first_samples
from relusieve.montecarlo.experiment import Experiment, Experiments, design_name, designs_of
from relusieve.montecarlo.methods import is_function
from relusieve.montecarlo.randomness import check_function, check_randomness
from relusieve.montecarlo.recording import recorded
from relusieve.montecarlo.replication import fit_one
from relusieve.montecarlo.routing import data_taken, reaches
from relusieve.montecarlo.sample import MisuseError
from relusieve.montecarlo.scoring import estimates


def check_designs(experiments: Experiments, sizes: list[int], replications: int) -> None:
    for label, design in designs_of(experiments).items():
        own = [each for key, each in experiments.items() if key.design == label]
        try:
            check_randomness(design, own[0].seed, sizes, replications)
            _check_data(own, sizes[0])
        except MisuseError as error:
            if label is None:
                raise
            raise MisuseError(f"in the {design_name(label)}, {error}") from None


def try_function(job: Experiment, n: int) -> None:
    """On the first sample. If it raises there, that is for the replication's row to say."""

    def call() -> Any:
        return estimates(job.key, fit_one(job, draw(job.design, job.seed, n, index)))

    for index, _ in first_samples(job.design, job.seed, n):  # noqa: B007
        try:
            with recorded():
                return check_function(job.key.method, job.method, call)
        except MisuseError:
            raise
        except Exception:
            return None


def _check_data(jobs: list[Experiment], n: int) -> None:
    _, sample = next(first_samples(jobs[0].design, jobs[0].seed, n), (0, None))
    if sample is None or sample.data is None:
        return
    lost = set(sample.data)
    for job in jobs:
        if is_function(job.method) or reaches(job.method, "data"):
            lost -= set(data_taken(job.method, sample.data))
    if lost:
        names = [name for name in sample.data if name in lost]
        raise MisuseError(
            f"the sample has data {names}, which no method takes. It is for a function, a fit with "
            "`data`, or a SieveModel whose loss names it."
        )

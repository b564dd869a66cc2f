"""Monte Carlo studies: designs, the runner, its checkpoint, and what to make of the results."""

from relusieve.montecarlo import plots
from relusieve.montecarlo.design import Design
from relusieve.montecarlo.notes import StudyWarning
from relusieve.montecarlo.replication import rerun
from relusieve.montecarlo.runner import simulate
from relusieve.montecarlo.sample import Sample
from relusieve.montecarlo.study import Study
from relusieve.montecarlo.theorems import schedule_report
from relusieve.table import Table

__all__ = [
    "Design",
    "Sample",
    "Study",
    "StudyWarning",
    "Table",
    "plots",
    "rerun",
    "schedule_report",
    "simulate",
]

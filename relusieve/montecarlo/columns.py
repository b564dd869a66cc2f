"""The names in a study's results."""

from typing import Any

Row = dict[str, Any]

LABELS = ("method", "n", "replication", "feature", "status", "reason")
SCORES = ("rho2", "q_n", "centered_sum", "test_rho2")
CONTEXT = ("noise_variance", "n_parameters", "log_c_star", "release", "backend")
# In a replication's first stored row, but not in the results.
WARNINGS, DIAGNOSES, MACHINE = "_warnings", "_diagnoses", "_machine"
HIDDEN = (WARNINGS, DIAGNOSES, MACHINE)


def truth_column(name: str) -> str:
    """Where each replication's own true value of a statistic or a feature is."""
    return f"truth[{name}]"


def own_truths(columns: Any) -> list[str]:
    """The names that have a `truth_column` among these."""
    return [each[6:-1] for each in map(str, columns) if each == truth_column(each[6:-1])]


def levels(columns: Any, *names: str) -> list[str]:
    """Those by which rows are grouped: the design first, if there are several."""
    return [name for name in ("design", *names) if name in columns]

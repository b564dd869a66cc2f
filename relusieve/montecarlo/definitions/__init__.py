"""The definition of a design, method or statistic: its code and every value that it can reach."""

from relusieve.montecarlo.definitions.comparison import Path, edits, same, working_state
from relusieve.montecarlo.definitions.libraries import is_users
from relusieve.montecarlo.definitions.objects import captured_generators, describe

__all__ = ["Path", "captured_generators", "describe", "edits", "is_users", "same", "working_state"]

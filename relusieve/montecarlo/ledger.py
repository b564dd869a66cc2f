"""What became of each replication of a batch: its rows, or its failure, and its warnings."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar
from warnings import WarningMessage

from relusieve.fitting import Fitting
from relusieve.montecarlo import failures
from relusieve.montecarlo.columns import WARNINGS, Row
from relusieve.montecarlo.draws import Draw, draw
from relusieve.montecarlo.experiment import Experiment
from relusieve.montecarlo.sample import MisuseError
from relusieve.training import check_interruption

Result = TypeVar("Result")

_MOST_WARNINGS, _LONGEST_WARNING = 10, 500  # that are kept of a replication


class Ledger:
    """It takes each step's warnings out of the thread's `log`."""

    def __init__(self, job: Experiment, n: int, log: list[WarningMessage]) -> None:
        self.job, self.n, self.log = job, n, log
        self.rows: dict[int, list[Row]] = {}
        self.remarks: dict[int, Row] = defaultdict(dict)

    def draw(self, index: int) -> Draw | None:
        return self.attempt(index, draw, self.job.design, self.job.seed, self.n, index)

    def attempt(self, index: int, step: Callable[..., Result], *arguments: Any) -> Result | None:
        """The step's result, or None if it raises: then the replication has failed."""
        check_interruption()
        already = len(self.log)
        try:
            return step(*arguments)
        except (MisuseError, MemoryError):  # neither is this replication's own doing
            raise
        except Exception as error:
            self.rows[index] = [{"status": "failed", "reason": failures.reason(error)}]
            return None
        finally:
            if len(self.log) > already:
                self.keep_warnings(index, self.log[already:])
                del self.log[already:]

    def watched(self, index: int, steps: Fitting[None]) -> Fitting[None]:
        """The same steps, each as an `attempt`."""

        def advance(reply: Any) -> Any:
            try:
                return steps.send(reply)
            except StopIteration:
                return None

        asked = self.attempt(index, advance, None)
        while asked is not None:
            asked = self.attempt(index, advance, (yield asked))

    def keep_warnings(self, index: int, issued: list[WarningMessage]) -> None:
        texts = [f"{each.category.__name__}: {each.message}"[:_LONGEST_WARNING] for each in issued]
        if texts:
            every = dict.fromkeys(self.remarks[index].get(WARNINGS, []) + texts)
            self.remarks[index][WARNINGS] = list(every)[:_MOST_WARNINGS]

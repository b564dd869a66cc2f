"""The stages in which bounds, widths and lengths of training are compared."""

from collections.abc import Iterable

from relusieve.fitting.candidates import Linear, Tuning
from relusieve.fitting.cross_validation import CrossValidation
from relusieve.fitting.defaults import LONG, MEDIUM, N_BOUNDS, ROWS_PER_INPUT, SHORT, Budget
from relusieve.fitting.scheduler import Fitting
from relusieve.fitting.selection import OutOfFold


def staged_search(cv: CrossValidation, line: Linear, budget: Budget) -> Fitting[bool]:
    """Tries the bounds briefly, the best for longer, and the very best longer again if that paid.

    The results are left in `cv`. It returns whether training settled, which it did unless the
    longest still gained clearly. `line` is the best linear model.
    """

    def result(tuning: Tuning) -> OutOfFold:
        return cv.results[cv.settings.candidate(tuning)]

    def rank(grid: Iterable[Tuning]) -> Fitting[list[Tuning]]:
        """Those that did not diverge, best first."""
        candidates = {tuning: cv.settings.candidate(tuning) for tuning in grid}
        yield from cv.try_networks(candidates.values())
        finite = [tuning for tuning, each in candidates.items() if each in cv.results]
        return sorted(finite, key=lambda tuning: result(tuning).risk)

    def paid(longer: list[Tuning], shorter: list[Tuning]) -> bool:
        return bool(longer) and result(longer[0]).advantage(result(shorter[0])) > budget.to_lengthen

    # Learning a linear model's residuals is the safer. So y itself is tried only once networks have
    # shown their worth, or if the inputs are so many that the residuals say little.
    on_residuals = cv.settings.sieve is None and cv.problem.has_residuals
    grid = [Tuning(bound, False, line if on_residuals else None, SHORT) for bound in budget.bounds]
    first = yield from rank(grid)
    if not first or result(first[0]).advantage(cv.results[line]) < budget.to_continue:
        return True
    crowded = ROWS_PER_INPUT * cv.problem.n_linear > len(cv.problem.y)
    if budget.explores and (crowded or result(first[0]).clearly_beats(cv.results[line])):
        first = yield from rank(grid + [tuning._replace(base=None) for tuning in grid])

    # A tight bound is slow to train, so the next tighter one gets a second chance.
    tighter = first[0]._replace(bound=max(first[0].bound - 1, 0))
    grid = [*first[: budget.finalists], tighter]
    if budget.explores:
        grid += [first[0]._replace(wide=True), tighter._replace(wide=True)]
    second = yield from rank(tuning._replace(length=MEDIUM) for tuning in grid)
    if not paid(second, first):
        return True

    best = second[0]._replace(length=LONG)
    third = yield from rank([best])
    if not paid(third, second):
        return True
    if budget.explores:  # a fit that is slow to come may also need more room
        looser = best._replace(bound=min(best.bound + 1, N_BOUNDS - 1), wide=False)
        third = yield from rank([best, looser])
    now, before = result(third[0]), result(second[0])
    return not (now.clearly_beats(before) and now.risk < 0.95 * before.risk)

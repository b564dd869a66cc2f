"""The stages in which bounds, widths and lengths of training are compared."""

from collections.abc import Iterable

from relusieve.fitting.candidates import Linear, Tuning
from relusieve.fitting.cross_validation import CrossValidation
from relusieve.fitting.defaults import N_BOUNDS, ROWS_PER_INPUT, SHORT, Budget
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

    def gained_much(longer: list[Tuning], shorter: list[Tuning]) -> bool:
        now, before = result(longer[0]), result(shorter[0])
        return now.clearly_beats(before) and now.risk < 0.95 * before.risk

    on_residuals = cv.settings.sieve is None and cv.problem.has_residuals
    grid = [Tuning(bound, False, line if on_residuals else None, SHORT) for bound in budget.bounds]
    first = yield from rank(grid)
    if not first or result(first[0]).advantage(cv.results[line]) < budget.to_continue:
        return True
    if budget.explores:
        grid += _neighbours(first[0])
        # Learning a linear model's residuals is the safer. So y itself is tried only once networks
        # have shown their worth, or if the inputs are so many that the residuals say little.
        if ROWS_PER_INPUT * cv.problem.n_linear > len(cv.problem.y):
            grid += [tuning._replace(base=None) for tuning in grid]
        elif result(first[0]).clearly_beats(cv.results[line]):
            grid += _neighbours(first[0]._replace(base=None))
    elif first[0] == grid[-1]:
        grid += [first[0]._replace(bound=N_BOUNDS - 1)]
    first = yield from rank(grid)

    # A tight bound is slow to train, so the next tighter one gets a second chance.
    tighter = _neighbours(first[0])[0]
    grid = [*first[: budget.finalists], tighter]
    if budget.explores:
        grid += [first[0]._replace(wide=True), tighter._replace(wide=True)]
    second = yield from rank(tuning._replace(length=budget.medium) for tuning in grid)
    if not paid(second, first):
        return True

    best = second[0]._replace(length=budget.long)
    third = yield from rank([best])
    if not third or not gained_much(third, second):
        return True
    if budget.explores:  # a fit that is slow to come may also need more room
        yield from rank([_neighbours(best)[-1]._replace(wide=False)])
    return False


def _neighbours(tuning: Tuning) -> list[Tuning]:
    """With the next tighter bound, its own, and the next looser."""
    bounds = range(max(tuning.bound - 1, 0), min(tuning.bound + 2, N_BOUNDS))
    return [tuning._replace(bound=bound) for bound in bounds]

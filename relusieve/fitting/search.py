"""The stages in which bounds, widths, inputs and lengths of training are compared."""

from collections.abc import Iterable
from dataclasses import dataclass

from relusieve.fitting.candidates import Linear, Tuning
from relusieve.fitting.cross_validation import CrossValidation
from relusieve.fitting.defaults import (
    CLEAR_ADVANTAGE,
    N_BOUNDS,
    ROWS_PER_INPUT,
    SHORT,
    TO_KEEP_RAMPS,
    Budget,
)
from relusieve.fitting.scheduler import Fitting, together
from relusieve.fitting.selection import OutOfFold

_LOOSEST = N_BOUNDS - 1


def staged_search(cv: CrossValidation, line: Linear, budget: Budget) -> Fitting[bool]:
    """Tries the bounds briefly, the best for longer, and the very best longer again if that paid.

    The results are left in `cv`. It returns whether training settled, which it did unless the
    longest still gained clearly. `line` is the best linear model.
    """
    return _Search(cv, line, budget).run()


@dataclass(frozen=True)
class _Search:
    cv: CrossValidation
    line: Linear
    budget: Budget

    def run(self) -> Fitting[bool]:
        cv, budget = self.cv, self.budget
        base = self.line if cv.settings.sieve is None and cv.problem.has_residuals else None
        coarse = yield from self.rank(Tuning(bound, False, base, SHORT) for bound in budget.bounds)
        if not coarse or self.over_line(coarse[0]) < budget.to_continue:
            return True
        fine = yield from self.rank(coarse + self.refinements(coarse))
        plain = [tuning for tuning in fine if not tuning.ramps]
        best = plain[0]
        ramped = [t for t in fine if t.ramps and self.advantage(t, best) > TO_KEEP_RAMPS]

        # A tight bound is slow to train, so the next tighter one gets a second chance.
        tighter = _neighbours(best)[0]
        finalists = [best, tighter]
        if ramped:
            finalists += [best._replace(wide=True)]
            ramped += [ramped[0]._replace(wide=True)]
        elif budget.explores and self.beats_line(best):
            finalists += [*plain[:3], best._replace(wide=True), tighter._replace(wide=True)]
        elif budget.explores:
            finalists += plain[:2]
        # Networks with and without ramps err differently, so both kinds go on, to be averaged.
        kinds = [finalists, ramped] if ramped else [finalists]
        return all((yield from together(map(self.lengthen, kinds))))

    def refinements(self, coarse: list[Tuning]) -> list[Tuning]:
        """What else deserves short training, after these, which are ranked."""
        best, problem, settings = coarse[0], self.cv.problem, self.cv.settings
        if not self.budget.explores:
            return [best._replace(bound=_LOOSEST)] if best.bound == self.budget.bounds[-1] else []
        more = _neighbours(best)
        # Learning a linear model's residuals is the safer. So y itself is tried only once networks
        # have shown their worth, or if the inputs are so many that the residuals say little.
        if ROWS_PER_INPUT * problem.n_linear > len(problem.y):
            return more + [tuning._replace(base=None) for tuning in coarse + more]
        if not self.beats_line(best):
            return more
        more += _neighbours(best._replace(base=None))
        # On a lone input, a network's own knots suffice. Beyond the sample, ramps are flat, and
        # the linear base keeps the trend.
        if settings.sieve is None and settings.standardize and problem.n_linear > 1:
            more += [best._replace(bound=_LOOSEST, ramps=True)] if problem.ramps else []
        return more

    def lengthen(self, finalists: list[Tuning]) -> Fitting[bool]:
        """Whether training settled. The first of these was the best in short training."""
        budget = self.budget
        medium = yield from self.rank(each._replace(length=budget.medium) for each in finalists)
        if not medium:
            return True
        needed = budget.to_lengthen if self.beats_line(medium[0]) else CLEAR_ADVANTAGE
        if self.advantage(medium[0], finalists[0]) <= needed:
            return True
        best = medium[0]._replace(length=budget.long)
        if not (yield from self.rank([best])):
            return True
        now, before = self.result(best), self.result(medium[0])
        # A fit that is slow to come may also need more room.
        if budget.explores and now.advantage(before) > needed and best.bound < _LOOSEST:
            yield from self.rank([best._replace(bound=best.bound + 1, wide=False)])
        return not (now.clearly_beats(before) and now.risk < 0.95 * before.risk)

    def rank(self, grid: Iterable[Tuning]) -> Fitting[list[Tuning]]:
        """Those that did not diverge, best first."""
        candidates = {tuning: self.cv.settings.candidate(tuning) for tuning in grid}
        yield from self.cv.try_networks(candidates.values())
        finite = [tuning for tuning, each in candidates.items() if each in self.cv.results]
        return sorted(finite, key=lambda tuning: self.result(tuning).risk)

    def result(self, tuning: Tuning) -> OutOfFold:
        return self.cv.results[self.cv.settings.candidate(tuning)]

    def advantage(self, tuning: Tuning, other: Tuning) -> float:
        return self.result(tuning).advantage(self.result(other))

    def over_line(self, tuning: Tuning) -> float:
        return self.result(tuning).advantage(self.cv.results[self.line])

    def beats_line(self, tuning: Tuning) -> bool:
        return self.over_line(tuning) > CLEAR_ADVANTAGE


def _neighbours(tuning: Tuning) -> list[Tuning]:
    """With the next tighter bound, its own, and the next looser."""
    bounds = range(max(tuning.bound - 1, 0), min(tuning.bound + 1, _LOOSEST) + 1)
    return [tuning._replace(bound=bound) for bound in bounds]

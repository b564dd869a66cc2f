"""Comparing bounds, sizes and training lengths by cross-validation.

Fitting is a generator: it yields the networks that it wants, and is sent them trained. So the fits
of many samples can share kernel calls.
"""

from collections.abc import Generator, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from relusieve.estimators import linear
from relusieve.estimators.candidates import LENGTHS, RUNGS, Candidate, Linear, Settings, Trained
from relusieve.estimators.columns import Matrix
from relusieve.estimators.folds import make_folds
from relusieve.estimators.tasks import EVERY_ROW, Regression, Task
from relusieve.estimators.trials import Trial
from relusieve.training import Networks, Order, train_together

Result = TypeVar("Result")
Steps = Generator[list[Order], list[Networks], Result]


def run_together(fits: Sequence[Steps[Result]], device: str, n_jobs: int) -> list[Result]:
    """Takes every fit to its end, a round of orders at a time."""
    results: dict[int, Result] = {}
    replies: dict[int, list[Networks] | None] = dict.fromkeys(range(len(fits)))
    while replies:
        wanted = {}
        for index, reply in replies.items():
            try:
                wanted[index] = next(fits[index]) if reply is None else fits[index].send(reply)
            except StopIteration as stop:
                results[index] = stop.value
        trained = iter(
            train_together([o for each in wanted.values() for o in each], device, n_jobs)
        )
        replies = {index: [next(trained) for _ in orders] for index, orders in wanted.items()}
    return [results[index] for index in range(len(fits))]


class Lesson(NamedTuple):
    """What a candidate's networks learn: their scores are base + scale * output."""

    targets: list[Matrix]  # for each output, on every row
    base: Matrix | None = None  # a linear model's coefficients
    scale: float = 1.0

    def orders(
        self,
        task: Task,
        candidate: Trained,
        settings: Settings,
        seeds: list[int],
        rows: list[np.ndarray] | None = None,
    ) -> list[Order]:
        """One for each output."""
        common = (candidate.sieve, candidate.optimizer, task.loss, settings.init, task.inputs)
        return [
            Order(*common, target, task.weights, [seed + (output << 32) for seed in seeds], rows)
            for output, target in enumerate(self.targets)
        ]


class _Point(NamedTuple):
    rung: int
    wide: bool
    base: Linear | None
    length: int


class Search:
    def __init__(self, task: Task, settings: Settings) -> None:
        self.task, self.settings = task, settings
        self.rng = np.random.default_rng(settings.seed)
        self.folds = make_folds(task, self.rng)
        self.trials: dict[Candidate, Trial] = {}
        self.plain = Linear(task.penalties[0])
        self.settled = True  # unless the longest training that was tried still gained clearly
        # Every candidate starts a fold from the same seed, which steadies their differences.
        self._seeds: list[int] = self.rng.integers(2**63, size=len(self.folds.training)).tolist()
        self._lessons: dict[tuple[Linear | None, int | None], Lesson] = {}

    def run(self) -> Steps[None]:
        """Every bound, briefly and narrowly; the best longer and wider; longer again if that paid.

        Learning a linear model's residuals is the safer, so y itself is tried only once networks
        have shown their worth, or if the inputs are so many that the residuals say little.
        """
        short, middle, long = LENGTHS
        base = self._validate_linear()
        points = [_Point(rung, False, base, short) for rung in range(RUNGS)]
        first = yield from self._rank(points)
        crowded = 5 * self.task.plain > len(self.task.y)
        if base and first and (crowded or self._trial(first[0]).convinces(self.trials[base])):
            first = yield from self._rank(points + [point._replace(base=None) for point in points])
        # A tight bound is slow to train, so the next tighter one gets a second chance.
        tighter = [point._replace(rung=max(point.rung - 1, 0)) for point in first[:1]]
        second = yield from self._rank(
            [point._replace(length=middle) for point in first[:3] + tighter]
            + [point._replace(length=middle, wide=True) for point in first[:1] + tighter]
        )
        if not self._paid(second, first):
            return
        best = second[0]._replace(length=long)
        third = yield from self._rank([best])
        if self._paid(third, second):  # a fit that is slow to come may also need more room
            looser = best._replace(rung=min(best.rung + 1, RUNGS - 1), wide=False)
            third = yield from self._rank([best, looser])
            now, before = self._trial(third[0]), self._trial(second[0])
            self.settled = not (now.convinces(before) and now.risk < 0.95 * before.risk)

    def _paid(self, longer: list[_Point], shorter: list[_Point]) -> bool:
        return bool(longer) and self._trial(longer[0]).lead(self._trial(shorter[0])) > 1

    def lesson(self, base: Linear | None, fold: int | None = None) -> Lesson:
        """What networks learn on top of `base`, from a fold's training rows or from all."""
        if (base, fold) not in self._lessons:
            task, rows = self.task, EVERY_ROW if fold is None else self.folds.training[fold]
            lesson = Lesson(task.targets, task.fit_linear(rows, base.penalty) if base else None)
            if lesson.base is not None and isinstance(task, Regression):
                residuals = task.y - linear.scores(lesson.base, task.z)[:, 0]
                scale = task.spread(residuals)
                lesson = Lesson([residuals / scale], lesson.base, scale)
            self._lessons[base, fold] = lesson
        return self._lessons[base, fold]

    def _validate_linear(self) -> Linear | None:
        """Returns the linear model for networks to build on, if they can."""
        free = self.settings.sieve is None
        models = [Linear(penalty) for penalty in self.task.penalties] if free else [self.plain]
        for model in models:
            self._record(model, [self._base_scores(model, k) for k in range(len(self._seeds))])
        best = min(models, key=lambda model: self.trials[model].risk)
        if not free or not isinstance(self.task, Regression):
            return None
        return best if self.trials[best].convinces(self.trials[self.plain]) else self.plain

    def _base_scores(self, base: Linear | None, fold: int) -> Matrix:
        coefficients, z = self.lesson(base, fold).base, self.task.z[self.folds.held_out[fold]]
        return np.zeros((len(z), 1)) if coefficients is None else linear.scores(coefficients, z)

    def _rank(self, points: Iterable[_Point]) -> Steps[list[_Point]]:
        """Validates the candidates at these points, and sorts those that did not diverge."""
        grid = {point: self.settings.candidate(*point) for point in points}
        new = [each for each in dict.fromkeys(grid.values()) if each not in self.trials]
        orders = [
            order
            for each in new
            for k, (seed, rows) in enumerate(zip(self._seeds, self.folds.training, strict=True))
            for order in self.lesson(each.base, k).orders(
                self.task, each, self.settings, [seed], [rows]
            )
        ]
        trained = iter((yield orders))
        held_out = [self.task.inputs[rows] for rows in self.folds.held_out]
        for each in new:
            scores = []
            for k, x in enumerate(held_out):
                lesson = self.lesson(each.base, k)
                outputs = [
                    next(trained).predict(x, n_jobs=self.settings.n_jobs)[0] for _ in lesson.targets
                ]
                scores.append(
                    self._base_scores(each.base, k)
                    + lesson.scale * np.stack(outputs, axis=1, dtype=float)
                )
            self._record(each, scores)
        return sorted(
            (point for point in grid if grid[point] in self.trials),
            key=lambda p: self._trial(p).risk,
        )

    def _trial(self, point: _Point) -> Trial:
        return self.trials[self.settings.candidate(*point)]

    def _record(self, candidate: Candidate, folds: list[Matrix]) -> None:
        scores, rows = np.concatenate(folds), self.folds.rows
        if np.isfinite(scores).all():
            self.trials[candidate] = Trial.of(
                self.task, scores, rows, self.task.temperature(scores, rows)
            )

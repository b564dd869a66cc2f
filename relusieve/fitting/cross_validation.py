"""Candidates fitted to the folds of one split, and judged on the rows that each fold left out."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relusieve.data import Folds, Matrix
from relusieve.fitting.candidates import Candidate, Linear, Settings, Sparse, Trained
from relusieve.fitting.defaults import LASSO_PENALTIES
from relusieve.fitting.lasso import lasso_path
from relusieve.fitting.linear import linear_scores
from relusieve.fitting.problems import EVERY_ROW, Problem, Targets
from relusieve.fitting.requests import as_scores, requests_for
from relusieve.fitting.scheduler import Fitting, together
from relusieve.fitting.selection import OutOfFold
from relusieve.losses import ResidualLoss
from relusieve.training import Networks, Prediction


class CrossValidation:
    def __init__(
        self, problem: Problem, settings: Settings, folds: Folds, rng: np.random.Generator
    ) -> None:
        self.problem, self.settings, self.folds = problem, settings, folds
        self.results: dict[Candidate, OutOfFold] = {}  # of those that did not diverge
        self.baseline = Linear(problem.penalties[0])
        self.fallback = self.baseline  # which keeps the share that no other has clearly earned
        # Every candidate starts a fold from the same seed, which steadies their differences.
        self._seeds: list[int] = rng.integers(2**63, size=len(folds.training)).tolist()
        self._lines: dict[tuple[Linear, int | None], Matrix] = {}
        self._paths: dict[int | None, Matrix] = {}
        self._targets: dict[tuple[Linear | None, int | None], Targets] = {}
        self._networks: dict[Trained, list[list[Networks]]] = {}  # by fold and target

    @property
    def ranked_networks(self) -> list[Trained]:
        """The trained candidates, best first."""
        trained = [each for each in self.results if isinstance(each, Trained)]
        return sorted(trained, key=lambda each: self.results[each].risk)

    @property
    def device(self) -> str:
        """Where its networks were trained."""
        return next(iter(self._networks.values()))[0][0].device

    def try_linear(self, penalties: Iterable[float]) -> Linear:
        """The best of these models if it clearly beats the baseline, and else that."""
        models = [Linear(penalty) for penalty in penalties]
        for model in models:
            self._record(model, self.linear_part(model, self.problem.z))
        best = min(models, key=lambda model: self.results[model].risk)
        is_clear = self.results[best].clearly_beats(self.results[self.baseline])
        return best if is_clear else self.baseline

    def try_sparse(self, line: Linear) -> Linear:
        """The best lasso, which becomes the fallback, if its risk is the least yet; else `line`."""
        z, folds = self.problem.z[:, : self.problem.n_linear], self.folds
        by_fold = [linear_scores(self._path(k), z[rows]) for k, rows in enumerate(folds.held_out)]
        results = {
            Sparse(penalty): OutOfFold.of(self.problem, scores, folds)
            for penalty, scores in zip(LASSO_PENALTIES, np.concatenate(by_fold, 1), strict=True)
        }
        best = min(results, key=lambda each: results[each].risk)
        if not all(results[best].risk < each.risk for each in self.results.values()):
            return line
        self.results[best], self.fallback = results[best], best
        return best

    def try_networks(self, candidates: Iterable[Trained]) -> Fitting[None]:
        new = [each for each in dict.fromkeys(candidates) if each not in self._networks]
        requests = []
        for each in new:
            for fold, (seed, rows) in enumerate(zip(self._seeds, self.folds.training, strict=True)):
                targets = self.targets(each, fold)
                requests += requests_for(self.problem, targets, each, self.settings, [seed], rows)
        trained = iter((yield requests))
        for each in new:
            sets = [self.targets(each, fold).values for fold in range(len(self._seeds))]
            self._networks[each] = [[next(trained) for _ in values] for values in sets]
        z, inputs = self.problem.z, self.problem.inputs_with
        scores = yield from together(self.scores(each, z, inputs(each.ramps)) for each in new)
        for each, own in zip(new, scores, strict=True):
            self._record(each, own)

    def usual_loss(self, candidate: Trained) -> float:
        """Out of fold or in its networks' last epoch, whichever is more, in its targets' units."""
        targets = self.targets(candidate)
        unit = targets.scale**targets.loss.power if isinstance(targets.loss, ResidualLoss) else 1
        last = np.median([own[0].loss[0, -1] for own in self._networks[candidate]])
        return max(float(last), float(self.results[candidate].risk / unit))

    def line(self, model: Linear, fold: int | None = None) -> Matrix:
        """Its coefficients, fitted to a fold's training rows or else to all."""
        if isinstance(model, Sparse):
            return np.asarray(self._path(fold)[LASSO_PENALTIES.index(model.penalty)])
        if (model, fold) not in self._lines:
            rows = EVERY_ROW if fold is None else self.folds.training[fold]
            self._lines[model, fold] = self.problem.fit_linear(rows, model.penalty)
        return self._lines[model, fold]

    def targets(self, candidate: Trained, fold: int | None = None) -> Targets:
        base = candidate.base
        key = (base, fold if base else None)
        if key not in self._targets:
            self._targets[key] = self.problem.targets(self.line(base, fold) if base else None)
        return self._targets[key]

    def scores(self, candidate: Trained, z: Matrix, inputs: NDArray[Any]) -> Fitting[Matrix]:
        """In the order of `folds.rows`. Row i of z goes to the fit that never saw row i.

        `inputs` is z as the networks take it, and only that is kept while the predictions wait.
        """
        linear = 0.0 if candidate.base is None else self.linear_part(candidate.base, z)
        return self._plus_networks(candidate, linear, inputs)

    def linear_part(self, model: Linear, z: Matrix) -> Matrix:
        """The `scores` of a linear model, which needs no kernel."""
        folds = enumerate(self.folds.held_out)
        return np.concatenate([linear_scores(self.line(model, k), z[rows]) for k, rows in folds])

    def forget_sample(self) -> None:
        """Keeps only what `scores` and `linear_part` need, for the models that have been tried.
        The rest is several times the size of X."""
        self.problem = replace(self.problem, z=np.empty((len(self.problem.z), 0)))
        self.folds, self.results = replace(self.folds, training=[]), {}
        self._targets = {key: replace(each, values=[]) for key, each in self._targets.items()}

    def _path(self, fold: int | None) -> Matrix:
        if fold not in self._paths:
            problem, rows = self.problem, EVERY_ROW if fold is None else self.folds.training[fold]
            sample = problem.z[rows, : problem.n_linear], problem.y[rows], problem.weights_of(rows)
            self._paths[fold] = lasso_path(*sample, np.array(LASSO_PENALTIES))
        return self._paths[fold]

    def _plus_networks(
        self, candidate: Trained, linear: Matrix | float, inputs: NDArray[Any]
    ) -> Fitting[Matrix]:
        by_fold = list(zip(self._networks[candidate], self.folds.held_out, strict=True))
        asked = [Prediction(networks, inputs, rows) for own, rows in by_fold for networks in own]
        predicted = iter((yield asked))
        folds = []
        for fold, (own, _) in enumerate(by_fold):
            outputs = np.hstack([as_scores(networks, next(predicted))[0] for networks in own])
            folds.append(self.targets(candidate, fold).scale * outputs)
        scores: Matrix = linear + np.concatenate(folds)
        return scores

    def _record(self, candidate: Candidate, scores: Matrix) -> None:
        if np.isfinite(scores).all():
            temperature = self.problem.temperature(scores, self.folds.rows)
            self.results[candidate] = OutOfFold.of(self.problem, scores, self.folds, temperature)

"""Training the chosen candidates on every row."""

from collections import Counter
from itertools import islice

import numpy as np

from relusieve.fitting.assembly import Part
from relusieve.fitting.candidates import Trained
from relusieve.fitting.cross_validation import CrossValidation
from relusieve.fitting.requests import requests_for
from relusieve.fitting.scheduler import Fitting, together
from relusieve.fitting.shares import in_one_valley

_STUCK = 1.25  # times a candidate's usual loss
_NEW_SEED = 1 << 47


def train_parts(cv: CrossValidation, counts: Counter[Trained]) -> Fitting[list[Part]]:
    """So many networks of each candidate."""
    seeds = iter(cv.settings.seeds)
    parts = yield from together(
        [_train(cv, each, list(islice(seeds, count))) for each, count in counts.items()]
    )
    return (yield from in_one_valley(cv.problem, parts))


def _train(cv: CrossValidation, candidate: Trained, seeds: list[int]) -> Fitting[Part]:
    """A network can get stuck, so that it fits its own rows worse than those that were validated
    fitted new ones. It would spoil the average, and gets one more start."""
    problem, settings, targets = cv.problem, cv.settings, cv.targets(candidate)
    (networks,) = yield requests_for(problem, targets, candidate, settings, seeds)
    if problem.has_floor and settings.optimizer is None:
        stuck = np.flatnonzero(networks.loss[:, -1] > _STUCK * cv.usual_loss(candidate))
        if stuck.size:
            fresh = [seeds[k] + _NEW_SEED for k in stuck]
            (again,) = yield requests_for(problem, targets, candidate, settings, fresh)
            is_better = again.loss[:, -1] < networks.loss[stuck, -1]
            networks.parameters[stuck[is_better]] = again.parameters[is_better]
            networks.loss[stuck[is_better]] = again.loss[is_better]
    line = cv.line(candidate.base) if candidate.base else None
    return Part(candidate, networks, line, targets.scale)

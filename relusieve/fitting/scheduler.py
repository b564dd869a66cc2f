"""The seam through which fits share kernel calls.

A fit is a generator that yields lists. For each `Request` it is sent the trained networks, and for
each `Prediction` the array.
"""

from collections.abc import Generator, Iterable, Sequence
from itertools import islice
from typing import Any, TypeVar

from relusieve.training import Prediction, Request, Samples, predict_together, train_together

Result = TypeVar("Result")
Asked = Sequence[Request | Prediction]
Fitting = Generator[Asked, list[Any], Result]


def together(fits: Iterable[Fitting[Result]], at_once: int | None = None) -> Fitting[list[Result]]:
    """Many fits as one, whose rounds have all their requests. `at_once` bounds their memory.

    Those that ask for training wait while any other predicts, so that they train in one round.
    """
    waiting = enumerate(fits)
    results: dict[int, Result] = {}
    predicting: list[tuple[int, Fitting[Result], Asked]] = []
    training: list[tuple[int, Fitting[Result], Asked]] = []

    def advance(index: int, fit: Fitting[Result], reply: Any) -> None:
        try:
            asked = fit.send(reply)
        except StopIteration as stop:
            results[index] = stop.value
        else:
            (training if Request in map(type, asked) else predicting).append((index, fit, asked))

    while True:
        while len(predicting) + len(training) != at_once and (new := next(waiting, None)):
            advance(*new, None)
        if not predicting and not training:
            return [results[index] for index in range(len(results))]
        queue = predicting or training
        served = queue.copy()
        queue.clear()
        replies = iter((yield [each for _, _, asked in served for each in asked]))
        for index, fit, asked in served:
            advance(index, fit, list(islice(replies, len(asked))))
        del served, replies  # they would keep a finished round's arrays through the next


def run(fit: Fitting[Result], device: str, n_jobs: int | None) -> Result:
    samples = Samples()
    try:
        asked = next(fit)
        while True:
            asked = fit.send(_answer(asked, device, n_jobs, samples))
    except StopIteration as stop:
        result: Result = stop.value
        return result


def _answer(asked: Asked, device: str, n_jobs: int | None, samples: Samples) -> list[Any]:
    requests = [each for each in asked if isinstance(each, Request)]
    predictions = [each for each in asked if isinstance(each, Prediction)]
    trained = iter(train_together(requests, device, n_jobs, samples) if requests else ())
    predicted = iter(predict_together(predictions, device, n_jobs, samples) if predictions else ())
    return [next(trained if isinstance(each, Request) else predicted) for each in asked]

"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from relusieve import checks

Report = Callable[[float], object]  # takes the share of the work done
Progress = bool | Report


def reporter(title: str, progress: Progress) -> AbstractContextManager[Report | None]:
    """What a `progress` argument asks for: the user's own function, a bar, or nothing."""
    if callable(progress):
        return nullcontext(progress)
    return progress_bar(title) if checks.flag("progress", progress) else nullcontext()


@contextmanager
def progress_bar(title: str) -> Iterator[Report]:
    """Gives a function that takes the share of the work done. It is quiet without a terminal."""
    from tqdm.auto import tqdm

    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(total=1000, desc=title, bar_format=layout, smoothing=0, disable=None) as bar:
        yield lambda share: bar.update(round(1000 * share) - bar.n)

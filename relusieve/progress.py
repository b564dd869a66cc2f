"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], object]]:
    """Gives a function that takes the share of the work done. It is quiet without a terminal."""
    from tqdm.auto import tqdm

    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(total=1000, desc=title, bar_format=layout, smoothing=0, disable=None) as bar:
        yield lambda share: bar.update(round(1000 * share) - bar.n)

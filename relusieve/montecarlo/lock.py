"""One driver to a checkpoint."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path


@contextmanager
def sole_driver(checkpoint: Path) -> Iterator[None]:
    """Holds SQLite's lock on an empty file beside it, so the checkpoint itself can still be read.

    That lock dies with its process. Unlike `flock`'s, it does not pass to forked workers, which
    outlive a killed driver.
    """
    path = checkpoint.with_name(f"{checkpoint.name}-lock")
    while True:
        before = _inode(path)
        with closing(sqlite3.connect(path, timeout=0.5, isolation_level=None)) as database:
            opened = _inode(path)
            if opened != before:
                continue  # the file that is open may be an earlier one than this
            try:
                database.execute("PRAGMA journal_mode = OFF")
                database.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname == "SQLITE_BUSY":
                    raise ValueError(
                        f"the checkpoint {checkpoint} is in use by another study. "
                        "Wait for that to end, or use a new file."
                    ) from None
                if opened is not None and _inode(path) == opened:
                    raise
            if opened is None or _inode(path) != opened:
                continue  # its last holder has removed it meanwhile
            try:
                yield
            finally:
                with suppress(OSError):  # Windows removes no open file
                    path.unlink()
            return


def _inode(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        return path.stat().st_ino
    return None

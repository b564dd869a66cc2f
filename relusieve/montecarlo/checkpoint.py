"""A study's finished replications, and the facts that they rest on, in one SQLite file.

Only the driver writes it. It keeps SQLite's rollback journal, because WAL does not work over NFS.

Format 2 adds labelled designs: the fact "designs" lists them, and each after the first has a table
of results of its own. A file whose one design has no label stays in format 1.
"""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from relusieve.montecarlo.columns import Row
from relusieve.montecarlo.experiment import Key, Label, design_name
from relusieve.montecarlo.failures import is_from_outside
from relusieve.montecarlo.lock import sole_driver

VERSION = 2
METHOD, DEFINITION = "method ", "definition of "  # prefixes of facts' names
_DESIGNS = "designs"
_APPLICATION = b"rsMC"
_RESULTS = """
CREATE TABLE IF NOT EXISTS {} (
    method TEXT, n INTEGER, replication INTEGER, value TEXT NOT NULL, crc INTEGER NOT NULL,
    PRIMARY KEY (method, n, replication)
)"""
_SCHEMA = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {int.from_bytes(_APPLICATION)};
PRAGMA user_version = 1;
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL, crc INTEGER NOT NULL);
{_RESULTS.format("results")};
COMMIT;
"""
# Each statement gives up the GIL, and must wait for it again. Old SQLites take 999 values in one.
_RECORDS_AT_ONCE = 199
# Closing a file drops all of the process's POSIX locks on it, so only SQLite may open these.
_in_use: list[Path | None] = []
_as_json = json.JSONEncoder(check_circular=False).encode

Finished = list[tuple[Key, int, dict[int, list[Row]]]]  # batches: n, and rows by replication


class DesignFacts(NamedTuple):
    """The names of a design's own facts. That of a first sample ends in its n."""

    design: str
    truth: str
    sample: str


def design_facts(label: Label) -> DesignFacts:
    whose = "" if label is None else f" of {label!r}"
    return DesignFacts(design_name(label), f"truth{whose}", f"first sample{whose} at n = ")


class Checkpoint:
    """With no path it lives in memory, so a study is put together in one way.

    A driver may `create` it, and keeps other drivers out until it leaves.
    """

    def __init__(self, path: str | os.PathLike[str] | None, create: bool = True) -> None:
        self.path = path
        self.designs: list[Label] = [None]
        self._file = None if path is None else Path(path).resolve()
        if self._file and self._file not in _in_use and (self._file.exists() or not create):
            self._check_header(self._file, create)
        with self._translated(), ExitStack() as stack:
            if self._file and create:
                stack.enter_context(sole_driver(self._file))
            self._db = sqlite3.connect(self._file or ":memory:", timeout=60)
            stack.enter_context(closing(self._db))
            self._open(create)
            self._held = stack.pop_all()

    def __enter__(self) -> Self:
        _in_use.append(self._file)
        return self

    def __exit__(self, *error: object) -> None:
        self._held.close()
        _in_use.remove(self._file)

    def facts(self) -> dict[str, Any]:
        """In the order in which they were first stored."""
        stored = self._db.execute("SELECT name, value FROM facts ORDER BY rowid")
        return {name: json.loads(value) for name, value in stored}

    def begin(self, designs: list[Label], facts: dict[str, Any], forgotten: list[Key]) -> None:
        """Makes these its designs and its only facts: all of that or, if it fails, none."""
        facts = {name: fact for name, fact in facts.items() if name != _DESIGNS}
        facts |= {} if designs == [None] else {_DESIGNS: designs}
        records = [_with_checksum(name, json.dumps(value)) for name, value in facts.items()]
        with self._translated(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for key in forgotten:
                self._db.execute(f"DELETE FROM {self._table(key)} WHERE method = ?", [key.method])
            if records != self._db.execute("SELECT * FROM facts ORDER BY rowid").fetchall():
                self._db.execute("DELETE FROM facts")
                self._db.executemany("INSERT INTO facts VALUES (?, ?, ?)", records)
                self._db.execute(f"PRAGMA user_version = {VERSION if _DESIGNS in facts else 1}")
                for place in range(len(designs)):
                    self._db.execute(_RESULTS.format(_table_at(place)))
        self.designs = designs

    def add(self, finished: Finished) -> None:
        """All of them or, if that fails, none."""
        with self._translated(), self._db:
            for key, n, batch in finished:
                records = [_with_checksum(key.method, n, i, _as_json(r)) for i, r in batch.items()]
                for start in range(0, len(records), _RECORDS_AT_ONCE):
                    some = records[start : start + _RECORDS_AT_ONCE]
                    places = ", ".join(["(?, ?, ?, ?, ?)"] * len(some))
                    query = f"INSERT OR REPLACE INTO {self._table(key)} VALUES {places}"
                    self._db.execute(query, list(chain.from_iterable(some)))

    def experiments(self) -> list[Key]:
        methods = [name.removeprefix(METHOD) for name in self.facts() if name.startswith(METHOD)]
        return [Key(design, method) for design in self.designs for method in methods]

    def finished(self, key: Key, n: int, stop: int) -> NDArray[np.int64]:
        """The replications below `stop`, in order, apart from those that deserve another try."""
        query = f"""
            SELECT replication, CASE WHEN value LIKE '[{{"status": "failed"%' THEN value END
            FROM {self._table(key)} WHERE method = ? AND n = ? AND replication < ?
            ORDER BY replication
        """
        indices = (
            index
            for index, failed in self._db.execute(query, [key.method, n, stop])
            if not failed or not is_from_outside(json.loads(failed)[0]["reason"])
        )
        return np.fromiter(indices, np.int64)

    def sizes(self, key: Key) -> list[int]:
        query = f"SELECT DISTINCT n FROM {self._table(key)} WHERE method = ? ORDER BY n"
        return [n for (n,) in self._db.execute(query, [key.method])]

    def rows(self, key: Key, n: int) -> Iterator[tuple[int, list[Row]]]:
        """Each replication's index and rows, in order. No lock is held between pages of them."""
        query = f"""
            SELECT replication, value FROM {self._table(key)}
            WHERE method = ? AND n = ? AND replication > ? ORDER BY replication LIMIT 200
        """
        last = -1
        while page := self._db.execute(query, [key.method, n, last]).fetchall():
            indices, values = zip(*page, strict=True)
            yield from zip(indices, json.loads(f"[{','.join(values)}]"), strict=True)
            last = indices[-1]

    def _table(self, key: Key) -> str:
        return _table_at(self.designs.index(key.design))

    def _check_header(self, path: Path, create: bool) -> None:
        """Before SQLite sees it, since even opening another program's database may change it."""
        with path.open("rb") as file:
            header = file.read(72)
        is_new = create and not header
        is_ours = header[:16] == b"SQLite format 3\0" and header[68:] == _APPLICATION
        if not is_new and not is_ours:
            raise ValueError(f"{self.path} is not a relusieve checkpoint")

    def _open(self, create: bool) -> None:
        self._db.execute("PRAGMA trusted_schema = OFF")
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise ValueError(
                f"{self.path} has format version {version}, and this relusieve reads up to "
                f"{VERSION}: upgrade relusieve"
            )
        if create and self._db.execute("PRAGMA page_count").fetchone() == (0,):
            self._db.executescript(_SCHEMA)
        if self._db.execute("PRAGMA integrity_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("its pages are inconsistent")
        self._verify("facts")
        self.designs = self.facts().get(_DESIGNS, [None])
        for place in range(len(self.designs)):
            self._verify(_table_at(place))

    def _verify(self, table: str) -> None:
        for record in self._db.execute(f"SELECT * FROM {table}"):
            if record != _with_checksum(*record[:-1]):
                raise sqlite3.DatabaseError("a record does not match its checksum")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            kind = getattr(error, "sqlite_errorname", "")
            if kind.startswith(
                ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")
            ):
                raise OSError(
                    f"cannot use the checkpoint {self.path}: {error}. What it holds is kept."
                ) from error
            raise ValueError(f"the checkpoint {self.path} is damaged: {error}") from error


def _table_at(place: int) -> str:
    return f"results_{place}" if place else "results"


def _with_checksum(*fields: object) -> tuple[object, ...]:
    return *fields, zlib.crc32("\0".join(map(str, fields)).encode())

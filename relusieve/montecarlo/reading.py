"""A checkpoint's replications as tables."""

import sys
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from relusieve.montecarlo.checkpoint import Checkpoint, design_facts
from relusieve.montecarlo.columns import CONTEXT, DIAGNOSES, LABELS, MACHINE, SCORES, WARNINGS, Row
from relusieve.montecarlo.experiment import Key
from relusieve.table import Table

WARNING_COLUMNS = ["method", "n", "replication", "message", "diagnosis"]
_ROWS_AT_ONCE = 5000  # as Python objects, on the way into the DataFrame


def read_tables(
    store: Checkpoint, keys: list[Key], sizes: list[int] | None = None, replications: float = np.inf
) -> tuple[Table, Table]:
    """The results and the warnings: all, or with `sizes` those that `simulate` was asked for."""
    facts, remarks = store.facts(), []

    def cell(key: Key, n: int) -> Iterator[Row]:
        labels = {} if key.design is None else {"design": key.design}
        labels |= {"method": key.method, "n": n}  # type: ignore[dict-item]
        # Release 0.2.0, whose rows name no machine, scored such a design on a second sample, which
        # may have had another truth.
        had_no_test = sizes and facts.get(design_facts(key.design).design) == "a function"
        for index, stored in store.rows(key, n):
            if index >= replications:
                break
            first = stored[0]
            for kind in (WARNINGS, DIAGNOSES):
                for text in first.pop(kind, ()):
                    remarks.append((*labels.values(), index, sys.intern(text), kind == DIAGNOSES))
            if first.pop(MACHINE, None) is None and had_no_test:
                first.pop("test_rho2", None)
            for row in stored:
                row.update(labels, replication=index)
                yield row

    rows = (row for key in keys for n in sizes or store.sizes(key) for row in cell(key, n))
    frames = []
    while chunk := list(islice(rows, _ROWS_AT_ONCE)):
        frames.append(_frame(chunk))
    results = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
    design = ["design"] if any(key.design is not None for key in keys) else []
    labels = design + [name for name in LABELS if name != "feature" or name in results]
    own = [name for name in results if name not in (*labels, *SCORES, *CONTEXT)]
    columns = [*labels, *SCORES, *own, *(name for name in CONTEXT if name in results)]
    return (
        Table(results.reindex(columns=columns).infer_objects()),
        Table(remarks, columns=design + WARNING_COLUMNS),
    )


def _frame(rows: list[Row]) -> pd.DataFrame:
    """Equal texts become one object."""
    frame = pd.DataFrame(rows)
    for name in frame.select_dtypes(exclude="number"):
        values = frame[name].tolist()
        frame[name] = [sys.intern(each) if isinstance(each, str) else each for each in values]
    return frame

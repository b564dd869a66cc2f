"""Tables for a manuscript: their rounding, and exports that keep users' labels as text."""

from relusieve.table.labels import for_matplotlib
from relusieve.table.table import Table

__all__ = ["Table", "for_matplotlib"]

"""An inference method's table, which prints within 80 columns."""

import textwrap
from html import escape
from typing import Any, ClassVar

import pandas as pd

from relusieve.table import Table

_WIDTH = 80
_UNPRINTED = ["estimand", "sampling_error", "bias_allowance", "first_stage_f"]
_FORMATS = {"df": "{:.0f}".format, "p_value": "{:#.2g}".format}


class Summary(Table):
    """It prints under a heading, with its estimands as notes. What is made of it is a `Table`."""

    _metadata: ClassVar = ["heading", "degrees_of_freedom"]
    heading = ""
    degrees_of_freedom: Any = None  # a Series, by row

    def __repr__(self) -> str:
        figures = self._figures().to_string(line_width=_WIDTH, max_rows=60)
        heading, *notes = (
            textwrap.fill(each, _WIDTH, subsequent_indent="  ")
            for each in (self.heading, *self._notes())
        )
        return "\n".join([heading, figures, *notes])

    def _repr_html_(self) -> Any:
        return f"<p>{escape(self.heading)}</p>{super()._repr_html_()}"

    def _figures(self) -> pd.DataFrame:
        frame = pd.DataFrame(self).drop(columns=_UNPRINTED, errors="ignore")
        frame = frame.assign(df=self.degrees_of_freedom)
        for name in frame.select_dtypes("float"):
            frame[name] = frame[name].map(_FORMATS.get(str(name), _four_digits))
        if pd.api.types.is_float_dtype(frame.index):
            return frame.rename(index="{:.6g}".format)
        return frame.rename(index=lambda label: _shortened(str(label)))

    def _notes(self) -> list[str]:
        notes = []
        for estimand, rows in self.groupby("estimand", sort=False) if "estimand" in self else ():
            features = dict.fromkeys(str(label).split(" | ")[0] for label in rows.index)
            labels = "Estimand" if len(rows) == len(self) else ", ".join(features)
            notes.append(f"{labels}: {estimand}.")
        if "first_stage_f" in self:
            strengths = ", ".join(f"{each:.1f}" for each in self["first_stage_f"])
            notes.append(f"First-stage F: {strengths}. Intervals are Anderson and Rubin's.")
        return notes


def _four_digits(value: float) -> str:
    return f"{value:.0f}" if 999.95 <= abs(value) < 1e8 else f"{value:#.4g}"


def _shortened(label: str, most: int = 48) -> str:
    """Both ends stay, since a level or a subgroup comes last."""
    return label if len(label) <= most else f"{label[: most // 2 - 3]}...{label[-most // 2 :]}"

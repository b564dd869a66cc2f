"""An experiment's results as text, and several as one self-contained web page."""

import base64
import textwrap
from html import escape
from pathlib import Path

import pandas as pd

import relusieve as rs
from relusieve.paper.experiment import Experiment, Results
from relusieve.paper.replicate import EXPERIMENTS

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .7rem; text-align: right; border-bottom: 1px solid #ddd }
thead th { text-align: center } img { max-width: 100% } div { overflow-x: auto }
"""


def as_text(name: str, results: Results) -> str:
    experiment = EXPERIMENTS[name]
    blocks = [experiment.title]
    for caption, table in experiment.tables(results).items():
        blocks.append(f"{caption}\n{_formatted(table, experiment.smallest_decimal).to_string()}")
    return "\n\n".join(blocks + [textwrap.fill(note, 100) for note in _notes(experiment, results)])


def write_page(everything: dict[str, Results], out: Path) -> Path:
    """Writes report.html, and each figure as a file of its own too."""
    body = [f"<h1>Published and reproduced</h1><p>By relusieve {rs.__version__}.</p>"]
    for name, results in everything.items():
        experiment = EXPERIMENTS[name]
        body.append(f"<h2>{escape(experiment.title)}</h2>")
        body += [f"<p>{escape(note)}</p>" for note in _notes(experiment, results)]
        for caption, table in experiment.tables(results).items():
            html = _formatted(table, experiment.smallest_decimal).to_html(border=0)
            body.append(f"<h3>{escape(caption)}</h3><div>{html}</div>")
        for stem, figure in experiment.figures(results).items():
            path = out / f"{stem}.png"
            figure.savefig(path, dpi=120)
            image = base64.b64encode(path.read_bytes()).decode()
            body.append(
                f'<p><img alt="{escape(figure.get_suptitle())}" '
                f'src="data:image/png;base64,{image}"></p>'
            )
    head = '<!doctype html><html lang="en"><meta charset="utf-8"><title>relusieve</title>'
    page = out / "report.html"
    page.write_text("\n".join([head, f"<style>{_STYLE}</style>", *body, "</html>"]), "utf-8")
    return page


def _notes(experiment: Experiment, results: Results) -> list[str]:
    count = next(iter(results.parts.values())).replications
    notes = [
        f"Replications in each cell: {count:,}. Seed: {results.options.seed}.",
        *experiment.notes,
    ]
    notes += [
        f"{target}: {note}" for target, study in results.studies.items() for note in study.notes()
    ]
    if not results.options.full:
        notes.append(f"Left out: {experiment.left_out}. --full adds that.")
    return notes


def _formatted(table: pd.DataFrame, small: float) -> pd.DataFrame:
    def figure(value: float) -> str:
        if pd.isna(value):
            return ""
        return f"{value:.4f}" if small <= abs(value) < 1e5 else f"{value:.2e}"

    return table.map(figure)

"""Tables 6 and 7 of Farrell, Liang and Misra (arXiv 1809.09953): an average effect's coverage."""

from importlib.resources import files
from itertools import product

import pandas as pd

from relusieve.paper.experiment import Experiment, Options, Part, Results
from relusieve.paper.joint_network import JointNetwork, interval
from relusieve.paper.treatment import TreatmentDesign

SIZE = 10_000
DIMENSIONS = (20, 100)


def published() -> pd.DataFrame:
    """By design and widths."""
    with files(__package__).joinpath("published_coverage.csv").open() as file:
        return pd.read_csv(file, index_col=["design", "widths"])


def parts(options: Options) -> dict[str, Part]:
    architectures = published().index.unique("widths")[: None if options.full else 1]
    replications = options.replications_or(1000 if options.full else 50)
    made = {}
    for assignment, model, d in product(
        ("randomised", "observational"), ("linear", "nonlinear"), DIMENSIONS
    ):
        randomised = assignment == "randomised"
        methods = {
            name: JointNetwork(tuple(map(int, name.split("-"))), randomised, options.device)
            for name in architectures
        }
        design = TreatmentDesign(d, model == "nonlinear", randomised)
        made[f"{assignment}-{model}-{d}"] = Part(design, methods, [SIZE], replications, interval)
    return made


def tables(results: Results) -> dict[str, pd.DataFrame]:
    def summaries(statistic: str) -> pd.DataFrame:
        each = {name: study.summary(statistic) for name, study in results.studies.items()}
        return pd.concat(each).droplevel(["n", "statistic"]).rename_axis(["design", "widths"])

    effects, lengths = summaries("effect"), summaries("length")
    theirs = published().reindex(effects.index)
    columns = {
        ("bias", "ours"): effects["bias"],
        ("bias", "mcse"): effects["bias_mcse"],
        ("bias", "published"): theirs["bias"],
        ("length", "ours"): lengths["mean"],
        ("length", "published"): theirs["length"],
        ("coverage", "ours"): effects["coverage"],
        ("coverage", "mcse"): effects["coverage_mcse"],
        ("coverage", "published"): theirs["coverage"],
    }
    return {"The average effect and its 95% interval": pd.DataFrame(columns)}


EXPERIMENT = Experiment(
    title="Tables 6 and 7 of Farrell, Liang and Misra (arXiv 1809.09953): an average effect",
    notes=[
        "A design's name has its assignment of treatment, its outcome and its number of inputs. "
        "mcse is our Monte Carlo standard error. The published figures are from 1,000 "
        "replications, so their coverages have one of about 0.007.",
        "The paper does not say how it trains. That, and the designs' coefficients, follow the "
        "code that was published with it. Unlike that code, we start each replication from new "
        "weights, and start again if the fit is all but constant.",
    ],
    left_out="eight of the nine architectures, and 950 of 1,000 replications",
    parts=parts,
    tables=tables,
    published=False,
    smallest_decimal=0,
)

"""A user's X and y as matrices; and how rows depend on each other, in folds and in variances."""

from relusieve.data.categories import UNKNOWN, Codes, dummies
from relusieve.data.clusters import Clusters, by_cluster
from relusieve.data.columns import MOST_DUMMIES, Columns, Covariates, Feature, Matrix
from relusieve.data.dependence import INDEPENDENT, Clustered, Dependence, Folds, Variance
from relusieve.data.estimates import Estimates
from relusieve.data.events import Events, bounds, event_sizes
from relusieve.data.folds import copies_of_rows
from relusieve.data.neighbours import undeclared_dependence
from relusieve.data.observations import Observations, numeric, read_data, read_observations
from relusieve.data.repair import Repair
from relusieve.data.scaling import Scaler, Weights, centre_and_spread, moments
from relusieve.data.vectors import per_row

__all__ = [
    "INDEPENDENT",
    "MOST_DUMMIES",
    "UNKNOWN",
    "Clustered",
    "Clusters",
    "Codes",
    "Columns",
    "Covariates",
    "Dependence",
    "Estimates",
    "Events",
    "Feature",
    "Folds",
    "Matrix",
    "Observations",
    "Repair",
    "Scaler",
    "Variance",
    "Weights",
    "bounds",
    "by_cluster",
    "centre_and_spread",
    "copies_of_rows",
    "dummies",
    "event_sizes",
    "moments",
    "numeric",
    "per_row",
    "read_data",
    "read_observations",
    "undeclared_dependence",
]

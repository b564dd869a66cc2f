"""A user's X and y as matrices; and how rows depend on each other, in folds and in variances."""

from relusieve.data.categories import UNKNOWN, Codes, dummies
from relusieve.data.clusters import Clusters, by_cluster, check_clusters
from relusieve.data.columns import MOST_DUMMIES, Columns, Covariates, Feature, Matrix
from relusieve.data.estimates import Estimates
from relusieve.data.events import Events, bounds, event_sizes
from relusieve.data.folds import Folds, copies_of_rows, make_folds
from relusieve.data.observations import Observations, numeric, per_row, read_data, read_observations
from relusieve.data.scaling import Scaler, Weights, centre_and_spread, moments

__all__ = [
    "MOST_DUMMIES",
    "UNKNOWN",
    "Clusters",
    "Codes",
    "Columns",
    "Covariates",
    "Estimates",
    "Events",
    "Feature",
    "Folds",
    "Matrix",
    "Observations",
    "Scaler",
    "Weights",
    "bounds",
    "by_cluster",
    "centre_and_spread",
    "check_clusters",
    "copies_of_rows",
    "dummies",
    "event_sizes",
    "make_folds",
    "moments",
    "numeric",
    "per_row",
    "read_data",
    "read_observations",
]

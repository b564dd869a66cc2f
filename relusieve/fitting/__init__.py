"""From a learning problem to networks: the scheduler, cross-validation and the ensemble."""

from relusieve.fitting.base import Batch, SieveMethod, optimizer_for
from relusieve.fitting.blas import one_blas_thread
from relusieve.fitting.candidates import Candidate, Linear, Settings, Sparse, Trained
from relusieve.fitting.classification import Classification, Multinomial
from relusieve.fitting.cross_validation import CrossValidation
from relusieve.fitting.defaults import NUISANCE_BUDGET, default_n_networks
from relusieve.fitting.ensemble import Ensemble, Gain, fit_ensemble
from relusieve.fitting.linear import fit_ridge, linear_scores, log_probabilities
from relusieve.fitting.models import Model
from relusieve.fitting.objective import Objective
from relusieve.fitting.problems import EVERY_ROW, Problem, Regression, risk
from relusieve.fitting.requests import hold_out
from relusieve.fitting.scheduler import Fitting, Result, run, together
from relusieve.fitting.search import staged_search
from relusieve.fitting.selection import win_rates

__all__ = [
    "EVERY_ROW",
    "NUISANCE_BUDGET",
    "Batch",
    "Candidate",
    "Classification",
    "CrossValidation",
    "Ensemble",
    "Fitting",
    "Gain",
    "Linear",
    "Model",
    "Multinomial",
    "Objective",
    "Problem",
    "Regression",
    "Result",
    "Settings",
    "SieveMethod",
    "Sparse",
    "Trained",
    "default_n_networks",
    "fit_ensemble",
    "fit_ridge",
    "hold_out",
    "linear_scores",
    "log_probabilities",
    "one_blas_thread",
    "optimizer_for",
    "risk",
    "run",
    "staged_search",
    "together",
    "win_rates",
]

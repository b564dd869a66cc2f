"""Real tables that scikit-learn and statsmodels ship, and Friedman's three problems."""

import pandas as pd
import statsmodels.api as sm
from sklearn import datasets


def from_statsmodels(name, target, *dropped):
    frame = getattr(sm.datasets, name).load_pandas().data.drop(columns=list(dropped)).dropna()
    y = frame.pop(target).to_numpy()
    return pd.get_dummies(frame, drop_first=True).to_numpy(float), y


def from_sklearn(name):
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def any_affair():
    x, y = from_statsmodels("fair", "affairs")
    return x, y > 0


REGRESSION = {
    "diabetes": lambda: from_sklearn("diabetes"),
    "anes96": lambda: from_statsmodels("anes96", "selfLR"),
    "cancer": lambda: from_statsmodels("cancer", "cancer"),
    "ccard": lambda: from_statsmodels("ccard", "AVGEXP"),
    "committee": lambda: from_statsmodels("committee", "BILLS104"),
    "copper": lambda: from_statsmodels("copper", "WORLDCONSUMPTION"),
    "engel": lambda: from_statsmodels("engel", "foodexp"),
    "fair": lambda: from_statsmodels("fair", "affairs"),
    "grunfeld": lambda: from_statsmodels("grunfeld", "invest"),
    "longley": lambda: from_statsmodels("longley", "TOTEMP"),
    "macrodata": lambda: from_statsmodels("macrodata", "unemp"),
    "randhie": lambda: from_statsmodels("randhie", "mdvis"),
    "scotland": lambda: from_statsmodels("scotland", "YES"),
    "stackloss": lambda: from_statsmodels("stackloss", "STACKLOSS"),
    "star98": lambda: from_statsmodels("star98", "NABOVE", "NBELOW"),
    "statecrime": lambda: from_statsmodels("statecrime", "murder"),
    "friedman1": lambda: datasets.make_friedman1(1000, noise=1.0, random_state=0),
    "friedman2": lambda: datasets.make_friedman2(1000, noise=125, random_state=0),
    "friedman3": lambda: datasets.make_friedman3(1000, noise=0.1, random_state=0),
}
CLASSIFICATION = {
    "iris": lambda: from_sklearn("iris"),
    "wine": lambda: from_sklearn("wine"),
    "breast_cancer": lambda: from_sklearn("breast_cancer"),
    "digits": lambda: from_sklearn("digits"),
    "anes96 vote": lambda: from_statsmodels("anes96", "vote"),
    "anes96 party": lambda: from_statsmodels("anes96", "PID"),
    "ccard": lambda: from_statsmodels("ccard", "OWNRENT"),
    "fair": any_affair,
    "modechoice": lambda: from_statsmodels("modechoice", "choice", "individual"),
    "randhie": lambda: from_statsmodels("randhie", "hlthg", "hlthf", "hlthp"),
    "spector": lambda: from_statsmodels("spector", "GRADE"),
}

"""A loss of one's own: how much less often do people see a doctor when they share the cost?

The records are from the RAND Health Insurance Experiment, by way of Cameron and Trivedi
(2005), "Microeconometrics", and come with statsmodels. The script writes own_loss.png to the
working folder.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats
from scipy.special import gammaln
from statsmodels.datasets import randhie

import relusieve as rs

# A person has up to five years in a row, so every fifth record is another person's.
table = randhie.load_pandas().data[::5]
health, visits = table[["disea", "physlm", "hlthg", "hlthf", "hlthp"]], table["mdvis"]
pays = (table["lncoins"] > 0) | (table["idp"] == 1)  # by coinsurance or by a deductible


def negative_binomial(f, y, pays, effect, log_shape):
    """Minus the log-likelihood of one row, whose mean is exp(f(health) + effect * pays)."""
    log_mean, shape = f + effect * pays, np.exp(log_shape)
    log_ways = gammaln(y + shape) - gammaln(shape) - gammaln(y + 1)
    log_total = np.logaddexp(log_mean, log_shape)
    return -(log_ways + y * (log_mean - log_total) + shape * (log_shape - log_total))


starts = {"effect": 0.0, "log_shape": 0.0}
model = rs.SieveModel(negative_binomial, coefficients=starts, random_state=0)
model.fit(health, visits, data={"pays": pays})
print(model.summary())

effect, shape = model.coefficients_["effect"], np.exp(model.coefficients_["log_shape"])
print(f"Sharing the cost changes the number of visits by {np.expm1(effect):.0%}")
means = np.exp(model.predict(health) + effect * pays)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
bands = (health["disea"] // 5 * 5 + 2.5).clip(upper=27.5)
for label, rows in {"free care": ~pays, "shared cost": pays}.items():
    (line,) = left.plot(means[rows].groupby(bands).mean(), label=label)
    left.plot(visits[rows].groupby(bands).mean(), "o", color=line.get_color())
left.set(title="Mean visits, fitted and observed", xlabel="index of chronic diseases, in bands")
left.legend()

counts, column = np.arange(13), means.to_numpy()[:, None]
right.bar(counts, np.bincount(visits)[counts] / len(visits), color="0.8", label="observed")
fitted = stats.nbinom.pmf(counts, shape, shape / (shape + column))
right.plot(counts, fitted.mean(axis=0), "o-", label="negative binomial")
right.plot(
    counts, stats.poisson.pmf(counts, column).mean(axis=0), "--", label="Poisson, same means"
)
right.set(title="Share of the people", xlabel="visits")
right.legend()
figure.savefig("own_loss.png")

import numpy as np
import pandas as pd


def frame(n, seed=0):
    """Three normal columns, the first two correlated; and the generator that drew them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    return X.assign(b=0.5 * X.a + 0.75**0.5 * X.b), rng

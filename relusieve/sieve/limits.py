"""The limits of the theorems' ratios under the built-in schedules, from their powers of n."""

import math

from relusieve.sieve.bounds import Box, OutputLp, UnitL1
from relusieve.sieve.schedules import fixed_depth, growing_depth, lugosi_zeger

RATIOS = ("consistency", "rate", "normality", "lugosi_zeger", "lugosi_zeger_strong")


def verdicts(schedule: object) -> dict[str, str]:
    """Nothing for any other schedule, or for a bound that is the user's own function of n."""
    if (powers := _powers(schedule)) is None:
        return {}
    # At a power of 0, what is left is a constant or a logarithm.
    words = {
        ratio: "tends to 0" if power < -1e-12 else "does not tend to 0"
        for ratio, power in powers.items()
    }
    return dict.fromkeys(RATIOS, "needs another bound") | words


def _powers(schedule: object) -> dict[str, float] | None:
    if type(schedule) is lugosi_zeger:
        root = 2 * schedule.p
        return _lugosi_zeger(schedule.p, schedule.exponent / root, schedule.beta_exponent / root)
    if type(schedule) is not fixed_depth and type(schedule) is not growing_depth:
        return None
    if callable(bound := schedule.bound):
        return None
    # The depth grows as `deepening` ln n, and each width as n^a, up to logarithms.
    deepening = schedule.depth_scale * schedule.slope if isinstance(schedule, growing_depth) else 0
    depth, a = len(schedule(1).widths), schedule.exponent
    if isinstance(bound, OutputLp) and depth == 1 and not deepening and bound.p < math.inf:
        return _lugosi_zeger(bound.p, a, 0)
    if not isinstance(bound, UnitL1 | Box) or math.isinf(radius := bound.radii(depth).max()):
        return {}
    w = a if depth == 1 and not deepening else 2 * a
    if isinstance(bound, Box):  # each layer's l1 bound grows with its inputs
        m = math.inf if deepening else a * depth
    else:
        m = deepening * math.log(max(radius, 1))
    return {"consistency": 2 * m + w - 1, "rate": w - 1, "normality": m + w - 1 / 4}


def _lugosi_zeger(p: float, k: float, beta: float) -> dict[str, float]:
    strong = (2 * p - 2) * k + 2 * p * beta - 1
    return {"lugosi_zeger": strong + k, "lugosi_zeger_strong": strong}

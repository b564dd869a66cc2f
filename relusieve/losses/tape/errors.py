"""What a loss is told when it cannot be traced: the cause, and what to write instead."""

import traceback

NO_BOOLEAN = (
    "Python's if, and, or, not, max and min need to know a value, and the loss is traced once for "
    "all rows. Write np.where(condition, a, b), &, |, ~, np.maximum(a, b) or np.minimum(a, b), and "
    "join several values with np.stack"
)
NO_FLOAT = (
    "float(), the math module and an assignment into an array need to know a value, and the loss "
    "is traced once for all rows. Write NumPy's function, such as np.exp for math.exp, and join "
    "several values with np.stack"
)
NO_INTEGER = (
    "an integer is asked of a traced value, which stands for all rows. Write f[y] to pick an "
    "output, or np.dot(y == np.arange(len(values)), values) to pick from other values"
)
NO_SEQUENCE = (
    "one number is used as a sequence. f is a sequence only with `outputs=`, an entry of data only "
    "if it has columns, and a coefficient only if it starts as a list"
)


class TracingError(TypeError, ValueError):
    """A loss does something that a tape cannot record."""


def unsupported(name: str) -> TracingError:
    return TracingError(
        f"{name} is not supported. Write it with arithmetic, powers, comparisons, NumPy's where, "
        "minimum, maximum, clip, abs, sqrt, square, exp, expm1, log, log1p, logaddexp, tanh, sum "
        "and dot, and scipy.special's expit, log_expit, ndtr, log_ndtr and gammaln. If it depends "
        "on the data alone, compute it beforehand and pass it as data"
    )


def explain(error: BaseException) -> str:
    """Any error from the call of a loss, in words. NumPy and SciPy may have put their own on it."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", "")
        if module.startswith("scipy."):
            return (
                f"{frame.f_code.co_name} of {'.'.join(module.split('.')[:2])} is not supported. "
                "Write out its formula: logsumexp(f) is np.logaddexp.reduce(f), softmax(f) is "
                "np.exp(f) / np.sum(np.exp(f)), and the normal's cdf and logcdf are "
                "scipy.special's ndtr and log_ndtr"
            )
    if isinstance(error, IndexError) and str(error).startswith("only integers"):
        return NO_INTEGER
    if isinstance(error.__cause__, TracingError):
        error = error.__cause__
    return str(error) if isinstance(error, TracingError) else f"{type(error).__name__}: {error}"

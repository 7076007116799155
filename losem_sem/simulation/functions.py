"""True values that depend on the moderator: numbers, Python functions, or formulas in the model's own syntax."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import limits
from ..engine.program import Program
from ..errors import SettingError
from ..support import Array
from ..syntax.expressions import Reader
from ..syntax.tokens import statements

Truth = float | str | Callable[..., Any]


@np.errstate(all="ignore")
def evaluate(what: str, truth: Truth, moderator: str, values: Array, effect: float) -> Array:
    """`truth` at each value of the moderator. A function takes that value, and may take the effect size too."""
    if isinstance(truth, str):
        reader = Reader([token for line in statements(truth) for token in line] or statements("?")[0])
        formula = reader.expression()
        reader.finish()
        for token in reader.names:
            if token.text not in (moderator, "effect"):
                raise token.error(f"The formula for {what} can use only '{moderator}' and 'effect'.")
        result = Program([formula], [moderator, "effect"])(np.vstack([values, np.full(len(values), effect)]))[0]
    elif callable(truth):
        taken = [] if isinstance(truth, np.ufunc) else inspect.signature(truth).parameters.values()
        arguments = (effect,) * (sum(parameter.default is parameter.empty for parameter in taken) == 2)
        try:
            result = truth(values, *arguments)
        except (TypeError, ValueError):  # written for one number at a time
            result = [truth(value, *arguments) for value in values.tolist()]
    else:
        result = limits.number(what, truth, -1e100, 1e100)
    result = np.broadcast_to(np.asarray(result, dtype=float), values.shape)
    if not np.isfinite(result).all():
        raise SettingError(f"{what} is not a finite number at {moderator} = {values[~np.isfinite(result)][0]:.3g}.")
    return result


def cornish_fisher(kurtosis: float) -> float:
    """The k for which x + k(x³ − 3x) has this excess kurtosis when x is standard normal. It is the paper's c / 24."""
    k = np.linspace(-0.12, 0.25, 3701)
    exact = np.polyval([3348, 1296, 252, 24, 3], k) / (1 + 6 * k**2) ** 2 - 3
    return float(np.interp(limits.number("A kurtosis", kurtosis, -1.1, 20), exact, k)) if kurtosis else 0.0

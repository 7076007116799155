"""True values that depend on the moderator: numbers, Python functions, or formulas in the model's own syntax."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import limits
from ..engine.program import Program
from ..errors import SettingError
from ..support import Array
from ..syntax.expressions import Reader
from ..syntax.tokens import statements

Truth = float | str | Callable[..., Any]


def place(moderators: Sequence[str], values: Array) -> str:
    """The first row of `values`, in words."""
    return ", ".join(f"{name} = {value:.3g}" for name, value in zip(moderators, values[0], strict=True))


@np.errstate(all="ignore")
def evaluate(what: str, truth: Truth, moderators: Sequence[str], values: Array, effect: float) -> Array:
    """`truth` at each row of `values` (points, moderators). A function takes those, and perhaps the effect size."""
    if isinstance(truth, str):
        reader = Reader([token for line in statements(truth) for token in line] or statements("?")[0])
        formula = reader.expression()
        reader.finish()
        for token in reader.names:
            if token.text not in (*moderators, "effect"):
                raise token.error(
                    f"The formula for {what} can use only {', '.join(map(repr, moderators))} and 'effect'."
                )
        result = Program([formula], [*moderators, "effect"])(np.vstack([values.T, np.full(len(values), effect)]))[0]
    elif callable(truth):
        taken = [] if isinstance(truth, np.ufunc) else inspect.signature(truth).parameters.values()
        if (needed := sum(parameter.default is parameter.empty for parameter in taken)) < len(moderators) > 1:
            raise SettingError(f"The function for {what} must take both moderators, as in lambda a, b: 0.6 + 0.1 * a.")
        arguments = (effect,) * (needed == len(moderators) + 1)
        try:
            result = truth(*values.T, *arguments)
        except TypeError, ValueError:  # written for one number at a time
            result = [truth(*row, *arguments) for row in values.tolist()]
    else:
        result = limits.number(what, truth, -1e100, 1e100)
    result = np.broadcast_to(np.asarray(result, dtype=float), len(values))
    if not np.isfinite(result).all():
        raise SettingError(f"{what} is not a finite number at {place(moderators, values[~np.isfinite(result)])}.")
    return result


def cornish_fisher(kurtosis: float) -> float:
    """The k for which x + k(x³ − 3x) has this excess kurtosis when x is standard normal. It is the paper's c / 24."""
    k = np.linspace(-0.12, 0.25, 3701)
    exact = np.polyval([3348, 1296, 252, 24, 3], k) / (1 + 6 * k**2) ** 2 - 3
    return float(np.interp(limits.number("A kurtosis", kurtosis, -1.1, 20), exact, k)) if kurtosis else 0.0

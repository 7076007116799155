"""The model-comparison table of a twin paper."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..data.twin_data import TwinData
from ..errors import ModelError
from ..inference.model_fit import Solved, dropping_test, likelihood_statistics, nested_test
from ..reporting.summary import Section, by_kind
from ..results.model_result import ModelResult
from ..results.result import Result
from ..results.tables import stacked
from ..sample.draw import draw
from ..specification.library import model
from ..support import checked, one_thread
from .fit import Fit, fit_sample, solved

_MODELS = ("ACE", "ADE", "AE", "CE", "E")
_NESTED = {"saturated": ["ACE", "ADE"], "ACE": ["AE", "CE"], "ADE": ["AE"], "AE": ["E"], "CE": ["E"]}


class Comparison(ModelResult):
    analysis, heading, fitted = "compare", "Model comparison", "the saturated, ACE, ADE, AE, CE and E models"
    names_model = False
    captions: ClassVar[dict[str, str]] = {"models": "Models", "tests": "Tests"}

    def _estimates(self) -> Iterable[Section]:
        return by_kind(self.components[self.components.quantity.str.contains("share|^r")], ["model"], " (SE)")

    def _own_methods(self) -> Iterable[str]:
        return [*super()._own_methods(), "Likelihood-ratio tests that drop a source allow for its bound at zero."]


def side_by_side(results: Mapping[str, Fit], main: str) -> dict[str, Any]:
    """The fits' tables, stacked by `model`; and any sensitivity of the `main` one."""
    found: dict[str, Any] = {
        table: stacked({name: result.tables[table] for name, result in results.items()}, "model")
        for table in ("components", "parameters")
    }
    own = results[main].tables
    return found | ({"sensitivity": partial(own.__getitem__, "sensitivity")} if "sensitivity" in own else {})


@one_thread
@checked
def compare(
    data: TwinData,
    *traits: str | Sequence[str],
    intervals: str = "auto",
    level: float = 0.95,
    standard_errors: str = "robust",
    **options: Any,
) -> Result:
    """Fit the saturated, ACE, ADE, AE, CE and E models; with several traits, as Cholesky models.

    Parameters
    ----------
    data, intervals, level, standard_errors
        As in `fit`.
    traits, options
        As in `model`, such as `covariates` and `ordinal`.

    Returns
    -------
    Result
        `models` has each one's −2LL, AIC and BIC. `tests` has the scaled likelihood-ratio tests, and those that drop a
        source allow for its bound at zero.

    Examples
    --------
    >>> import losem_sem as ls
    >>> ls.compare(ls.example("australian"), "bmi").models.model.tolist()
    ['saturated', 'ACE', 'ADE', 'AE', 'CE', 'E']
    """
    samples = {name: draw(model(name, *traits, **options), data) for name in _MODELS}
    results = {name: fit_sample(each, intervals, level, standard_errors) for name, each in samples.items()}
    sample, fitted = samples["ACE"], {name: solved(result) for name, result in results.items()}
    with suppress(ModelError):  # some variables are never seen together
        fitted = {"saturated": Solved.of(sample.saturated())} | fitted

    def test(name: str, against: str) -> dict[str, float]:
        if against == "saturated":
            return nested_test(fitted[name], fitted[against], sample.true_likelihood)
        return dropping_test(sample, fitted[against], (set(against) - set(name)).pop(), fitted[name])

    models = pd.DataFrame(
        {"model": k} | likelihood_statistics(sample, v.minus2ll, v.problem.free) for k, v in fitted.items()
    )
    tests = ({"model": k, "against": wider} | test(k, wider) for wider in fitted for k in _NESTED.get(wider, ()))
    tables = {"models": models, "tests": pd.DataFrame(tests)} | side_by_side(results, "ACE")
    settings = {key: results["ACE"].settings[key] for key in ("intervals", "level", "standard_errors")}
    best = {"lowest_aic": models.model[models.aic.fillna(np.inf).idxmin()]} if "aic" in models else {}
    return Comparison.of(sample, settings | {"model": "comparison"}, {"pairs": len(sample)} | best, tables)

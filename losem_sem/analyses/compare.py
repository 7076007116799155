"""The model-comparison table of a twin paper."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .. import limits
from ..data.twin_data import TwinData
from ..errors import DataError, ModelError, SettingError
from ..inference.model_fit import Solved, dropping_test, likelihood_statistics, nested_test
from ..reporting.summary import Section, by_kind
from ..results.model_result import ModelResult
from ..results.pooling import pooled
from ..results.result import Result
from ..results.tables import stacked
from ..sample.draw import draw
from ..specification.library import model
from ..specification.library import models as library_models
from ..specification.model import TwinModel
from ..support import checked, listed, one_thread
from .compare_fits import compared, named
from .fit import Fit, fit_sample, solved
from .imputed import over_imputations

_MODELS = ("ACE", "ADE", "AE", "CE", "E")
_NESTED = {"saturated": ["ACE", "ADE"], "ACE": ["AE", "CE"], "ADE": ["AE"], "AE": ["E"], "CE": ["E"]}


class Comparison(ModelResult):
    analysis, heading = "compare", "Model comparison"
    names_model = False
    captions: ClassVar[dict[str, str]] = {"models": "Models", "tests": "Tests"}

    def _fitted(self) -> str:
        own = ", ".join(self.settings.get("models", ()))
        return f"the models {own}" if own else "the saturated, ACE, ADE, AE, CE and E models"

    def _estimates(self) -> Iterable[Section]:
        shown = self.components[self.components.quantity.str.contains("share|^r")]
        return by_kind(shown, ["model"], " (SE)") if len(shown) else ()

    def _own_methods(self) -> Iterable[str]:
        return [*super()._own_methods(), "Likelihood-ratio tests allow for bounds, such as a source's at zero."]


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
@over_imputations
def compare(
    data: TwinData | Result | Mapping[str, Result] | Sequence[Result],
    *traits: str | Sequence[str] | Result | TwinModel,
    models: str | Sequence[Any] | None = None,
    drop: str | Sequence[Any] | None = None,
    equate: Sequence[Any] | None = None,
    intervals: str = "auto",
    level: float = 0.95,
    standard_errors: str = "robust",
    **options: Any,
) -> Result:
    """Compare your own fits, as in `compare(fit1, fit2)`; or fit and compare models of some traits.

    Those are by default the saturated, ACE, ADE, AE, CE and E models, which with several traits are Cholesky models.

    Parameters
    ----------
    data
        The data; or the first fit, or a dictionary of fits by name. They must have used the same pairs.
    traits
        The traits, or models; or the other fits.
    models
        Library names or files, in place of the default models.
    drop, equate
        Each label or source, and each list of labels, gives one more model: the first that has them, so changed.
    intervals, level, standard_errors
        As in `fit`.
    options
        As in `model`, such as `covariates` and `ordinal`.

    Returns
    -------
    Result
        `models` has each one's −2LL, AIC and BIC. `tests` has the scaled likelihood-ratio test of each model against
        each that it is nested in, allowing for bounds.

    Examples
    --------
    >>> import losem_sem as ls
    >>> ls.compare(ls.example("australian"), "bmi").models.model.tolist()
    ['saturated', 'ACE', 'ADE', 'AE', 'CE', 'E']
    >>> ace, data = ls.model("ace", "bmi"), ls.example("australian")
    >>> ls.compare(ls.fit(ace, data), ls.fit(ace.drop("a"), data)).tests.df.item()
    1
    """
    if not isinstance(data, TwinData):
        if models or drop or equate or options:
            raise SettingError("Fits are compared as they are. Give other models and options with the data instead.")
        return _of_fits(
            named(data if isinstance(data, Mapping) else [*([data] if isinstance(data, Result) else data), *traits])
        )
    names: list[Any]
    names, own = [t for t in traits if not isinstance(t, TwinModel)], [t for t in traits if isinstance(t, TwinModel)]
    if not (own or models or drop or equate):
        return _classical(data, names, intervals, level, standard_errors, options)
    own += [
        name if isinstance(name, TwinModel) else model(name, *names, **_options(name, options))
        for name in listed(models or ([] if own else "ace"))
    ]
    sets = [equate] if equate and all(isinstance(label, str) for label in equate) else equate or ()
    own += [_first(own, TwinModel.drop, labels) for labels in listed(drop)] + [
        _first(own, TwinModel.equate, labels) for labels in sets
    ]
    limits.whole("The number of models", len(own), 2, limits.COMPARED)
    return _of_fits(named([fit_sample(draw(each, data), intervals, level, standard_errors) for each in own]))


def _first(models: Sequence[TwinModel], change: Callable[..., TwinModel], labels: Any) -> TwinModel:
    """The first of the models that has these labels, after the change."""
    for own in models[:-1]:
        with suppress(ModelError):
            return change(own, labels)
    return change(models[-1], labels)


def _options(name: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a script belong to the model files, and those of the library to its models."""
    script, library = ("groups", "defaults", "std_lv"), ("sources", "factors", "times")
    unused = script if str(name).lower().replace("-", "_") in library_models() else library
    return {key: value for key, value in options.items() if key not in unused}


def _of_fits(fits: Mapping[str, Fit]) -> Comparison:
    if len(counts := {len(fit._imputed) for fit in fits.values()}) > 1:
        raise DataError("These fits used different numbers of imputations. Fit all to the same data.")
    if counts != {0}:
        each = zip(*(fit._imputed for fit in fits.values()), strict=True)
        return pooled([_of_fits(dict(zip(fits, own, strict=True))) for own in each])
    tables, notes = compared(fits)
    result = _comparison(fits, next(iter(fits)), tables, {"models": list(fits)})
    result.notes, result.syntax = (
        result.notes + notes,
        "\n".join(f"# {name}\n{fit.syntax}" for name, fit in fits.items()),
    )
    return result


def _comparison(
    fits: Mapping[str, Fit], main: str, tables: dict[str, pd.DataFrame], own: Mapping[str, Any]
) -> Comparison:
    sample, models = fits[main]._state().sample, tables["models"]
    settings = {key: fits[main].settings[key] for key in ("intervals", "level", "standard_errors")}
    best = {"lowest_aic": models.model[models.aic.fillna(np.inf).idxmin()]} if "aic" in models else {}
    return Comparison.of(
        sample,
        {**settings, "model": "comparison", **own},
        {"pairs": len(sample)} | best,
        tables | side_by_side(fits, main),
    )


def _classical(
    data: TwinData,
    traits: Sequence[Any],
    intervals: str,
    level: float,
    standard_errors: str,
    options: Mapping[str, Any],
) -> Comparison:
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
    return _comparison(results, "ACE", {"models": models, "tests": pd.DataFrame(tests)}, {})

"""The whole curve in one fit: each parameter a penalised spline, as smooth as the data say."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..data.twin_data import TwinData
from ..errors import SettingError
from ..inference.equal import equality_tests
from ..inference.estimates import Fits
from ..inference.hypotheses import without_curved_effect
from ..inference.uncertainty import Uncertainty
from ..moderation.moderator import Moderator
from ..moderation.spline_model import SplineModel
from ..moderation.targets import Targets
from ..results.along import Evidence, Flexible
from ..sample.sample import Sample
from ..specification.model import TwinModel, names
from ..specification.moderated import by_source, chosen_parameters, named_parameters
from ..support import Array, checked, one_thread
from ..support.progress import progress_bar
from .drawing import draw_own
from .imputed import over_imputations
from .options import confidence
from .parametric import parametric

_ROUGHER = 1.0  # more degrees of freedom, with which little smoothing bias is left in a contrast


class Smooth(Flexible):
    analysis, heading = "smooth", "Smooth curve"
    captions: ClassVar[dict[str, str]] = {
        "smoothness": "Degrees of freedom used (1 is a constant, 2 a straight line)"
    } | Flexible.captions
    _model: SplineModel

    @property
    def label(self) -> str:
        return "smooth"

    def _at(self, target: object) -> tuple[Fits, int]:
        at = self._one_target(target)
        return self._model.errors(at).fits, 0

    def _constant(self) -> Iterable[str]:
        return np.array(self._model.problem.structure.names)[~self._model.fit.joint.varying].tolist()

    def _evidence(self, targets: Array | None, model: SplineModel | None = None) -> Evidence:
        self._state()
        model, at = (
            model or self._model,
            self._along.targets(count=self._along.tested).values if targets is None else targets,
        )
        errors = model.errors(at, model.fit.lightly_penalised(0 if targets is None else _ROUGHER))
        return Evidence(errors, errors, partial(model.fit.averages, at))

    def _of_bands(self) -> Uncertainty:
        targets = self._state().targets
        return self._evidence(targets.values if targets else None).true

    @cached_property
    def _straightened(self) -> SplineModel:
        return self._model.straightened()

    def _shape_tests(self, evidence: Evidence, seed: int) -> pd.DataFrame:
        table = super()._shape_tests(evidence, seed)
        if not self.settings.get("moderating"):
            return table
        return without_curved_effect(table, super()._shape_tests(self._evidence(None, self._straightened), seed))

    def _contrasts(self, between: Sequence[Any], evidence_at: Callable[[Array], Evidence]) -> pd.DataFrame:
        table = super()._contrasts(between, evidence_at)
        if not self.settings.get("moderating"):
            return table
        again = super()._contrasts(between, partial(self._evidence, model=self._straightened))
        wider = table.assign(lower=np.fmin(table.lower, again.lower), upper=np.fmax(table.upper, again.upper))
        return without_curved_effect(wider, again)

    def _equality_tests(self) -> list[dict[str, object]]:
        labels = self.settings["equal"]
        return equality_tests(labels, *self._model.departures(labels))

    def _own_methods(self) -> Iterator[str]:
        yield (
            f"In a smooth fit, the parameters were penalised cubic splines in {self._moderator()}, fitted jointly and "
            "averaged over their smoothness, from constant to wiggly, by expectation propagation (Minka, 2001). "
            "Intervals include the doubt about smoothness, and tests, bands and contrasts used a fixed, light "
            "penalty."
        )
        if not self.settings.get("moderating"):
            yield "A penalised-spline estimate of the main effect was removed first."
            yield from ["Each twin's paths followed their own value."] * self.settings["per_twin"]
        yield from super()._own_methods()


def _smoothness(model: SplineModel) -> pd.DataFrame:
    structure, varying = model.problem.structure, model.fit.joint.varying
    source = {name: key for key, own in by_source(structure.table).items() for name in own if key != name}
    table = pd.DataFrame({"source": [source.get(name) for name in structure.names], "label": structure.names})
    return table.assign(df=model.fit.degrees)[varying].reset_index(drop=True)


@one_thread
@checked
@over_imputations
def smooth(
    model: TwinModel,
    data: TwinData,
    moderator: str | Sequence[str],
    targets: Any = None,
    *,
    equal: str | Sequence[str] | None = None,
    geographic: bool = False,
    pair_mean: bool = False,
    target_count: int | None = None,
    level: float = 0.95,
) -> Smooth:
    """Fit a twin model whose parameters are penalised splines of a moderator, in one fit with no bandwidth.

    A moderator that differs within a family moderates each person's own paths. If it is the model's first trait, this
    is Purcell's bivariate model.

    Parameters
    ----------
    model, data
        As in `fit`.
    moderator, targets, equal, geographic, pair_mean, target_count, level
        As in `losem`. The targets only say where the fit is read, and do not change it.

    Returns
    -------
    Result
        With `components` and `parameters` at each `target`, the `tests` that each quantity is flat and that a straight
        line is enough, and in `smoothness` the degrees of freedom of each parameter. Its methods `bands`, `contrasts`,
        `bootstrap` and `add_parametric` each add a table.

    Examples
    --------
    >>> import losem_sem as ls
    >>> curve = ls.smooth(ls.model("ace", "bmi"), ls.example("australian"), "age", targets=[20, 40])
    >>> curve.components.query("quantity == 'E'").estimate.round(2).tolist()
    [0.13, 0.27]
    """
    level = confidence(level)

    sample, values, own = draw_own(model, data, moderator, pair_mean, geographic, both=False)
    held = list(dict.fromkeys(name for each in named_parameters(sample.table, names(equal)).values() for name in each))
    settings = {"pair_mean": pair_mean, "per_twin": own.shape[1] > 1, "level": level} | (
        {"equal": held} if held else {}
    )
    result = (again := partial(_smooth, values, own, values.targets(targets, target_count), settings))(sample)
    result._parametric = partial(
        parametric, model, data.only([*model.traits, *model.covariates, *values.names]), moderator
    )
    return result._completed(again, partial(Smooth._tests, shapes=True))


def _smooth(values: Moderator, own: Array, places: Targets, settings: Mapping[str, Any], sample: Sample) -> Smooth:
    # 1. The parameters that may change: all but the means, which have a curve of their own.
    varying = {name for each in chosen_parameters(sample.table, None).values() for name in each}
    if not (varying := varying - set(settings.get("equal", ()))):
        raise SettingError("With every parameter held `equal`, nothing is left to change. Use `fit` instead.")

    # 2. Take out the main effect, and fit the splines, averaged over how smooth they may be.
    with progress_bar("Fitting", None):
        fitted = SplineModel(sample, values, own, varying.union(sample.family.along(sample.table)[1]))

    # 3. The components at the targets, with intervals that allow for the penalty.
    statistics = {"effective_parameters": float(fitted.fit.degrees.sum()), "targets": len(places)}
    result = Smooth.made(sample, values, places, fitted.errors(places.values), settings, statistics)
    result._model, result.tables["smoothness"] = fitted, partial(_smoothness, fitted)
    if not fitted.fit.solution.converged[0]:
        result.notes.append("The joint fit found no maximum. Use a model with fewer sources, or hold some `equal`.")
    return result

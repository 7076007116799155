"""A study's steps along its moderator."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..data.twin_data import TwinData
from ..errors import DataError, LosemError, ModelError
from ..files.values import is_categorical
from ..inference.descriptives import FAR_OUT, described, outlying
from ..inference.findings import KEYS, asked, findings
from ..results.pooling import pooled_table
from ..results.tables import stacked
from ..sample.categories import draw_categories
from ..sample.moderators import refuse_trait
from ..specification.library import model as library_model
from ..specification.model import TwinModel, for_traits
from ..syntax.suffixes import folded
from .categorical import categorical
from .curve import losem
from .drawing import draw_own
from .parametric import parametric
from .smooth import smooth

_FEW_VALUES = 4  # a moderator with no more is taken as categories
_BIN = 400  # pairs, for the descriptives


def _is_category(data: TwinData, moderator: str) -> bool:
    columns = data.variable(moderator)[:2]
    if is_categorical(columns):
        return True
    values = data.numbers(columns, moderator, "moderator")
    return (
        len(np.unique(values[~np.isnan(values)])) <= _FEW_VALUES
        and not (np.abs(values[:, 0] - values[:, -1]) > 0).any()
    )


def with_moderator(model: TwinModel, data: TwinData, moderator: str) -> TwinData:
    """The data without the pairs that have no value of the moderator."""
    data.need_raw("A moderator")
    refuse_trait(model, moderator)
    if (folded(moderator) == folded(data.sex_variable or "") or data.implies(moderator)) and (
        mixed := data.sexes.opposite
    ).any():
        data = data.excluding(mixed, "opposite sex")
    lacking = np.all([column.isna() for column in data.variable(moderator)[:2]], axis=0)
    return data.excluding(lacking, f"no value of {moderator}")


def _cuts(values: np.ndarray[Any, Any]) -> list[float]:
    """Round numbers that part the pairs into two to five bins of about one size."""
    count, places = int(np.clip(len(values) // _BIN, 2, 5)), 1 - int(np.floor(np.log10(values.std())))
    cuts = np.unique(
        np.quantile(values, np.arange(1, count) / count).round(places - (places == 1 and not (values % 1).any()))
    )
    inside = [cut for cut in cuts.tolist() if min((values < cut).sum(), (values >= cut).sum()) >= 20]
    return [
        cut
        for cut, before in zip(inside, [-np.inf, *inside], strict=False)
        if ((values >= before) & (values < cut)).sum() >= 20
    ] or [float(values.mean())]


def _joined(results: Sequence[Any], table: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(map(table, results), ignore_index=True)


class Moderated:
    """The `tables`, `notes` and sentences of `methods` that a moderator adds. `advance` is told of each step.

    `models` are the model of all traits and then, if there are several, one of each.
    """

    STEPS = 6

    def __init__(
        self,
        models: Sequence[TwinModel],
        data: TwinData,
        name: str,
        level: float,
        permutations: int,
        seed: int,
        advance: Callable[..., None],
    ) -> None:
        self._model, self._data, self._name, self._level = models[0], data, name, level
        self.tables, self.methods, self.notes = dict[str, pd.DataFrame](), list[str](), list[str]()
        self._tests, self._checks = dict[str, pd.DataFrame](), dict[str, pd.DataFrame]()
        self._categories = _is_category(data, name)
        # One smooth fit of many traits takes minutes, and says little more about a trait than its own fit does.
        self._apart = len(self._model.traits) > 2 and not self._categories
        self._models = models[1:] if self._apart else models[:1]
        advance(1, f"Descriptives along {name}")
        self._describe()
        advance(1, "Moderation")
        self._main(seed)
        for step, work in (
            ("Local curve", lambda: self._local(permutations, seed)),
            ("Parametric line", self._line),
            ("Outliers", self._outliers),
        ):
            advance(1, step)
            try:
                work()
            except LosemError as error:
                self.notes.append(f"{step}: left out. {data.redacted(str(error))}")
        self.tables["tests"] = stacked(self._tests, "method")
        checks = stacked(self._checks, "check") if self._checks else self.tables["tests"][:0]
        self.tables["findings"] = findings(self._deciding, checks, 1 - level)
        self.tables |= {"checks": checks} if self._checks else {}
        test, scale = "test of equal components" if self._categories else "smooth fit", "rescaling" in self.tables
        self.methods.append(
            f"A finding needed the {test} to reject{' on any scale' * scale}, after Holm's (1979) adjustment for all "
            f"{len(self.tables['findings'])} such tests."
        )
        self.methods = list(dict.fromkeys(self.methods))
        advance(1, "Done")

    def _take(self, results: Sequence[Any], *names: str) -> None:
        for name in names:
            if own := [result for result in results if name in result.tables]:
                self.tables[name] = pd.concat([result.tables[name] for result in own], ignore_index=True)
        self.notes += (note for result in results for note in result.notes)

    def _estimate(self, data: TwinData, targets: Any = None) -> list[Any]:
        if self._categories:
            return [categorical(self._model, data, self._name, level=self._level)]
        return [smooth(model, data, self._name, targets, level=self._level) for model in self._models]

    def _main(self, seed: int) -> None:
        results = self._estimate(self._data, self._targets)
        self._take(results, "components", "rescaling", "rescaled", *["parameters"] * (not self._apart))
        self._take(results[:1], "moderator")
        self._deciding = _joined(results, lambda result: asked(result.tests))
        self._tests["categories" if self._categories else "smooth"] = self._deciding
        if not self._categories:
            self.tables["bands"] = _joined(results, lambda result: result.bands(seed))
            self.tables["contrasts"] = _joined(results, lambda result: result.contrasts())
        self.methods.append(f"Moderation by {self._name} was fitted in the {self._model.name.upper()} model.")
        self.methods += results[0]._own_methods()

    def _describe(self) -> None:
        model, data, name = self._model, self._data, self._name
        self._sample, self._targets = None, None
        if not self._categories:
            self._sample, moderator, _ = draw_own(model, data.imputations[0], name, False, False, False)
            self._targets = moderator.targets().values
        cuts, overall, along = None if self._sample is None else _cuts(self._sample.moderator[:, 0]), [], []
        for own in data.imputations:
            sample, which, bins = draw_categories(model.without_covariate(name), own, name, cuts, True, "ML")
            overall.append(pd.DataFrame(described(sample, name if cuts else None)))
            along.append(pd.DataFrame(described(sample, None, {key: which == k for k, key in enumerate(bins)})))
            self._sample = self._sample or sample
        self.tables["descriptives"] = pooled_table(overall, self._level)
        self.tables["descriptives_along"] = pooled_table(along, self._level).rename(columns={"group": "bin"})
        if self._sample is not None and self._sample.observations.certain.all():
            self._correlate(cuts)

    def _correlate(self, cuts: list[float] | None) -> None:
        """The twin correlations in each bin or category."""
        model, data, name, found = self._model, self._data, self._name, {}
        options = {key: getattr(model, key) for key in ("sex_means", "ordinal", "floor", "ceiling")}
        for trait in model.traits:
            saturated = library_model(
                "saturated", trait, covariates=model.added, **for_traits(options, [trait], model.traits)
            )
            with suppress(DataError, ModelError):  # a bin lacks complete pairs of one zygosity
                table = categorical(saturated, data, name, cuts, pair_mean=True, level=self._level).parameters.query(
                    "defined"
                )
                group = table.label.str.removeprefix("r").str.removesuffix(f" {trait}")
                found[trait] = (
                    table.drop(columns=["label", "defined"]).rename(columns={"target": "bin"}).assign(group=group)
                )
        if found:
            table = stacked(found, "trait")
            self.tables["correlations_along"] = table[
                ["trait", "bin", "group", *table.columns.drop(["trait", "bin", "group"])]
            ]

    def _local(self, permutations: int, seed: int) -> None:
        if self._categories:
            return
        curves = {
            check: losem(
                self._model, self._data, self._name, self._targets, bandwidth=width, pair_mean=True, level=self._level
            )
            for check, width in (("local", None), ("half the bandwidth", "0.5x"), ("twice the bandwidth", "2x"))
        }
        tests, local = {check: asked(curve.shape_tests(seed)) for check, curve in curves.items()}, curves.pop("local")
        self._tests["local"], self._checks = tests.pop("local"), tests
        self.tables |= {
            "local": local.components,
            "bandwidths": stacked({k: v.components for k, v in curves.items()}, "check"),
        }
        if self._apart:
            self._deciding = pd.concat([self._deciding, self._tests["local"].dropna(subset="other_trait")])
            paired = local.components.dropna(subset="other_trait")
            self.tables["components"] = pd.concat([self.tables["components"], paired])[paired.columns].reset_index(
                drop=True
            )
            self.methods.append(
                "Each trait had a smooth fit of its own. Correlations and their tests were the local curve's."
            )
        assert self._sample is not None
        if permutations and (len(self._model.traits) > 1 or self._sample.design.units < len(self._sample)):
            self.notes.append("There is no permutation test, which a study runs for one trait in unclustered pairs.")
        elif permutations:
            # Where each permutation is a fit to all pairs anew, a tenth as many take as long as the rest of the study.
            quick = (
                self._sample.family.name == "normal"
                and len(self._sample) <= 20_000
                and len(self._data.imputations) == 1
            )
            table = local.permutation_test(permutations if quick else min(permutations, 99), seed, progress=False)
            self._tests["permutation"] = asked(table.assign(hypothesis="flat"))
            self._take([local], "permutation_test", "envelope")
        local.settings["pair_mean"] = self._sample.own.shape[1] > 1
        self.methods += local._own_methods()
        self.methods.append("The local curve and its test were repeated at half and at twice that bandwidth.")

    def _line(self) -> None:
        if self._categories or len(self._model.traits) > 2:
            return
        line = parametric(self._model, self._data, self._name, targets=self._targets, level=self._level)
        tests = line.tests[line.tests.hypothesis.str.startswith("no moderation")]
        sources = tests.hypothesis.str.removeprefix("no moderation").str.removeprefix(" of ").replace("", "all sources")
        trait = self._model.traits[0] if len(self._model.traits) == 1 else None
        self._tests["parametric"] = tests.assign(trait=trait, quantity=sources).reindex(
            columns=[*KEYS, "p_value", "p_value_any_scale"]
        )
        self.tables["parametric"] = line.components
        self._take([line], "coefficients")
        self.methods += line._own_methods()

    def _outliers(self) -> None:
        assert self._sample is not None
        if not (far := outlying(self._sample)).any():
            return
        fewer = self._data.excluding(np.isin(np.arange(len(self._data)), self._sample.rows[far]), "outlying")
        again = self._estimate(fewer)
        self._checks["without outliers"] = _joined(again, lambda result: asked(result.tests))
        self.tables["without_outliers"] = _joined(again, lambda result: result.components)
        self.methods.append(
            f"As a check, the analysis was repeated without {far.sum():,} pairs with a score over {FAR_OUT:g} SD "
            "from its expected value."
        )

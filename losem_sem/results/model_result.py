"""How the result of any twin model is shown: its sample, its estimates and its methods."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import pandas as pd

from ..families import FAMILIES
from ..families.family import Family
from ..reporting.record import Figures, Record
from ..reporting.summary import Section, wide
from ..sample.sample import Sample
from ..sampling.design import design_words
from .result import Result
lazy from ..reporting import estimate_plots as plots

_STATUS_NOTES = {
    "failed": "did not converge, and are left empty",
    "not identified": "are not identified by their pairs, and are left empty",
    "withheld": "have estimates that rest on fewer than five pairs, which are left empty",
    "no pairs": "have no pairs near them, and are left blank",
    "sparse": "rest on few complete pairs or cases of one kind (marked *), so trust them less",
}
SCALED_TESTS = "Likelihood-ratio tests were scaled by the sandwich at the restricted estimates."


class ModelResult(Result):
    """`_fitted` is what the methods text says was fitted. `_own_methods` adds to it."""

    @classmethod
    def of(cls, sample: Sample, settings: Mapping[str, Any], statistics: Any, tables: Mapping[str, Any]) -> Self:
        settings = sample.settings() | dict(settings)
        return cls(settings, statistics, tables, sample.accounting(), sample.notes, sample.model.syntax)

    def _family(self) -> type[Family]:
        return next(family for family in FAMILIES if family.name == self.settings["family"])

    def _sections(self) -> Iterator[Section]:
        yield from super()._sections()
        if "sensitivity" in self.tables:
            table = self.tables["sensitivity"]
            rows = [
                column for column in table if column not in ("trait", "other_trait", "group", "quantity", "estimate")
            ]
            yield "Without zygosity, the estimates depend on these assumptions", wide(table, rows)

    def _facts(self) -> Iterator[str]:
        sample, settings = self.sample, self.settings
        groups = ", ".join(f"{count:,} {name}" for name, count in sample["groups"].items())
        groups += f"; {sample['lone_twins']:,} with one twin only" * bool(sample["lone_twins"])
        yield f"Read {sample['read']:,} pairs from {sample['source']}; analysed {sample['analysed']:,} ({groups})."
        yield from (f"Dropped {count:,}: {reason}." for reason, count in sample["dropped"].items())
        if count := settings.get("imputations"):
            yield f"Pooled over {count} imputations by Rubin's rules. −2LL, AIC and BIC are their means."
        if kind := {"profile": "profile likelihood", "wald": "Wald"}.get(settings.get("intervals", "")):
            yield f"Intervals: {settings['level'] * 100:g}%, {kind}."
        if settings.get("engine") == "semopy":
            yield f"Fitted by semopy, with the estimator {settings.get('estimator', 'ML')}."
        yield from super()._facts()
        yield from self._family().notes(settings)
        table = self.tables.get("components", pd.DataFrame({"status": []}))
        keys = [*table.filter(like="target")] or [*table.filter(["model"])]
        for status, meaning in _STATUS_NOTES.items():
            if len(marked := table[table.status == status]):
                some, every = (len(own[keys].drop_duplicates()) for own in (marked, table))
                which = f"{some} of {every} {keys[0]}s" if keys else "the estimates"
                yield f"{'Warning: ' * (status != 'no pairs')}{which} {meaning}."

    def _figures(self, against: Sequence[Record], truth: pd.DataFrame | None) -> Figures:
        found: Figures = {"components": ("Estimates with their intervals.", partial(plots.components, self, truth))}
        if (
            "other_trait" in (table := self.tables["components"])
            and table.dropna(subset="other_trait").estimate.count()
        ):
            found["correlations"] = "Correlations with their intervals.", partial(plots.correlations, self, truth)
        return found

    def _fitted(self) -> str:
        return f"the {self.settings.get('model')} twin model"

    def _own_methods(self) -> Iterable[str]:
        return [SCALED_TESTS] * ("scaled" in self.settings)

    def _methods(self) -> Iterator[str]:
        settings, family = self.settings, self._family()
        weighted, units = design_words(settings["data"])
        how = "pairwise likelihood" if "pairwise" in settings else family.fitted_by
        what = f"{self._fitted()} to {', '.join(settings['traits'])}"
        yield f"We fitted {what} in {self.sample['analysed']:,} pairs, by {how}."
        if covariates := settings.get("covariates"):
            yield f"Means were adjusted for {', '.join(covariates)} within the model."
        yield from [f"Each sex had its own {family.location}."] * ("sex_means" in settings)
        if scaled := ", ".join(settings.get("normal_scores", ())):
            yield f"Scores of {scaled} were rescaled to be normal around their mean, keeping their mean and SD."
        yield from (*weighted, *family.methods(settings), *self._own_methods())
        if count := settings.get("imputations"):
            yield (
                f"Each of {count} imputations was analysed. Estimates were pooled by Rubin's rules (Rubin, 1987), and "
                "tests by the D2 statistic (Li et al., 1991)."
            )
        robust, profile = (
            settings.get("standard_errors") != "normal" and family.raw,
            settings.get("intervals") == "profile",
        )
        errors = f"sandwich estimates over {units}" if robust else "from the observed information"
        kind = "profile-likelihood" if profile else "Wald"
        which = "intervals" if "chosen" not in settings else "the unmoderated models' intervals"
        yield f"Standard errors are {errors}, and {which} are {settings['level'] * 100:g}% {kind} intervals."
        yield from ["The profile was scaled by the sandwich."] * (profile and robust and "scaled" in settings)
        if drawn := settings.get("bootstrap"):
            yield f"The bootstrap drew {drawn['replicates']:,} samples of whole {units} (seed {drawn['seed']})."

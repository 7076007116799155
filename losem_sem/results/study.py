"""The result of `study`: the tables of several analyses, told as one report."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import ClassVar

import pandas as pd

from ..reporting.compact import p_text
from ..reporting.findings import choice, p_is, sentences, worst_assumption
from ..reporting.record import Chapter, Figures, Record
from ..reporting.summary import Section, Text, as_text
from .along import by_column
from .at_target import Diagram
from .model_result import ModelResult
lazy from ..reporting import check_plots, estimate_plots, source_plots


class Study(ModelResult):
    analysis, heading, names_model = "study", "Twin study", False
    captions: ClassVar[dict[str, str]] = {"findings": "Moderation: the tests that could make a finding, adjusted"}
    titles: ClassVar[dict[str, str]] = {
        "descriptives": "Descriptives",
        "correlations": "Twin correlations",
        "cross_correlations": "Correlations between traits",
        "descriptives_along": "Descriptives along the moderator",
        "correlations_along": "Twin correlations along the moderator",
        "assumptions": "Equal means and variances, each line against the one before",
        "models": "Models",
        "model_tests": "Tests of the models",
        "overall": "The chosen model",
        "estimates": "Each model",
        "local": "The local curve",
        "parametric": "The parametric line",
        "tests": "Every test of moderation, unadjusted",
        "checks": "The same tests under other choices, unadjusted",
    }

    @property
    def label(self) -> str:
        return "smooth"

    def summary(self) -> Text:
        """What was found, and the tables that it rests on. The report has the rest."""
        shown = self._printed("overall", "findings")
        return as_text(
            [self.title, *sentences(self), *(f for f in self._facts() if f.startswith(("Dropped", "Warning")))],
            (block for block in shown if not re.search(": (means|prevalence)", block[0])),
        )

    def _printed(self, *names: str) -> Iterator[Section]:
        return (block for name in names if len(self.tables.get(name, ())) for block in self._compact(name))

    def _sections(self) -> Iterator[Section]:
        return self._printed("overall", "findings")

    def _assumed(self) -> Iterator[str]:
        if worst := worst_assumption(self):
            row, count, fails = worst
            yield (
                "Twins should have the same mean and variance whatever their order and zygosity. "
                f"Of {count} tests, the least is {p_is(row.p_value)}, for {row.trait}, which is "
                f"{'beyond' if fails else 'within'} chance."
            )
        yield (
            "These data cannot test that MZ and DZ pairs share their environments equally, that mating is random, or "
            "that genes and environments are uncorrelated."
        )

    def _grouped(self, name: str, column: str) -> Iterator[Section]:
        """A table of tests with a column of p-values for each method or check."""
        table = self.tables.get(name, pd.DataFrame())
        for values, words in (("p_value", "as measured"), ("p_value_any_scale", "on any scale")) if len(table) else ():
            keys = [key for key in ("trait", "other_trait", "quantity") if key in table and table[key].notna().any()]
            wide = table.fillna(dict.fromkeys(keys, "")).pivot_table(values, keys, column, sort=False)
            cells = wide.map(p_text).reset_index().rename(columns={"other_trait": "with"}).rename_axis(columns=None)
            yield f"{self.titles[name]}: p {words}", cells

    def _chapters(self) -> Iterator[Chapter]:
        moderator, along = self.settings.get("moderator"), "local" in self.tables
        yield Chapter("What was found", list(sentences(self)), ["components"], [])
        described = self._printed(
            "descriptives", "correlations", "cross_correlations", "descriptives_along", "correlations_along"
        )
        yield Chapter("The sample", list(self._facts()), ["twins"], list(described))
        yield Chapter("Assumptions", list(self._assumed()), [], list(self._printed("assumptions")))
        tables = self._printed("models", "model_tests", "overall", "parts")
        yield Chapter(
            "The choice of model",
            list(choice(self)),
            ["standardized", *["correlations"] * (not moderator)],
            list(tables),
        )
        if not moderator:
            return
        words = [
            f"Moderation was fitted in the {self.settings['model'].upper()} model."
            + " It keeps C, so that a change in the shared environment cannot pass for one in A, and A stands for all "
            "genetic variance." * ("sources" not in self.settings)
        ]
        words += [f"These variances are what is left after the main effect of {moderator}."]
        words += ["The smooth curve is the estimate. The local curve assumes less, and the line more."] * along
        tables = self._printed("components")
        yield Chapter(f"Along {moderator}", words, ["methods", "bands", "shares", "correlations"], list(tables))
        words = [
            "Only the first table can make a finding. In it, p is on any scale. The other tests are for comparison."
        ]
        tables = chain(self._printed("findings"), self._grouped("tests", "method"))
        yield Chapter("Tests, and the scale", words, ["permutations", "rescaling"], list(tables))
        if "checks" in self.tables:
            words = ["A finding is stable if its test rejects on any scale in every one of these."]
            yield Chapter(
                "Bandwidth and outliers", words, ["bandwidths", "outliers"], list(self._grouped("checks", "check"))
            )

    def _figures(self, against: Sequence[Record], truth: pd.DataFrame | None) -> Figures:
        tables, found = self.tables, super()._figures(against, truth)
        found["twins"] = "Twin correlations with their intervals.", partial(check_plots.twin_correlations, self)
        found["shares"] = "The sources' shares of the variance.", partial(source_plots.shares, self)
        found["standardized"] = Diagram({}, {}, {"paths": self.paths})._figures((), None)["standardized"]
        curves = {
            "methods": ("local", "The smooth curve with its interval, the local curve and the parametric line."),
            "bandwidths": ("bandwidths", "The local curve at half and at twice its bandwidth."),
            "outliers": ("without_outliers", "The estimates with and without the outlying pairs."),
        }
        for kind, (name, caption) in curves.items():
            if name in tables and tables[name].target.dtype.kind == "f":
                found[kind] = caption, partial(estimate_plots.overlay, self, self._curves(kind), truth)
        for kind, name, caption, draw in (
            ("bands", "bands", "Each source, with a band that holds its whole curve.", source_plots.bands),
            (
                "permutations",
                "envelope",
                "The local curves over the range of their permutations.",
                estimate_plots.permutations,
            ),
            (
                "rescaling",
                "rescaling",
                "The rescaling of the trait, and the estimates on that scale.",
                estimate_plots.rescaling,
            ),
        ):
            found |= {kind: (caption, partial(draw, self))} if name in tables else {}
        return found

    def _curves(self, kind: str) -> dict[str, pd.DataFrame]:
        """The curves of one overlay. Several traits' correlations have a figure of their own."""
        curves = {"smooth": self.components} | {
            name: self.tables[name] for name in ("local", "parametric") if name in self.tables
        }
        if kind == "bandwidths":
            curves = {"default bandwidth": self.local} | by_column(self.tables["bandwidths"], "check", "{}")
        elif kind == "outliers":
            curves = {"all pairs": self.components, "without outliers": self.without_outliers}
        return {name: table[~table.quantity.str.contains("^r|^mean|^prevalence")] for name, table in curves.items()}

    def _fitted(self) -> str:
        return "the saturated, ACE, ADE, AE, CE and E models"

    def _own_methods(self) -> Iterable[str]:
        return self.settings["methods"]

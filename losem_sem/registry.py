"""The analyses. A line here makes one a command, a section of a plan and loadable.

Nothing heavy is imported until an analysis is used, so that `losem --help` is quick.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple


class Analysis(NamedTuple):
    """A `function` in a `module` of `analyses`, and the command's help and `options`, from `cli.options`.

    With the option "model" it takes a model and data, and otherwise data and traits. A `moderator` follows those: a
    number that twins must "share", each twin's "own" number, a "category", or "any or none".
    """

    module: str
    function: str
    about: str
    options: str
    moderator: str = ""

    @property
    def takes_model(self) -> bool:
        return "model" in self.options.split()

    @property
    def needs_moderator(self) -> bool:
        return self.moderator not in ("", "any or none")

    def load(self) -> Callable[..., Any]:
        return getattr(import_module(f"losem_sem.analyses.{self.module}"), self.function)


_FITTED = "model level bootstrap seed probabilities"
_ALONG = f"{_FITTED} targets target_count geographic pair_mean"
_TESTED = "equal bands shape_tests contrasts contrast parametric"
# fmt: off
ANALYSES = {
    "study": Analysis("study", "study", "Do the whole analysis, and write one report of it.",
                      "sources permutations seed level", "any or none"),
    "check": Analysis("check", "check", "Show counts, twin correlations, distributions and assumptions.", "level"),
    "compare": Analysis("compare", "compare", "Compare the saturated, ACE, ADE, AE, CE and E models, or your own.",
                        "intervals level standard_errors models drop equate sources groups"),
    "fit": Analysis("fit", "fit", "Fit a twin model to all pairs.",
                    f"{_FITTED} intervals standard_errors starts engine estimator"),
    "curve": Analysis("curve", "losem", "Refit a twin model along a moderator (LOSEM).",
                      f"{_ALONG} method bandwidth kernel permutations {_TESTED} bandwidths fit_indices engine "
                      "estimator", "share"),
    "smooth": Analysis("smooth", "smooth", "Fit a twin model whose parameters are penalised splines of a moderator.",
                       f"{_ALONG} {_TESTED}", "own"),
    "parametric": Analysis("parametric", "parametric", "Fit Purcell's parametric G×E model.",
                           f"{_ALONG} degree mean_degree form moderate residualise standard_errors starts", "own"),
    "categorical": Analysis("categorical", "categorical", "Fit a twin model in each category, and compare them.",
                            f"{_FITTED} cuts mean_degree pair_mean standard_errors engine estimator", "category"),
    "zygosity": Analysis("zygosity", "compare_zygosity", "Fit same-sex pairs with their zygosity known and hidden.",
                         "model intervals level"),
}
# fmt: on


def result_modules() -> dict[str, str]:
    """Where each kind of result is defined."""
    found = {name: f"analyses.{analysis.module}" for name, analysis in ANALYSES.items()}
    return found | {"power": "simulation.power", "batch": "batch.run"}

"""What a result consists of. Summaries, plots, saved folders and reports read nothing else."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

_ANALYSES = {
    "fit": "Twin model",
    "curve": "LOSEM curve",
    "parametric": "Parametric G×E",
    "categorical": "Categorical G×E",
    "compare": "Model comparison",
    "check": "Twin correlations and assumptions",
    "zygosity": "Known zygosity beside the mixture",
    "power": "Power",
    "batch": "Batch",
    "diagram": "Path diagram",
}


class Tables(MutableMapping[str, pd.DataFrame]):
    """Tables by name. One that is given as a function is made when it is first read."""

    def __init__(self, tables: Mapping[str, Any]) -> None:
        self._tables = dict(tables)

    def __getitem__(self, name: str) -> pd.DataFrame:
        if not isinstance(self._tables[name], pd.DataFrame):
            self._tables[name] = self._tables[name]()
        return self._tables[name]

    def __setitem__(self, name: str, table: pd.DataFrame | Callable[[], pd.DataFrame]) -> None:
        self._tables[name] = table

    def __delitem__(self, name: str) -> None:
        del self._tables[name]

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


class Record:
    """`sample` says what was read, kept and dropped. Each table is also an attribute, as in `result.components`."""

    def __init__(
        self,
        analysis: str,
        settings: Mapping[str, Any],
        statistics: Mapping[str, Any] | Callable[[], Mapping[str, Any]],
        tables: Mapping[str, Any],
        sample: Mapping[str, Any] | None = None,
        notes: Sequence[str] = (),
        syntax: str = "",
    ) -> None:
        self.analysis, self.settings, self._statistics = analysis, dict(settings), statistics
        self.tables, self.sample, self.notes, self.syntax = (Tables(tables), dict(sample or {}), list(notes), syntax)

    @cached_property
    def statistics(self) -> dict[str, Any]:
        return dict(self._statistics() if callable(self._statistics) else self._statistics)

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name in vars(self).get("tables", ()):
            return self.tables[name]
        if name in ("semopy_model", "diagram", "zygosity_probabilities", "bootstrap", "permutation_test", "bands"):
            raise AttributeError(
                f"'{name}' needs a fit or curve with its data at hand, which this is not. Fit it again."
            )
        raise AttributeError(f"This result has no '{name}'. Its tables are: {', '.join(vars(self).get('tables', ()))}.")

    @property
    def title(self) -> str:
        settings = self.settings
        what = ", ".join(settings.get("traits", [])) + (
            f" over {settings['moderator']}" if "moderator" in settings else ""
        )
        model = f" ({settings['model']})" if "model" in settings and self.analysis not in ("compare", "check") else ""
        return _ANALYSES[self.analysis] + (f": {what}" if what else "") + model

    @property
    def label(self) -> str:
        """What a legend calls this result."""
        if self.analysis != "parametric":
            return f"LOSEM ({self.settings['method']})" if self.analysis == "curve" else self.analysis
        degree = self.settings["degree"]
        name = {0: "constant", 1: "linear", 2: "quadratic", 3: "cubic"}.get(degree, f"degree {degree}")
        return f"parametric ({'exponential, ' * (self.settings['form'] == 'exponential')}{name})"

    def plotted(self) -> pd.DataFrame:
        """The components, followed by the definitions as quantities without a trait."""
        parameters = self.tables["parameters"]
        defined = parameters[parameters.defined].drop(columns="defined").rename(columns={"label": "quantity"})
        return (
            pd.concat([self.tables["components"], defined], ignore_index=True)
            if len(defined)
            else self.tables["components"]
        )

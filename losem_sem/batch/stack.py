"""The tables of a batch's jobs, one under another, with false-discovery-adjusted p-values."""

from collections.abc import Iterable

import pandas as pd
lazy from scipy.stats import false_discovery_control

from ..registry import ANALYSES
from ..reporting.record import Record
from .plan import Job

_UNSTACKED = ("moderator", "paths", "differences", "envelope", "rescaling", "rescaled")
_FAMILY = ("analysis", "model", "against", "fit", "method", "check", "quantity", "hypothesis", "contrast")


def _adjusted(table: pd.DataFrame) -> pd.DataFrame:
    """Benjamini and Hochberg's q beside each p. A family is one test, across all traits and moderators."""
    family = [column for column in _FAMILY if column in table]
    for name in table.filter(["p_value", "p_value_any_scale"]):
        tested = table[table[name].notna()]
        q_values = (
            tested.groupby(family, dropna=False)[name].transform(false_discovery_control) if len(tested) else None
        )
        table.insert(table.columns.get_loc(name) + 1, f"q{name[1:]}", pd.Series(q_values, table.index, float))
    return table


def stack(results: Iterable[tuple[Job, Record]]) -> dict[str, pd.DataFrame]:
    parts: dict[str, list[pd.DataFrame]] = {}
    statistics = []
    for job, result in results:
        about = {"job": job.name, "analysis": job.analysis, "model": job.model_name or None}
        about |= {"trait": ", ".join(job.traits), "moderator": ", ".join(job.moderators) or None}
        statistics.append(about | result.statistics)
        target = "category" if ANALYSES[job.analysis].moderator == "category" else "target"
        for name, table in result.tables.items():
            if name not in _UNSTACKED:
                table = table.rename(columns={"target": target})
                labels = pd.DataFrame({k: v for k, v in about.items() if k not in table}, table.index, dtype="str")
                parts.setdefault(name, []).append(pd.concat([labels, table], axis=1))
    tables = {name: _adjusted(pd.concat(own, ignore_index=True)) for name, own in parts.items()}
    return tables | ({"job_statistics": pd.DataFrame(statistics)} if statistics else {})

"""A batch plan, checked in full and expanded into jobs."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__, limits
from ..analyses.moderator import Moderator
from ..analyses.recipes import ANALYSES, MODERATED, WITHOUT_MODEL, check_keys, check_options, keywords
from ..data.design import adjust
from ..data.example import example
from ..data.twin_data import TwinData
from ..data.zygosity import listed
from ..errors import DataError, LosemError, SettingError, choose
from ..reporting.result import extra_formats
from ..syntax.library import model as library_model
from ..syntax.library import models
from ..syntax.model import TwinModel
from ..text import decode

_KEYS = [
    "data",
    "traits",
    "moderators",
    "models",
    "analyses",
    "model",
    "adjust",
    "seed",
    "out",
    "formats",
    "plots",
    *ANALYSES,
]
_LARGEST = 5_000_000  # bytes in a plan


def _digest(value: object, size: int) -> str:
    return blake2b(repr(value).encode(), digest_size=size).hexdigest()


@dataclass(frozen=True)
class Job:
    """`model` is a library name or a file's syntax. `variables` are all that the job reads from the data."""

    analysis: str
    traits: tuple[str, ...]
    model_name: str
    model: str
    moderator: str | None
    model_options: dict[str, Any]
    options: dict[str, Any]
    variables: tuple[str, ...]

    @property
    def name(self) -> str:
        """A folder name that is safe whatever the traits are called, and that stays when the plan changes."""
        parts = [*self.traits, self.moderator or "", self.model_name, self.analysis]
        plain = unicodedata.normalize("NFKD", " ".join(parts)).encode("ascii", "ignore").decode()
        return f"{re.sub(r'[^A-Za-z0-9]+', '-', plain).strip('-')[:70]}-{_digest(parts, 4)}"


@dataclass(frozen=True)
class Plan:
    data: TwinData
    jobs: list[Job]
    adjustment: dict[str, Any]
    out: Path | None
    formats: list[str]
    plots: bool

    def fingerprint(self, job: Job, data: str) -> str:
        """A digest of everything that the job's saved files depend on, given that of its own data."""
        options = [
            sorted((key, listed(value)) for key, value in part.items())
            for part in (job.model_options, job.options, self.adjustment)
        ]
        return _digest((__version__, job.name, job.model, options, self.formats, self.plots, data), 16)


def _content(source: Mapping[str, Any] | str | os.PathLike[str]) -> tuple[Mapping[str, Any], Path]:
    if isinstance(source, Mapping):
        return source, Path()
    path = Path(source).expanduser()
    if not os.path.isfile(path) or path.stat().st_size > _LARGEST:
        raise SettingError(
            f"There is no plan '{source}', or it is past the limit of {_LARGEST // 10**6} MB. Check the path."
        )
    try:
        return tomllib.loads(decode(path.read_bytes()) or ""), path.parent
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingError(
            f"{path.name} is not valid TOML: {error}. Text needs quotes, and paths need / or 'single quotes'."
        ) from None


def _section(content: Mapping[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(content.get(name, {}), Mapping):
        raise SettingError(
            f"'{name}' is a section of options: write [{name}] with its options below."
            + " The list is `models`." * (name == "model")
        )
    return dict(content.get(name, {}))


def _data(content: Mapping[str, Any], base: Path) -> TwinData:
    if isinstance(content.get("data"), TwinData):
        return content["data"]
    options = _section(content, "data")
    check_keys("[data]", options, ["file", "example", *keywords(TwinData)])
    if list(options) == ["example"]:
        return example(options["example"])
    if "file" not in options or "example" in options:
        raise SettingError(
            'The plan needs a [data] section with `file = "..."`, or with `example = "australian"` alone.'
        )
    source = options.pop("file")
    return TwinData(base / os.path.expanduser(source) if isinstance(source, str | os.PathLike) else source, **options)


def _names(content: Mapping[str, Any], key: str, default: list[str]) -> list[Any]:
    values = listed(content.get(key, default))
    for value in values:
        if (
            not all(isinstance(name, str) for name in listed(value))
            or not listed(value)
            or (key != "traits" and not isinstance(value, str))
        ):
            raise SettingError(f"'{key}' is a list of names in quotes, not {value!r}.")
    return list(dict.fromkeys(tuple(listed(value)) if key == "traits" else value for value in values))


def _jobs(content: Mapping[str, Any], base: Path, adjusted_for: list[str]) -> list[Job]:
    analyses = list(dict.fromkeys(choose("analysis", name, list(ANALYSES)) for name in _names(content, "analyses", [])))
    traits, moderators, model_names = (
        _names(content, *key) for key in (("traits", []), ("moderators", []), ("models", ["ace"]))
    )
    if not analyses or not traits or not model_names or (set(analyses) & set(MODERATED) and not moderators):
        raise SettingError(
            "The plan needs `traits` and `analyses`, and `moderators` for a curve, parametric or categorical analysis."
        )
    model_options = _section(content, "model")
    check_keys("[model]", model_options, keywords(library_model) + keywords(TwinModel, ["name"]))
    options = {name: _section(content, name) for name in ANALYSES}
    for name, own in options.items():
        own |= (
            {"seed": content["seed"]} if "seed" in content and "seed" not in own and name in ("fit", *MODERATED) else {}
        )
        check_options(name, own)
    if unused := [name for name in ANALYSES if name in content and name not in analyses]:
        raise SettingError(
            f"The plan has a section [{unused[0]}], but does not list it in `analyses`. Add it, or delete the section."
        )
    factors = {
        a: (traits, [""] if a in WITHOUT_MODEL else model_names, moderators if a in MODERATED else [None])
        for a in analyses
    }
    limits.whole("The number of jobs", sum(len(a) * len(b) * len(c) for a, b, c in factors.values()), 1, limits.JOBS)
    jobs = []
    for analysis in analyses:
        for own_traits, name, moderator in product(*factors[analysis]):
            from_file = (
                bool(name) and name.lower() not in models() and (not name.isidentifier() or os.path.isfile(base / name))
            )
            own_options = {
                k: v for k, v in model_options.items() if from_file or k not in ("groups", "defaults", "std_lv")
            }
            shared = {key: value for key, value in own_options.items() if name or key in ("covariates", "ordinal")}
            built = library_model(base / name if from_file else name or "saturated", *own_traits, **shared)
            variables = (*built.traits, *built.covariates, *listed(moderator), *adjusted_for)
            own_options |= {"name": built.name} if from_file else {}
            jobs.append(
                Job(
                    analysis,
                    own_traits,
                    name,
                    built.syntax if from_file else name,
                    moderator,
                    own_options,
                    options[analysis],
                    variables,
                )
            )
    return jobs


def read_plan(source: Mapping[str, Any] | str | os.PathLike[str]) -> Plan:
    """The plan of a TOML file or of the same as a mapping. Paths in a file are relative to it."""
    content, base = _content(source)
    check_keys("a plan", content, _KEYS)
    adjustment = _section(content, "adjust")
    check_keys("[adjust]", adjustment, keywords(adjust))
    jobs = _jobs(content, base, listed(adjustment.get("on")))
    formats, data = extra_formats(content.get("formats", ())), _data(content, base)
    problems = []
    for name in dict.fromkeys(name for job in jobs for name in job.variables):
        try:
            data.require(name)
        except LosemError as error:
            problems.append(str(error))
    along = {(str(job.moderator), job.analysis): job.options for job in jobs if job.analysis in ("curve", "parametric")}
    for (name, analysis), options in along.items() if not problems else ():
        try:
            values = data.pair_numbers(name, "moderator", options.get("pair_mean", False) or analysis == "parametric")
            if "targets" in options:
                Moderator(name, values[~np.isnan(values)]).targets(options["targets"])
        except LosemError as error:
            problems.append(str(error))
    if problems:
        raise DataError(
            "Nothing was fitted, because the plan does not match the data:\n  " + "\n  ".join(problems[:20])
        )
    out = base / os.path.expanduser(str(content["out"])) if "out" in content else None
    return Plan(data, jobs, adjustment, out, formats, bool(content.get("plots", True)))

"""A batch plan, checked in full and expanded into jobs."""

import math
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from .. import __version__, limits
from ..data.adjust import adjust
from ..data.example import example
from ..data.twin_data import TwinData
from ..errors import DataError, LosemError, SettingError, choose
from ..moderation.plane import moderator_of
from ..registry import ANALYSES
from ..results.result import extra_formats
from ..sample.moderators import moderator_names
from ..specification.library import model as library_model
from ..specification.library import models
from ..specification.model import TwinModel, for_traits
from ..support import decode, listed
from .recipes import OF_TRAITS, check_keys, check_options, keywords

_LARGEST = 5_000_000  # bytes in a plan
Names = Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]


class _Written(BaseModel, extra="allow", arbitrary_types_allowed=True):
    """A plan as it is written. Its other keys are the analyses' own sections."""

    __pydantic_extra__: dict[str, dict[str, Any]]
    data: TwinData | dict[str, Any]
    traits: Annotated[list[Names], BeforeValidator(listed), Field(min_length=1)]
    analyses: Names
    moderators: Annotated[list[Names], BeforeValidator(listed)] = []
    models: Names = ["ace"]
    model: dict[str, Any] = {}
    adjust: dict[str, Any] = {}
    seed: int | None = None
    out: Path | None = None
    formats: Annotated[list[str], BeforeValidator(listed)] = []
    plots: bool = True


def _digest(value: object, size: int) -> str:
    return blake2b(repr(value).encode(), digest_size=size).hexdigest()


@dataclass(frozen=True)
class Job:
    """`model` is a library name or a file's syntax. `variables` are all that the job reads from the data."""

    analysis: str
    traits: tuple[str, ...]
    model_name: str
    model: str
    moderators: tuple[str, ...]
    model_options: dict[str, Any]
    options: dict[str, Any]
    variables: tuple[str, ...]

    @property
    def moderator(self) -> str | tuple[str, ...] | None:
        """As an analysis takes it."""
        return self.moderators[0] if len(self.moderators) == 1 else self.moderators or None

    @property
    def name(self) -> str:
        """A folder name that is safe whatever the traits are called, and that stays when the plan changes."""
        parts = [*self.traits, *(self.moderators or [""]), self.model_name, self.analysis]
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


def _written(content: Mapping[str, Any]) -> _Written:
    check_keys("a plan", content, [*_Written.model_fields, *ANALYSES])
    try:
        return _Written.model_validate(content)
    except ValidationError as error:
        key, why = (found := error.errors()[-1])["loc"][0], found["msg"].lower()
        remedy = f" Write [{key}] with its options below it." * ("dictionary" in why or key == "data")
        raise SettingError(
            f"The plan's `{key}` is wrong: {why}.{remedy}" + " The list is `models`." * (key == "model")
        ) from None


def _data(options: TwinData | dict[str, Any], base: Path) -> TwinData:
    if isinstance(options, TwinData):
        return options
    check_keys("[data]", options, ["file", "example", "moments", *keywords(TwinData)])
    if ("file" in options) == ("example" in options):
        raise SettingError('The section [data] needs either `file = "..."` or `example = "australian"`.')
    if "example" in options:
        return example(options.pop("example"), **options)
    read: Any = TwinData.from_moments if options.pop("moments", False) else TwinData
    source = options.pop("file")
    paths = [
        base / os.path.expanduser(own) if isinstance(own, str | os.PathLike) else own
        for own in (source if isinstance(source, list) else [source])
    ]
    return read(paths if isinstance(source, list) else paths[0], **options)


def _jobs(plan: _Written, base: Path) -> Iterator[Job]:
    analyses = {name: ANALYSES[name] for name in (choose("analysis", each, list(ANALYSES)) for each in plan.analyses)}
    if any(about.needs_moderator for about in analyses.values()) and not plan.moderators:
        raise SettingError("The plan needs `moderators` for a curve, smooth, parametric or categorical analysis.")
    check_keys("[model]", plan.model, keywords(library_model) + keywords(TwinModel, ["name"]))
    if unused := plan.__pydantic_extra__.keys() - analyses.keys():
        raise SettingError(f"The plan has a section [{min(unused)}], but does not list it in `analyses`. Add it there.")
    factors: dict[str, list[list[Any]]] = {}
    for analysis, about in analyses.items():
        own_models, moderators = (
            plan.models * about.takes_model or [""],
            [*map(tuple, plan.moderators)] * bool(about.moderator) or [()],
        )
        factors[analysis] = [list(dict.fromkeys(each)) for each in (map(tuple, plan.traits), own_models, moderators)]
    limits.whole("The number of jobs", sum(math.prod(map(len, lists)) for lists in factors.values()), 1, limits.JOBS)
    for analysis, lists in factors.items():
        seed = {"seed": plan.seed} if plan.seed is not None and "seed" in analyses[analysis].options.split() else {}
        check_options(analysis, options := seed | plan.__pydantic_extra__.get(analysis, {}))
        if "models" in options:  # a file stands for its syntax, so that a job is refitted when that changes
            options["models"] = [
                TwinModel(base / own, groups=plan.model.get("groups")).syntax if os.path.isfile(base / own) else own
                for own in listed(options["models"])
            ]
        for traits, name, moderator in product(*lists):
            from_file = name.lower() not in ("", *models()) and (not name.isidentifier() or os.path.isfile(base / name))
            own = {k: v for k, v in plan.model.items() if from_file or k not in ("groups", "defaults", "std_lv")}
            own = for_traits(own, traits, [trait for each in plan.traits for trait in each])
            shared = {key: value for key, value in own.items() if name or key in OF_TRAITS}
            built = library_model(base / name if from_file else name or "saturated", *traits, **shared)
            variables = (*built.traits, *built.covariates, *moderator, *listed(plan.adjust.get("on")))
            model, own = (built.syntax, own | {"name": built.name}) if from_file else (name, own)
            yield Job(analysis, traits, name, model, moderator, own, options, variables)


def _mismatches(jobs: list[Job], data: TwinData) -> list[str]:
    problems = []
    for name in dict.fromkeys(name for job in jobs for name in job.variables):
        try:
            data.require(name)
        except LosemError as error:
            problems.append(str(error))
    along = {(job.moderators, ANALYSES[job.analysis].moderator): job.options for job in jobs if not problems}
    for (names, kind), options in along.items():
        try:
            if kind in ("share", "own"):
                differ = options.get("pair_mean", False) or kind == "own"
                values = np.column_stack(
                    [data.pair_numbers(name, "moderator", differ) for name in moderator_names(names)]
                )
                if "targets" in options:
                    known = values[~np.isnan(values).any(axis=1), None]
                    moderator_of(names, known, options.get("geographic", False)).targets(options["targets"])
        except LosemError as error:
            problems.append(str(error))
    return problems


def read_plan(source: Mapping[str, Any] | str | os.PathLike[str]) -> Plan:
    """The plan of a TOML file or of the same as a mapping. Paths in a file are relative to it."""
    content, base = _content(source)
    check_keys("[adjust]", (plan := _written(content)).adjust, keywords(adjust))
    jobs, formats, data = list(_jobs(plan, base)), extra_formats(plan.formats), _data(plan.data, base)
    if problems := "\n  ".join(_mismatches(jobs, data)[:20]):
        raise DataError(f"Nothing was fitted, because the plan does not match the data:\n  {problems}")
    return Plan(data, jobs, plan.adjust, plan.out and base / plan.out.expanduser(), formats, plan.plots)

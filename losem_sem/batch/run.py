"""Running a plan: each job is saved as it finishes, so that a later run refits only what is missing or changed."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from ..data.adjust import adjust
from ..errors import DataError, LosemError, SettingError
from ..registry import ANALYSES
from ..reporting.record import Record
from ..reporting.report import page
from ..reporting.summary import Section, Text, as_text, by_kind
from ..results import folder as folders
from ..results.result import Result, load, result_type
from ..support import checked
from ..support.progress import progress_bar
from ..support.workers import run_jobs
from . import recipes
from .plan import Job, Plan, read_plan
from .stack import stack

_METHODS = (
    "Each q is the Benjamini–Hochberg adjustment of one test across the traits and moderators. Each job's own methods "
    "are in its section."
)
_REPORTED = 100  # jobs with a section in the batch's own report


class Batch(Result):
    """The stacked tables of a batch. `jobs` has each job's folder and status, and why it failed if it did.

    That table is saved, so its reasons leave out all numbers and cells. `errors` and the summary have them whole.
    """

    analysis, heading, names_model = "batch", "Batch", False
    captions = {k: v for name in ANALYSES for k, v in result_type(name).captions.items() if k != "bootstrap"} | {
        "jobs": "Jobs"
    }
    folder: Path
    errors: Mapping[str, str] = {}

    def _estimates(self) -> Iterable[Section]:
        table = self.tables.get("components", pd.DataFrame({"analysis": [], "quantity": []}, dtype=str))
        shown = table[(table.analysis == "fit") & table.quantity.str.endswith("share")]
        return by_kind(shown, ["model"], " of the fits (SE)") if len(shown) else ()

    def summary(self) -> Text:
        return as_text([super().summary()[:], *(f"\n{job}: {error}" for job, error in self.errors.items())], ())

    @property
    def failed(self) -> int:
        return int((self.jobs.status == "failed").sum())

    def _report(self, pictures: dict[str, bytes]) -> str:
        parts = []
        for name in self.jobs.job[self.jobs.status != "failed"][: _REPORTED * ("folder" in vars(self))]:
            own = self.folder / "jobs" / name
            shown = [file for file in folders.read_manifest(own)["files"] if file.endswith(".png")][:1]
            parts.append((load(own), {file.removesuffix(".png"): (own / file).read_bytes() for file in shown}))
        return page(self, pictures, parts)


def _work(job: Job, plan: Plan, fingerprint: str) -> dict[str, bytes] | tuple[str, str]:
    """The job's files; or why it has none, in full and as it may be saved."""
    try:
        data = adjust(plan.data, job.traits, **plan.adjustment) if plan.adjustment else plan.data
        result = recipes.run(job.analysis, data, job.traits, job.model, job.moderator, job.model_options, job.options)
        if "components" in result.tables and result.components.estimate.isna().all():
            raise LosemError("The model did not converge, is not identified, or has too few pairs.")
        result.settings["fingerprint"] = fingerprint
        return result.files(plan.formats, plan.plots)
    except LosemError as error:
        return str(error), plan.data.redacted(str(error))
    except Exception as error:  # whatever it is, it must not stop the other jobs
        return f"Unexpected {type(error).__name__}: {error}", f"Unexpected {type(error).__name__}."


def _saved(folder: Path, fingerprint: str) -> bool:
    try:
        content = folders.read_manifest(folder)
        return content["settings"]["fingerprint"] == fingerprint and not folders.altered(folder, content)
    except DataError, KeyError:
        return False


def _remove(folder: Path) -> None:
    """Take away the earlier results of a job that now fails, so that they cannot pass for current."""
    for name in folders.our_files(folder):
        (folder / name).unlink()
    with suppress(OSError):  # it is not there, or the user keeps files of their own in it
        if (folder / "report.html").exists():  # nothing says any more which files are ours
            folder.rename(folder.with_name(f"stale-{folder.name}"))
        folder.rmdir()


def _run(plan: Plan, out: Path, workers: int, scheduler: str | None, progress: bool) -> Batch:
    folders.clear_staging(out)
    folders.clear_staging(out / "jobs")
    of_data = cache(lambda variables: plan.data.only(variables).fingerprint())
    fingerprints = [plan.fingerprint(job, of_data(job.variables)) for job in plan.jobs]
    waiting = [n for n, job in enumerate(plan.jobs) if not _saved(out / "jobs" / job.name, fingerprints[n])]
    jobs = (
        (plan.jobs[n], replace(plan, jobs=[], data=plan.data.only(plan.jobs[n].variables)), fingerprints[n])
        for n in waiting
    )
    errors: dict[int, tuple[str, str]] = {}
    with progress_bar("Jobs", len(waiting), progress, at_once=True) as advance:
        for place, outcome in run_jobs(_work, jobs, workers, scheduler) if waiting else ():
            own = out / "jobs" / plan.jobs[waiting[place]].name
            if isinstance(outcome, tuple):
                errors[waiting[place]] = outcome
                _remove(own)
            else:
                folders.write(own, outcome, overwrite=True, own=True)
            advance(1)

    def finished() -> Iterator[tuple[Job, Record]]:
        return ((job, load(out / "jobs" / job.name)) for n, job in enumerate(plan.jobs) if n not in errors)

    status = dict.fromkeys(waiting, "fitted") | dict.fromkeys(errors, "failed")
    listing = pd.DataFrame(
        {"job": job.name, "status": status.get(n, "reused"), "error": errors[n][1] if n in errors else None}
        for n, job in enumerate(plan.jobs)
    ).astype("string")
    counts = {"jobs": len(listing)} | {s: int((listing.status == s).sum()) for s in ("fitted", "reused", "failed")}
    settings = {"source": plan.data.name, "data": plan.data.settings, "methods": [_METHODS]}
    notes = [f"This report has sections for the first {_REPORTED} jobs. Each job's folder has its own."]
    notes *= len(listing) > _REPORTED
    notes += [f"Warning: {len(errors):,} of {len(listing):,} jobs failed; the table of jobs says why."] * bool(errors)
    batch = Batch(settings, counts, stack(finished()) | {"jobs": listing}, notes=notes)
    batch.folder, batch.errors = out, {plan.jobs[n].name: errors[n][0] for n in sorted(errors)}
    batch.save(out, overwrite=True, formats=plan.formats)
    return batch


@checked
def run_batch(
    plan: Mapping[str, Any] | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int = 1,
    scheduler: str | None = None,
    progress: bool = True,
) -> Batch:
    """Run traits × moderators × models × analyses. Running again reuses every job that is unchanged.

    Parameters
    ----------
    plan
        A TOML file, or the same as a dictionary.
    out
        The folder for results, if not the plan's own.
    workers, scheduler
        The number of processes, or the address of a Dask scheduler.
    progress
        Whether a terminal shows a progress bar.

    Returns
    -------
    Result
        With the jobs' tables stacked, `jobs` for the status of each, and the `folder`.

    Examples
    --------
    >>> import tempfile
    >>> import losem_sem as ls
    >>> plan = {"data": {"example": "australian"}, "traits": ["ht", "bmi"], "analyses": ["fit"], "plots": False}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ls.run_batch(plan, folder).jobs.status.tolist()
    ['fitted', 'fitted']
    """
    checked = read_plan(plan)
    if (out := out or checked.out) is None:
        raise SettingError('Say where the results go, with `out = "results"` in the plan or with `out=`.')
    folder = folders.check_free(out, overwrite=True)
    ours = folders.our_files(folder)
    earlier = folders.read_manifest(folder) if folders.MANIFEST in ours else {"analysis": "batch"}
    if earlier.get("analysis") != "batch":
        raise SettingError(f"{out} holds tables or results that are not a batch's. Choose a new folder.")
    # Which tables there will be is known only at the end. These are in the way of any batch.
    theirs = {"report.html", folders.MANIFEST, "jobs.csv", "components.csv"} - ours | folders.altered(folder, earlier)
    folders.refuse_foreign(out, {name for name in theirs if (folder / name).exists()})
    (folder / "jobs").mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / "jobs" / ".lock", timeout=0):
            return _run(checked, folder, workers, scheduler, progress)
    except Timeout:
        raise SettingError(f"Another batch is writing to {out}. Wait for it, or choose another folder.") from None

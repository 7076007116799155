"""Running a plan: each job is saved as it finishes, so that a later run refits only what is missing or changed."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from ..analyses import recipes
from ..arguments import checked
from ..data.design import adjust
from ..data.twin_data import TwinData
from ..errors import LosemError, SettingError
from ..progress import progress_bar
from ..reporting import folder as folders
from ..reporting.record import Record
from ..reporting.report import page
from ..reporting.result import Result, load
from ..reporting.summary import Text
from ..workers import run_jobs
from .plan import Job, Plan, read_plan
from .stack import stack

_REPORTED = 100  # jobs with a section in the batch's own report


class Batch(Result):
    """The stacked tables of a batch. `jobs` has each job's folder and status, and why it failed if it did.

    That table is saved, so its reasons leave out all numbers and cells. `errors` and the summary have them whole.
    """

    folder: Path
    errors: dict[str, str]

    def summary(self) -> Text:
        whole = "".join(f"\n\n{job}: {error}" for job, error in self.errors.items())
        return Text(super().summary() + "".join(c for c in whole if c.isprintable() or c == "\n"))

    @property
    def failed(self) -> int:
        return int((self.jobs.status == "failed").sum())

    def _report(self, pictures: dict[str, bytes]) -> str:
        parts = []
        for name in self.jobs.job[self.jobs.status != "failed"][:_REPORTED]:
            own = self.folder / "jobs" / name
            shown = [file for file in folders.read_manifest(own)["files"] if file.endswith(".png")][:1]
            parts.append((load(own), {file.removesuffix(".png"): (own / file).read_bytes() for file in shown}))
        return page(self, pictures, parts)


def _work(
    job: Job, data: TwinData, adjustment: dict[str, Any], fingerprint: str, formats: list[str], plots: bool
) -> dict[str, bytes] | tuple[str, str]:
    """The job's files; or why it has none, in full and as it may be saved."""
    try:
        data = adjust(data, job.traits, **adjustment) if adjustment else data
        result = recipes.run(job.analysis, data, job.traits, job.model, job.moderator, job.model_options, job.options)
        if "components" in result.tables and result.components.estimate.isna().all():
            raise LosemError("The model did not converge, is not identified, or has too few pairs.")
        result.settings["fingerprint"] = fingerprint
        return result.files(formats, plots)
    except LosemError as error:
        return str(error), data.redacted(str(error))
    except Exception as error:  # whatever it is, it must not stop the other jobs
        return f"Unexpected {type(error).__name__}: {error}", f"Unexpected {type(error).__name__}."


def _saved(folder: Path, fingerprint: str) -> bool:
    return bool(folders.intact(folder).get("settings", {}).get("fingerprint") == fingerprint)


def _remove(folder: Path) -> None:
    """Take away the earlier results of a job that now fails, so that they cannot pass for current."""
    for name in folders.our_files(folder):
        (folder / name).unlink()
    with suppress(OSError):  # it is not there, or the user keeps files of their own in it
        folder.rmdir()


def _run(plan: Plan, out: Path, workers: int, scheduler: str | None, progress: bool) -> Batch:
    folders.clear_staging(out)
    folders.clear_staging(out / "jobs")
    of_data = cache(lambda variables: plan.data.only(variables).fingerprint())
    fingerprints = [plan.fingerprint(job, of_data(job.variables)) for job in plan.jobs]
    waiting = [n for n, job in enumerate(plan.jobs) if not _saved(out / "jobs" / job.name, fingerprints[n])]
    jobs = (
        (
            plan.jobs[n],
            plan.data.only(plan.jobs[n].variables),
            plan.adjustment,
            fingerprints[n],
            plan.formats,
            plan.plots,
        )
        for n in waiting
    )
    errors: dict[int, tuple[str, str]] = {}
    with progress_bar("Jobs", len(waiting), progress) as advance:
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
    counts = {
        "jobs": len(listing),
        "fitted": len(waiting) - len(errors),
        "reused": len(listing) - len(waiting),
        "failed": len(errors),
    }
    settings = {
        "source": plan.data.name,
        "data": plan.data.settings,
        "methods": [
            "Each q is the Benjamini–Hochberg adjustment of one test across the traits and moderators. Each job's "
            "own methods are in its section."
        ],
    }
    notes = [f"This report has sections for the first {_REPORTED} jobs. Each job's folder has its own."] * (
        len(listing) > _REPORTED
    )
    notes += [f"Warning: {len(errors):,} of {len(listing):,} jobs failed; the table of jobs says why."] * bool(errors)
    batch = Batch("batch", settings, counts, stack(finished()) | {"jobs": listing}, notes=notes)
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
    """Run traits × moderators × models × analyses from a TOML plan, or from the same as a mapping.

    Results go to `out`, or to the plan's own `out`. Running again reuses every job whose settings and data are
    unchanged. `workers` is the number of processes, and `scheduler` the address of a Dask cluster.
    """
    checked = read_plan(plan)
    if (out := out or checked.out) is None:
        raise SettingError('Say where the results go, with `out = "results"` in the plan or with `out=`.')
    folder = folders.check_free(out, overwrite=True)
    ours = folders.our_files(folder)
    if folders.MANIFEST in ours and folders.read_manifest(folder).get("analysis") != "batch":
        raise SettingError(f"{out} holds tables or results that are not a batch's. Choose a new folder.")
    # Which tables there will be is known only at the end. These are in the way of any batch.
    certain = {"report.html", folders.MANIFEST, "jobs.csv", "components.csv"}
    folders.refuse_foreign(out, {name for name in certain - ours if (folder / name).exists()})
    (folder / "jobs").mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / "jobs" / ".lock", timeout=0):
            return _run(checked, folder, workers, scheduler, progress)
    except Timeout:
        raise SettingError(f"Another batch is writing to {out}. Wait for it, or choose another folder.") from None

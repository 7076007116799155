"""Results as a folder of plain files, written whole or not at all, and read back without the data."""

import json
import math
import os
import re
import secrets
import shutil
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from ..errors import DataError, SettingError, listing
from ..reporting.export import column_types, from_csv
from ..reporting.record import Record
from ..support import plain

FORMAT = 1
MANIFEST = "run.json"
_JOURNAL = ".losem-writing"  # the names of our files while they are being replaced one by one


def manifest(record: Record, files: Mapping[str, bytes]) -> str:
    steps = (step for step in [record.settings, *record.settings.values()] if isinstance(step, dict))
    content = {
        "format": FORMAT,
        "analysis": record.analysis,
        "settings": record.settings,
        "seed": next((step["seed"] for step in steps if "seed" in step), None),
        "statistics": record.statistics,
        "sample": record.sample,
        "notes": record.notes,
        "syntax": record.syntax,
        "tables": {name: column_types(table) for name, table in record.tables.items()},
        "rows": {name: len(table) for name, table in record.tables.items()},
        "files": list(files),
        "sha256": {name: sha256(content).hexdigest() for name, content in files.items()},
        "versions": record.versions,
    }
    return json.dumps(plain(content), indent=1, ensure_ascii=False) + "\n"


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        content = json.loads((folder / MANIFEST).read_text("utf-8"))
        if content["format"] > FORMAT:
            raise DataError(f"{folder} was saved in format {content['format']} by a later release. Upgrade losem-sem.")
    except (OSError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise DataError(f"{folder} has no readable {MANIFEST}. Name a folder that `save` or --out wrote.") from error
    return content


def read(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments of the `Record` that was saved in a folder."""
    path = Path(folder).expanduser()
    content = read_manifest(path)
    try:
        tables = {name: from_csv(path / f"{Path(name).name}.csv", types) for name, types in content["tables"].items()}
        if short := [name for name, rows in content.get("rows", {}).items() if len(tables[name]) != rows]:
            raise ValueError(f"{short[0]}.csv has {len(tables[short[0]]):,} of its {content['rows'][short[0]]:,} rows")
        statistics = {key: math.nan if value is None else value for key, value in content["statistics"].items()}
        settings = content["settings"]  # in which 0.1.0 did not name the family
        mixture = "mixture" if {"mixture", "kurtosis"} & settings.keys() else "normal"
        settings.setdefault("family", "liability" if "categories" in settings else mixture)
        redrawn = settings["family"] == "liability" and settings.get("method") != "published"
        settings |= {"redrawn": redrawn} if "permutation_test" in settings and "redrawn" not in settings else {}
        kept = {key: content[key] for key in ("analysis", "settings", "sample", "notes", "syntax", "versions")}
        return kept | {"tables": tables, "statistics": statistics}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DataError(
            f"A file in {folder} is missing or was changed ({error}). Restore it, or run the analysis again."
        ) from error


def check_free(folder: str | os.PathLike[str], overwrite: bool) -> Path:
    """The folder's path, if results may be written there."""
    path = Path(folder).expanduser().resolve()
    existing = next(parent for parent in (path, *path.parents) if os.path.exists(parent))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise SettingError(
            f"Results cannot be written to {folder}: {existing} is a file or is read-only. Choose another folder."
        )
    if os.path.exists(path / MANIFEST) and not overwrite:
        raise SettingError(
            f"{folder} already holds results. Choose another folder, or replace them with `overwrite=True`."
        )
    return path


def altered(folder: Path, content: Mapping[str, Any]) -> set[str]:
    """The files of a manifest that are missing, or are no longer as they were written."""
    found = {
        name: sha256(path.read_bytes()).hexdigest()
        for name in content.get("sha256", ())
        if (path := folder / name).is_file()
    }
    return {name for name, own in content.get("sha256", {}).items() if found.get(name) != own}


def our_files(path: Path) -> set[str]:
    """The files in a folder that its manifest lists, or that an interrupted run was writing."""
    present = set(os.listdir(path)) if path.exists() else set()
    names = {_JOURNAL, *(path / _JOURNAL).read_text("utf-8").splitlines()} if _JOURNAL in present else set()
    with suppress(DataError, KeyError, TypeError):
        content = read_manifest(path)
        names |= {*content["files"], MANIFEST} if "losem-sem" in content["versions"] else set()
    return names & present


def clear_staging(path: Path) -> None:
    """Remove what a run that was killed had not yet put in place."""
    for leftover in path.glob(".writing-*"):
        if re.fullmatch(r"\.writing-[0-9a-f]{12}", leftover.name):
            shutil.rmtree(leftover, ignore_errors=True)


def refuse_foreign(folder: str | os.PathLike[str], names: set[str]) -> None:
    if names:
        raise SettingError(
            f"{folder} already has {listing(sorted(names))}, which losem-sem did not write, or which has been edited. "
            "It will not be replaced: choose another folder, or move what is in the way."
        )


def write(folder: str | os.PathLike[str], files: Mapping[str, bytes], overwrite: bool, own: bool = False) -> Path:
    """Put the files, whose last is the manifest, in place of any earlier results. Other files are never touched.

    In a folder that is our `own` and has lost its manifest, a file with one of these names is taken for ours.
    """
    path = check_free(folder, overwrite)
    present = set(os.listdir(path)) if path.exists() else set()
    earlier = our_files(path) or (present & files.keys() if own else set())
    # Some file systems do not tell Report.html from report.html.
    refuse_foreign(folder, {name for name in present - earlier if name.lower() in files})
    movable = path != Path.cwd() and not os.path.ismount(path) and os.access(path.parent, os.W_OK)
    whole = (movable and not present - earlier) or not path.exists()
    staging = (path.parent if whole else path) / f".writing-{secrets.token_hex(6)}"
    try:
        (staging / "new").mkdir(parents=True)
        for name, content in files.items():
            (staging / "new" / name).write_bytes(content)
        if whole:
            if path.exists():
                shutil.copymode(path, staging / "new")
                path.rename(staging / "old")
            (staging / "new").rename(path)
        else:
            (path / _JOURNAL).write_text("\n".join(sorted(earlier | files.keys())), "utf-8")
            (path / MANIFEST).unlink(missing_ok=True)
            for name in earlier - files.keys() - {_JOURNAL}:
                (path / name).unlink()
            for name in files:
                (staging / "new" / name).replace(path / name)
            (path / _JOURNAL).unlink()
    except OSError as error:
        raise SettingError(
            f"Results could not be written to {folder} ({error.strerror}). Free some space, or choose another folder."
        ) from error
    finally:
        if (staging / "old").exists() and not path.exists():
            (staging / "old").rename(path)
        shutil.rmtree(staging, ignore_errors=True)
    return path

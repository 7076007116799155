"""What commands print and write."""

import os
import secrets
from typing import Any

import typer

import losem_sem as ls

from ..errors import SettingError
from .options import Given, items
lazy from ..reporting.export import to_csv
lazy from ..results.folder import check_free
lazy from ..results.result import extra_formats


def check_output(given: Given) -> None:
    """Refuse a folder or format before any time is spent on fitting."""
    output = given["output"]
    extra_formats(items(output.get("formats")))
    if "formats" in output and "out" not in output:
        raise SettingError("--formats needs a folder to write to. Name one with --out.")
    if "out" in output:
        check_free(output["out"], output.get("overwrite", False))


def finish(result: ls.Result, given: Given) -> None:
    """Print the summary and save the result. The exit status is 1 if nothing could be estimated."""
    output = given["output"]
    typer.echo(result.summary())
    if "out" in output:
        formats, plots = items(output.get("formats")), not output.get("no_plots")
        result.save(output["out"], overwrite=output.get("overwrite", False), formats=formats, plots=plots)
        typer.echo(f"\nSaved in {output['out']}; open report.html there.")
    if "components" in result.tables and result.components.estimate.isna().all():
        raise typer.Exit(1)


def check_new(path: str, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise SettingError(f"{path} already exists. Choose another name, or give `overwrite=True`.")


def write_table(table: Any, path: str) -> None:
    with open(partial := f"{path}.{secrets.token_hex(6)}", "x", encoding="utf-8", newline="") as file:
        file.write(to_csv(table))
    os.replace(partial, path)
    typer.echo(f"Wrote {path}.")

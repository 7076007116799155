"""A command for each analysis in the registry."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

import losem_sem as ls

from ..registry import ANALYSES
from . import convert, output
from .options import Given, number_or_text, sharing, under
lazy from ..batch import recipes

File = Annotated[str, typer.Argument(help="The data file, or australian for the bundled twins.", show_default=False)]


def _analyse(analysis: str, file: str, moderator: str | list[str] | None, given: Given) -> None:
    options = convert.arguments(given["own"])
    if "p_mz" in (known := recipes.keywords(ANALYSES[analysis].load())) and "p_mz" in given["data"]:
        options["p_mz"] = number_or_text(given["data"].pop("p_mz"))
    per_pair, of_models = (
        options.pop("probabilities", None),
        {k: options.pop(k) for k in ("sources", "groups") if k in options and k not in known},
    )
    recipes.check_options(analysis, options)
    output.check_output(given)
    if per_pair:
        output.check_new(per_pair, given["output"].get("overwrite", False))
    traits, name, model_options = convert.model_options(given)
    model_options.update(of_models.items())
    data = convert.twin_data(
        file, given, traits or ls.model(name or options.get("models", ["ace"])[0], **model_options).traits
    )
    result: Any = recipes.run(analysis, data, traits, name, moderator, model_options, options, progress=True)
    output.finish(result, given)
    if per_pair:
        table = result.zygosity_probabilities()
        output.write_table(table.assign(row=table.index + 1)[["row", *table.columns]], per_pair)


def command(analysis: str) -> Callable[..., None]:
    about = ANALYSES[analysis]

    def plain(file: File, *, given: Given) -> None:
        _analyse(analysis, file, None, given)

    def moderated(
        file: File,
        moderator: Annotated[list[str], under("Moderator", "Its column. A numeric one may have a second.")],
        *,
        given: Given,
    ) -> None:
        _analyse(analysis, file, convert.moderators(moderator), given)

    def either(
        file: File,
        moderator: Annotated[str | None, under("Moderator", "Its column, if there is one.")] = None,
        *,
        given: Given,
    ) -> None:
        _analyse(analysis, file, moderator, given)

    groups = ["model"] * about.takes_model + ["traits", "data", "output"]
    return sharing(*groups, own=[name for name in about.options.split() if name != "model"])(
        moderated if about.needs_moderator else either if about.moderator else plain
    )

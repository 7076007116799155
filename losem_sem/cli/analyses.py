"""The commands that analyse a data file."""

from typing import Annotated, Any

import typer

import losem_sem as ls

from . import convert, output
from .options import Given, Texts, items, number_or_text, numbers, present, sharing, under

File = Annotated[str, typer.Argument(help="The data file, or australian for the bundled twins.", show_default=False)]
Moderator = Annotated[str, under("Moderator", "The moderator's column.")]
Intervals = Annotated[str | None, under("Inference", "profile or wald. Default: profile where that is quick.")]
Errors = Annotated[str | None, under("Inference", "robust (the default) or normal.")]
Starts = Annotated[int | None, under("Inference", "How many starting values to try.")]
Level = Annotated[float | None, under("Inference", "The coverage of intervals. Default: 0.95.")]
_COMMON = ("traits", "data", "output")


def _analyse(analysis: str, file: str, given: Given, moderator: str | None = None, **own: Any) -> None:
    from ..analyses import recipes
    from ..analyses.fitted import Fitted

    options = given.get("targets", {}) | given.get("refits", {}) | present(**own)
    if "targets" in options:
        options["targets"] = numbers("targets", options["targets"])
    per_pair = options.pop("probabilities", None)
    recipes.check_options(analysis, options)
    output.check_output(given)
    if per_pair:
        output.check_new(per_pair, given["output"].get("overwrite", False))
    traits, name, model_options = convert.model_options(given)
    named = traits or ls.model(name or "ace", **model_options).traits
    result = recipes.run(
        analysis, convert.twin_data(file, given, named), traits, name, moderator, model_options, options, progress=True
    )
    output.finish(result, given)
    if per_pair and isinstance(result, Fitted):
        table = result.zygosity_probabilities()
        output.write_table(table.assign(row=table.index + 1)[["row", *table.columns]], per_pair)


@sharing("model", *_COMMON, "refits")
def fit(
    file: File, intervals: Intervals = None, standard_errors: Errors = None, starts: Starts = None, *, given: Given
) -> None:
    """Fit a twin model to all pairs."""
    _analyse("fit", file, given, intervals=intervals, standard_errors=standard_errors, starts=starts)


@sharing("model", *_COMMON, "targets", "refits")
def curve(
    file: File,
    moderator: Moderator,
    method: Annotated[str | None, under("Moderator", "detrended (the default), published or local-linear.")] = None,
    bandwidth: Annotated[
        str | None, under("Moderator", "A value, a multiple of the paper's such as 1.5x, or cv.")
    ] = None,
    kernel: Annotated[str | None, under("Moderator", "gaussian (the default), epanechnikov or uniform.")] = None,
    permutations: Annotated[int | None, under("Inference", "Run the permutation test with this many.")] = None,
    bands: Annotated[bool, under("Inference", "Add simultaneous confidence bands.", "--bands")] = False,
    shape_tests: Annotated[bool, under("Inference", "Test a flat and a straight line.", "--shape-tests")] = False,
    contrasts: Annotated[bool, under("Inference", "Add the paper's contrasts.", "--contrasts")] = False,
    contrast: Annotated[
        Texts, under("Inference", "Contrast two targets instead, as in 20,60. Repeat it for more.")
    ] = None,
    bandwidths: Annotated[Texts, under("Inference", "Also draw these multiples of the bandwidth, as in 0.5,2.")] = None,
    parametric: Annotated[
        list[int] | None, under("Inference", "Also fit Purcell's model of this degree. Repeat it for more.")
    ] = None,
    *,
    given: Given,
) -> None:
    """Refit a twin model along a moderator (LOSEM)."""
    steps: dict[str, Any] = {
        "permutations": permutations,
        "bands": bands,
        "shape_tests": shape_tests,
        "parametric": parametric,
    }
    steps |= {
        "contrasts": [numbers("contrast", [ends]) for ends in contrast or []] or contrasts,
        "bandwidths": numbers("bandwidths", bandwidths),
    }
    _analyse("curve", file, given, moderator, method=method, bandwidth=bandwidth, kernel=kernel, **steps)


@sharing("model", *_COMMON, "targets", "refits")
def parametric(
    file: File,
    moderator: Moderator,
    degree: Annotated[int | None, under("Moderator", "The degree of the paths. Default: 1.")] = None,
    mean_degree: Annotated[int | None, under("Moderator", "The degree of a polynomial mean. Default: smooth.")] = None,
    form: Annotated[str | None, under("Moderator", "polynomial (the default) or exponential.")] = None,
    moderate: Annotated[Texts, under("Moderator", "Moderate only this source or label. Repeat it for more.")] = None,
    residualise: Annotated[
        bool, under("Moderator", "Take the linear main effect out first too.", "--residualise")
    ] = False,
    standard_errors: Errors = None,
    starts: Starts = None,
    *,
    given: Given,
) -> None:
    """Fit Purcell's parametric G×E model."""
    shape = {
        "degree": degree,
        "mean_degree": mean_degree,
        "form": form,
        "moderate": items(moderate),
        "residualise": residualise,
    }
    _analyse("parametric", file, given, moderator, standard_errors=standard_errors, starts=starts, **shape)


@sharing("model", *_COMMON, "refits")
def categorical(
    file: File,
    moderator: Moderator,
    cuts: Annotated[Texts, under("Moderator", "Cut points of a numeric moderator, as in 30,50.")] = None,
    mean_degree: Annotated[
        int | None, under("Moderator", "The degree of the mean within categories. Default: smooth.")
    ] = None,
    pair_mean: Annotated[bool, under("Moderator", "Cut the pair's mean.", "--pair-mean")] = False,
    standard_errors: Errors = None,
    *,
    given: Given,
) -> None:
    """Fit a twin model in each category of a moderator, and test that they agree."""
    _analyse(
        "categorical",
        file,
        given,
        moderator,
        cuts=numbers("cuts", cuts),
        mean_degree=mean_degree,
        pair_mean=pair_mean,
        standard_errors=standard_errors,
    )


@sharing(*_COMMON)
def compare(
    file: File, intervals: Intervals = None, level: Level = None, standard_errors: Errors = None, *, given: Given
) -> None:
    """Compare the saturated, ACE, ADE, AE, CE and E models."""
    _analyse("compare", file, given, intervals=intervals, level=level, standard_errors=standard_errors)


@sharing(*_COMMON)
def check(file: File, level: Level = None, *, given: Given) -> None:
    """Show counts, twin correlations, distributions, and tests of equal means and variances."""
    _analyse("check", file, given, level=level)


@sharing("model", *_COMMON)
def zygosity(file: File, intervals: Intervals = None, level: Level = None, *, given: Given) -> None:
    """Fit same-sex pairs with their zygosity known and hidden, side by side."""
    p_mz = given["data"].pop("p_mz", None)
    _analyse("zygosity", file, given, intervals=intervals, level=level, p_mz=p_mz and number_or_text(p_mz))

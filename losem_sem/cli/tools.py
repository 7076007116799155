"""The commands that need no data file of the user's own."""

import os
from typing import Annotated

import typer

import losem_sem as ls

from . import convert, output
from .options import Given, Texts, assignments, items, numbers, present, sharing, under

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is already there.")]


@sharing("model", "traits")
def models(
    name: Annotated[
        str | None, typer.Argument(help="A library model or a syntax file. Without it, the library is listed.")
    ] = None,
    semopy: Annotated[str | None, under("Show", "Print this group's semopy text, such as MZ.")] = None,
    table: Annotated[bool, under("Show", "Print the whole pair's parameter table.", "--table")] = False,
    diagram: Annotated[str | None, under("Show", "Write the path diagram to this .png, .svg or .pdf file.")] = None,
    overwrite: Overwrite = False,
    *,
    given: Given,
) -> None:
    """List the model library, or print a model to read, copy and edit."""
    traits, named, options = convert.model_options(given)
    if (name := name or named) is None:
        typer.echo("\n".join(f"{key:21}{purpose}" for key, purpose in ls.models().items()))
        return
    if name in ls.models() and not traits:
        model = ls.model(ls.model_file(name), **options)
    else:
        model = ls.model(name, *traits, **options)
    if diagram:
        output.check_new(diagram, overwrite)
        ls.diagram(model, diagram)
    shown = model.parameter_table().to_string(index=False) if table else model.syntax.rstrip()
    typer.echo(model.semopy_syntax(semopy) if semopy else shown)


@sharing("output")
def demo(*, given: Given) -> None:
    """Study BMI over age in the bundled Australian twins."""
    if "out" not in given["output"]:
        folders = ("losem-demo", *(f"losem-demo-{number}" for number in range(2, 10_000)))
        given["output"]["out"] = next(
            name for name in folders if given["output"].get("overwrite") or not os.path.lexists(name)
        )
    output.check_output(given)
    output.finish(ls.study(ls.example("australian"), "bmi", moderator="age"), given)


@sharing("output")
def show(folder: Annotated[str, typer.Argument(help="A folder of saved results.")], *, given: Given) -> None:
    """Print saved results again, or with --out, write them anew in other formats."""
    output.check_output(given)
    output.finish(ls.load(folder), given)


def plot(
    folder: Annotated[str, typer.Argument(help="A folder of saved results.")],
    out: Annotated[str, typer.Option(help="The .png, .svg or .pdf file to write.")],
    kind: Annotated[str | None, typer.Option(help="The name of one of its pictures. Default: the main one.")] = None,
    panels: Annotated[Texts, typer.Option(help="Kinds of panel, such as variance,share.")] = None,
    quantities: Annotated[Texts, typer.Option(help="Quantities, such as A,E.")] = None,
    traits: Annotated[Texts, typer.Option(help="Some of its traits.")] = None,
    label: Annotated[Texts, typer.Option(help="Other words, as in 'age=Age (years)'. Repeat it for more.")] = None,
    size: Annotated[Texts, typer.Option(help="The width and height in inches, as in 6.5,3.")] = None,
    columns: Annotated[int | None, typer.Option(help="The number of panels in a row.")] = None,
    against: Annotated[Texts, typer.Option(help="The folder of another curve to draw with it.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw one figure of saved results, as a paper needs it."""
    output.check_new(out, overwrite)
    chosen = present(
        panels=items(panels), quantities=items(quantities), traits=items(traits), size=numbers("size", size)
    )
    others = [ls.load(other) for other in against or ()]
    ls.load(folder).plot(kind, out, against=others, labels=assignments("label", label), columns=columns, **chosen)


@sharing("model", "traits", "design")
def simulate(
    out: Annotated[str, under("Output", "The CSV file to write. The truth goes beside it, ending in .truth.csv.")],
    pairs: Annotated[int | None, under("Simulation", "The number of pairs. Default: 1000.")] = None,
    effect: Annotated[float | None, under("Simulation", "The value of `effect` in formulas.")] = None,
    overwrite: Overwrite = False,
    *,
    given: Given,
) -> None:
    """Simulate twins from a model."""
    truth = f"{out.removesuffix('.csv')}.truth.csv"
    for path in (out, truth):
        output.check_new(path, overwrite)
    model, design = convert.design(given)
    twins = ls.simulate(model, **design, **present(pairs=pairs, effect=effect))
    output.write_table(twins.frame.astype({variable.name: float for variable in model.table().observed}), out)
    output.write_table(twins.truth, truth)


@sharing("model", "traits", "design", "workers", "output")
def power(
    pairs: Annotated[Texts, under("Power", "Sample sizes, as in 500,1000. Default: 1000.")] = None,
    effects: Annotated[Texts, under("Power", "Values of `effect` in formulas, as in 0,0.1,0.2.")] = None,
    test: Annotated[
        Texts, under("Power", "permutation (the default), shape, smooth, parametric, drop-A, drop-C or drop-D.")
    ] = None,
    replicates: Annotated[
        int | None, under("Power", "Simulated studies for each size and effect. Default: 200.")
    ] = None,
    alpha: Annotated[float | None, under("Power", "The level of the test. Default: 0.05.")] = None,
    permutations: Annotated[int | None, under("Power", "Permutations in each study. Default: 99.")] = None,
    method: Annotated[str | None, under("Power", "The curve's method.")] = None,
    bandwidth: Annotated[str | None, under("Power", "The curve's bandwidth.")] = None,
    equal: Annotated[Texts, under("Power", "Hold this label equal across the targets, and test that.")] = None,
    *,
    given: Given,
) -> None:
    """Estimate power by simulation, against sample size and effect size."""
    output.check_output(given)
    model, design = convert.design(given)
    sizes = [int(size) if size % 1 == 0 else size for size in numbers("pairs", pairs)]
    own = present(
        pairs=sizes, effects=numbers("effects", effects), test=items(test), replicates=replicates, alpha=alpha
    )
    own |= present(
        permutations=permutations, curve=convert.arguments(present(method=method, bandwidth=bandwidth, equal=equal))
    )
    output.finish(ls.power(model, **design, **own, **given["workers"]), given)


@sharing("workers")
def batch(
    plan: Annotated[str, typer.Argument(help="The TOML plan.")],
    out: Annotated[str | None, typer.Option(help="The folder for results, if not the plan's own.")] = None,
    *,
    given: Given,
) -> None:
    """Run traits × moderators × models × analyses from a plan, or resume it. The exit status is 1 if a job failed."""
    result = ls.run_batch(plan, out, **given["workers"])
    typer.echo(f"{result.summary()}\n\nSaved in {result.folder}; open report.html there.")
    if result.failed:
        raise typer.Exit(1)

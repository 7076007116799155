"""Options that several commands share, declared once."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Annotated, Any

import typer

from ..errors import SettingError

Texts = list[str] | None


def under(panel: str, help: str, *names: str) -> Any:
    """An option that --help lists under `panel`."""
    return typer.Option(*names, help=help, rich_help_panel=panel, show_default=False)


def _group(panel: str, **options: tuple[Any, str]) -> dict[str, Any]:
    """Options that are None, or for a plain flag False, unless given."""
    return {
        name: Annotated[kind, under(panel, help, *[f"--{name.replace('_', '-')}"] * (kind is bool))]
        for name, (kind, help) in options.items()
    }


GROUPS = {
    "model": _group(
        "Model",
        model=(str | None, "A library model (see `losem models`) or a syntax file. Default: ace."),
        sources=(str | None, "ACE, ADE, AE, CE or E, for models of several traits."),
        factors=(int | None, "Common factors of a pathway model."),
        times=(Texts, "When each wave of a growth model was measured, as in 0,2,5."),
        drop=(Texts, "Fix this label, or all of this source's, at zero. Repeat it, or list several with commas."),
        equate=(Texts, "Make these labels equal, as in a1,a2. Repeat it for more sets."),
        siblings=(int | None, "How many non-twin siblings a family may have."),
        groups=(Texts, "A whole pair's lavaan script has these groups, as in MZ,DZ. Join codes with +."),
        defaults=(str | None, "sem, or lavaan for the defaults of lavaan()."),
        std_lv=(bool, "Fix a script's factor variances to 1 and free its first loadings, as lavaan's std.lv does."),
    ),
    "traits": _group(
        "Model",
        trait=(Texts, "A trait, without its twin suffix. Repeat it, or list several with commas."),
        covariate=(Texts, "A covariate, or a term such as age^2 or age:sex. Repeat it, or list several with commas."),
        sex_means=(bool | None, "Give each sex its own mean, or not. Default: if the data give the sexes."),
        ordinal=(bool | None, "Fit the liability model, or not. Default: if a trait is ordered or has few values."),
        ordinal_trait=(Texts, "Of several traits, one that is ordinal; or with =no, one that is not."),
        order=(Texts, "The categories from lowest to highest; or one trait's, as in mood=low,mid,high."),
        floor=(Texts, "A score at which the traits are censored; or one trait's, as in AD=0."),
        ceiling=(Texts, "The same at the top."),
        scale=(str | None, "measured, or normal for normal scores. Default: normal only if zygosity is uncertain."),
        kurtosis=(str | None, "The excess kurtosis of pair differences, or 'estimate'."),
    ),
    "data": _group(
        "Zygosity",
        zygosity=(str | None, "The zygosity column."),
        mz=(Texts, "The codes of MZ pairs, as in 1,3."),
        dz=(Texts, "The codes of DZ pairs."),
        unknown=(Texts, "The codes of undetermined zygosity."),
        codes=(Texts, "What a code spells, as in 1=MZM or DZOS=DZFM."),
        relatedness=(Texts, "Another kind of pair, as in HS=0.25 or CO=0.125,0,0."),
        trust_zygosity=(bool, "Go on even if DZ pairs are far more alike than MZ pairs."),
        p_mz=(str | None, "For unknown zygosity: a probability of being MZ, a column, or weinberg."),
        hide_zygosity=(bool, "Analyse same-sex pairs as if their zygosity were unknown."),
        misclassification=(Texts, "The rate of wrong zygosity; or two, for MZ and DZ."),
        sex=(str | None, "The sex variable."),
        female=(str | None, "Its code for female."),
        opposite_sex=(bool | None, "Analyse opposite-sex pairs, or not."),
    )
    | _group(
        "Data file",
        pair=(str | None, "The family column of a file with a row per person."),
        member=(str | None, "The column that orders a family's members."),
        sibling_codes=(Texts, "The values of --member, or else --zygosity, that mark non-twin siblings."),
        suffixes=(Texts, "The endings of the twins' columns, as in _a,_b."),
        columns=(Texts, "A variable's columns, as in bmi=first,second."),
        double_entered=(bool | None, "Whether each pair is in the file twice. Default: detected."),
        weights=(str | None, "The column of sampling weights."),
        cluster=(str | None, "The column of sampling clusters."),
        missing=(Texts, "Codes for missing, as in -99,999 or age=999."),
        real_values=(Texts, "Values that look like codes for missing, but are real."),
        names=(Texts, "The column names of a file without a header."),
        sheet=(str | None, "The sheet, or the R object."),
        decimal=(str | None, "The decimal mark, where it is ambiguous."),
        encoding=(str | None, "The encoding of a file that is not UTF-8, UTF-16 or Western Windows."),
        imputation=(str | None, "The column that numbers stacked imputations, or no. Default: recognised."),
        moments=(bool, "The file holds published covariances or correlations, and not pairs."),
        adjust=(Texts, "Analyse standardised residuals on this variable. Repeat it, or list several with commas."),
        exclude_sd=(float | None, "Drop pairs with a standardised score beyond this."),
    ),
    "output": _group(
        "Output",
        out=(str | None, "The folder for tables, plots and report.html. Without it, only the summary is printed."),
        overwrite=(bool, "Replace results that are already in the folder."),
        formats=(Texts, "Also write any of latex, word, excel, markdown, svg and pdf."),
        no_plots=(bool, "Draw nothing, which is quicker."),
    ),
    "design": _group(
        "Simulation",
        set=(Texts, "A true value or formula for a label, as in 'a=sqrt(0.4)+effect*m'. Repeat it for each."),
        moderator=(Texts, "The moderator's name, or two; or the first trait's. Default: m."),
        moderator_correlations=(Texts, "Give each twin their own value, with these MZ and DZ correlations."),
        distribution=(str | None, "normal or uniform."),
        main_effect=(str | None, "The moderator's slope in the mean, or a formula for the mean."),
        mz_share=(float | None, "The share of MZ pairs. Default: 0.5."),
        missing=(float | None, "The share of trait values missing at random."),
        hide_zygosity=(bool, "Leave the zygosity out."),
        sexes=(bool, "Add the twins' sexes."),
        thresholds=(Texts, "Cut the traits into categories at these values; or one trait, as in mood=0,1."),
        rescale=(str | None, "A formula of y that gives the scores, as in 'exp(0.4*y)'."),
        trait_kurtosis=(float | None, "The traits' excess kurtosis."),
        difference_kurtosis=(float | None, "The excess kurtosis of pair differences."),
        seed=(int | None, "Default: 1."),
    ),
    "workers": _group(
        "Workers",
        workers=(int | None, "The number of processes. Default: 1."),
        scheduler=(str | None, "The address of a Dask scheduler."),
    ),
}
# The options that a line of the registry can choose from.
OWN = _group(
    "Moderator",
    targets=(Texts, "Values of the moderator, as in 20,30,40; or of two, as in 20:-1,20:1."),
    target_count=(int | None, "The number of evenly spaced targets. Default: 101, or 21 along each of two."),
    geographic=(bool, "The two moderators are longitude and latitude, and distances are in km."),
    equal=(Texts, "Hold this label or source, or the loadings, equal across the targets. Repeat it for more."),
    pair_mean=(bool, "Use the pair's mean of a moderator that differs between twins."),
    method=(str | None, "detrended (the default), published or local-linear."),
    bandwidth=(str | None, "A value (two for two moderators), a multiple of the paper's such as 1.5x, or cv."),
    kernel=(str | None, "gaussian (the default), epanechnikov or uniform."),
    cuts=(Texts, "Cut points of a numeric moderator, as in 30,50."),
    degree=(int | None, "The degree of the paths. Default: 1."),
    mean_degree=(int | None, "The degree of a polynomial main effect. Default: any smooth shape."),
    form=(str | None, "polynomial (the default) or exponential."),
    moderate=(Texts, "Moderate only this source or label. Repeat it for more."),
    residualise=(bool, "Take the linear main effect out first too."),
) | _group(
    "Inference",
    models=(Texts, "Compare these library models or syntax files instead. Repeat it, or list several with commas."),
    drop=(Texts, "Add a model without these labels or sources, as in c1,c2. Repeat it for more."),
    equate=(Texts, "Add a model with these labels equal, as in a1,a2. Repeat it for more."),
    sources=(str | None, "The sources of library models, such as ACE, ADE or AE."),
    groups=(Texts, "The groups of any whole pair's scripts, as in MZ,DZ."),
    engine=(str | None, "fast (the default), or semopy for its own covariances, gradients and solver."),
    estimator=(str | None, "ML (the default); or with that engine, ULS, GLS or WLS."),
    starts=(int | None, "How many starting values to try."),
    standard_errors=(str | None, "robust (the default) or normal."),
    intervals=(str | None, "profile or wald. Default: profile where that is quick."),
    level=(float | None, "The coverage of intervals. Default: 0.95."),
    permutations=(int | None, "Run the permutation test with this many."),
    bands=(bool, "Add simultaneous confidence bands."),
    shape_tests=(bool, "Test a flat and a straight line."),
    contrasts=(bool, "Add the paper's contrasts."),
    contrast=(Texts, "Contrast two targets instead, as in 20,60 or 20:0,60:0. Repeat it for more."),
    bandwidths=(Texts, "Also draw these multiples of the bandwidth, as in 0.5,2."),
    fit_indices=(bool, "Add the model's fit along the curve."),
    parametric=(list[int] | None, "Also fit Purcell's model of this degree. Repeat it for more."),
    bootstrap=(int | None, "Bootstrap this many samples of pairs."),
    seed=(int | None, "The seed of anything random. Default: 1."),
    probabilities=(str | None, "Write each pair's posterior probability of being MZ to this CSV file."),
)
Given = dict[str, Any]


def sharing(*groups: str, own: Sequence[str] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add groups of options to a command, whose last parameter gets those that were given, by group."""
    chosen = {"own": {name: OWN[name] for name in own}} | {group: GROUPS[group] for group in groups}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        def default(annotation: Any) -> bool | None:
            return False if annotation.__origin__ is bool else None

        *first, _ = inspect.signature(command).parameters.values()
        shared = {name: annotation for group in chosen.values() for name, annotation in group.items()}
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default(a), annotation=a)
            for name, a in shared.items()
        ]

        @wraps(command)
        def wrapper(**values: Any) -> None:
            given = {
                g: {n: values[n] for n, a in group.items() if values[n] is not default(a) and values[n] != []}
                for g, group in chosen.items()
            }
            command(**{parameter.name: values[parameter.name] for parameter in first}, given=given)

        vars(wrapper)["__signature__"] = inspect.Signature([*first, *added])
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in [*first, *added]}
        return wrapper

    return decorate


def items(texts: Texts) -> list[str]:
    """The items of an option that may be repeated, or separated by commas."""
    return [item.strip() for text in texts or [] for item in text.split(",") if item.strip()]


def numbers(name: str, texts: Texts) -> list[float]:
    try:
        return [float(item) for item in items(texts)]
    except ValueError:
        raise SettingError(f"--{name} takes numbers separated by commas, not '{','.join(texts or [])}'.") from None


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def assignments(name: str, texts: Texts) -> dict[str, str]:
    """Repeated `key=value` options."""
    if bad := [text for text in texts or [] if "=" not in text[1:]]:
        raise SettingError(f"--{name} takes name=value, not '{bad[0]}'.")
    return {key.strip(): value for key, _, value in (text.rpartition("=") for text in texts or [])}


def present(**values: Any) -> Given:
    """The values that the user gave."""
    return {name: value for name, value in values.items() if value is not None and value is not False and value != []}

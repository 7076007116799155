"""The methods paragraph of a report, written from the settings that were used."""

from collections.abc import Iterator
from importlib.metadata import version

from .. import __version__
from .record import Record

REFERENCES = {
    "Briley et al., 2015": (
        "Briley, D. A., Harden, K. P., Bates, T. C., & Tucker-Drob, E. M. (2015). Nonparametric estimates of gene × "
        "environment interaction using local structural equation modeling. Behavior Genetics, 45."
    ),
    "Benyamin et al., 2006": (
        "Benyamin, B., Deary, I. J., & Visscher, P. M. (2006). Precision and bias of a normal finite mixture "
        "distribution model to analyze twin data when zygosity is unknown. Behavior Genetics, 36."
    ),
    "Purcell, 2002": (
        "Purcell, S. (2002). Variance components models for gene–environment interaction in twin analysis. "
        "Twin Research, 5, 554–571."
    ),
    "van der Sluis et al., 2012": (
        "van der Sluis, S., Posthuma, D., & Dolan, C. V. (2012). A note on false positives and power in G × E "
        "modelling of twin data. Behavior Genetics, 42, 170–186."
    ),
}
_METHODS = {
    "published": "as published",
    "detrended": "after removing a {} estimate of the moderator's main effect",
    "local-linear": "with local-linear weights, after removing a {} estimate of the moderator's main effect",
}


def _model(record: Record) -> Iterator[str]:
    settings, data = record.settings, record.settings.get("data", {})
    models = {"compare": "the saturated, ACE, ADE, AE, CE and E models", "check": "saturated models"}
    what = models.get(record.analysis, f"the {settings['model']} twin model")
    estimator = (
        "maximum likelihood on the liability scale"
        if settings.get("categories")
        else "full-information maximum likelihood"
    )
    yield f"We fitted {what} to {', '.join(settings['traits'])} in {record.sample['analysed']:,} pairs, by {estimator}."
    if settings.get("covariates"):
        yield f"Means were adjusted for {', '.join(settings['covariates'])} within the model."
    if settings.get("sex_means"):
        yield f"Each sex had its own {'thresholds' if settings.get('categories') else 'mean'}."
    if data.get("weights"):
        yield f"Pairs were weighted by {data['weights']}."
    if settings.get("mixture"):
        prior = {"weinberg": "from Weinberg's rule"}.get(str(data.get("p_mz")).casefold(), f"of {data.get('p_mz')}")
        prior = f", with a prior probability of being MZ {prior}" * ("p_mz" in data)
        wrong = f", allowing for a misclassification rate of {data.get('misclassification')}" * (
            "misclassification" in data
        )
        yield (
            "Pairs of uncertain zygosity entered as a mixture of MZ and DZ pairs (Benyamin et al., "
            f"2006){prior}{wrong}."
        )
    if settings.get("kurtosis"):
        yield f"Pair differences were a scale mixture of normals with an excess kurtosis of {settings['kurtosis']:.3g}."


def _moderation(record: Record) -> Iterator[str]:
    settings = record.settings
    moderator = ("the pair's mean " if settings["pair_mean"] else "") + settings["moderator"]
    if record.analysis == "curve":
        smoother = "penalised-spline" if settings.get("smooth_mean") else "local-linear"
        chosen = ", chosen by five-fold cross-validation" * (settings["bandwidth"] == "cv")
        yield (
            f"It was refitted at {record.statistics['targets']} values of {moderator} by local structural equation "
            f"modelling (Briley et al., 2015), {_METHODS[settings['method']].format(smoother)}, using a "
            f"{settings['kernel'].capitalize()} kernel of bandwidth {record.statistics['bandwidth']:.4g}{chosen}."
        )
    elif record.analysis == "parametric":
        form = (
            "Variances were exponentials of polynomials"
            if settings["form"] == "exponential"
            else "Paths were polynomials"
        )
        mean = (
            "its main effect was a penalised spline, which was estimated first"
            if settings.get("smooth_mean")
            else "its LOSEM curve was removed from the mean first"
            if settings["residualise"]
            else f"the mean had degree {settings['mean_degree']}"
        )
        yield (
            f"{form} of degree {settings['degree']} in {moderator} for {', '.join(settings['moderate'])} (Purcell, "
            f"2002); {mean}."
        )
        if settings["per_twin"]:
            yield "Both twins' values of the moderator entered each mean, by zygosity (van der Sluis et al., 2012)."
    else:
        yield f"It was fitted in each category of {moderator}, and equal components were tested across them."
        if settings.get("smooth_mean"):
            yield "Within the categories, a penalised-spline estimate of its main effect was removed first."


def _inference(record: Record) -> Iterator[str]:
    settings = record.settings
    cluster = settings.get("data", {}).get("cluster")
    sandwich = f"sandwich estimates over {f'clusters of {cluster}' if cluster else 'pairs'}"
    errors = "from the observed information" if settings.get("standard_errors") == "normal" else sandwich
    kind = "profile-likelihood" if settings.get("intervals") == "profile" else "Wald"
    yield f"Standard errors are {errors}, and intervals are {settings['level'] * 100:g}% {kind} intervals."
    if settings.get("scaled"):
        if kind != "Wald" and settings.get("standard_errors") != "normal":
            yield "The profile was scaled by the sandwich."
        if record.analysis == "curve" and settings["method"] != "published":
            yield "Intervals were corrected for smoothing bias by local-linear weights from a narrower kernel."
        if record.analysis != "curve" or "parametric" in settings:
            yield "Likelihood-ratio tests were scaled by the sandwich at the restricted estimates."
    if record.analysis == "compare":
        yield "Likelihood-ratio tests that drop a source allow for its bound at zero."
    if test := settings.get("permutation_test"):
        redrawn = settings.get("categories") and settings["method"] != "published"
        how = (
            "data sets drawn from the fit with constant shares"
            if redrawn
            else "permutations of the moderator within zygosity"
        )
        yield (
            f"Each curve's variance over the targets was tested against {test['permutations']:,} {how} (seed "
            f"{test['seed']})."
        )
    if "bands" in settings:
        yield "Simultaneous bands come from random multipliers on the pairs' influence values."
    if test := settings.get("bootstrap"):
        yield (
            f"The bootstrap drew {test['replicates']:,} samples of whole {'clusters' if cluster else 'pairs'} (seed "
            f"{test['seed']})."
        )
    if degrees := settings.get("parametric"):
        yield f"Parametric models of degree {', '.join(map(str, degrees))} (Purcell, 2002) were fitted for comparison."


def methods(record: Record) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    sentences = list(record.settings.get("methods", []))
    if record.sample:
        sentences += [
            *_model(record),
            *(_moderation(record) if "moderator" in record.settings else ()),
            *_inference(record),
        ]
    text = " ".join([*sentences, f"The software was losem-sem {__version__}, on semopy {version('semopy')}."])
    return text, sorted((reference for citation, reference in REFERENCES.items() if citation in text), key=str.casefold)

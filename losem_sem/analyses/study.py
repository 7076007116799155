"""A whole twin study, from the descriptives to the checks of its findings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..data.twin_data import TwinData
from ..errors import SettingError, choose
from ..inference.descriptives import described
from ..results.pooling import pooled_table
from ..results.study import Study
from ..sample.draw import draw
from ..specification.library import model
from ..specification.model import for_traits
from ..support import call, checked, listed, one_thread
from ..support.progress import progress_bar
from .check import check
from .compare import compare
from .fit import fit
from .options import confidence
from .study_moderation import Moderated, with_moderator

_SATURATED = "Twin correlations, and tests of equal means and variances, are from saturated models."
_CHOSEN = (
    "Of ACE and ADE the likelier was taken, and reduced to AE unless a scaled likelihood-ratio test, which allows for "
    "the bound at zero, rejected that. This chose {}."
)


def _choice(comparison: Any, alpha: float) -> tuple[str, str]:
    """The better of ACE and ADE, and that or AE."""
    misfit = comparison.models.set_index("model").filter(["minus2ll", "discrepancy"]).iloc[:, 0].fillna(np.inf)
    wider = "ADE" if misfit["ADE"] < misfit["ACE"] - 1e-6 else "ACE"
    p_value = comparison.tests.query("model == 'AE' and against == @wider").p_value.item()
    return wider, "AE" if p_value > alpha else wider


@one_thread
@checked
def study(
    data: TwinData,
    *traits: str | Sequence[str],
    moderator: str | None = None,
    sources: str | None = None,
    permutations: int = 999,
    seed: int = 1,
    level: float = 0.95,
    progress: bool = True,
    **options: Any,
) -> Study:
    """Do the whole analysis of some traits, for one report that a reviewer can read.

    Without a moderator it is a classical twin study, and with several traits a multivariate one.

    Parameters
    ----------
    data, level
        As in `fit`. Findings are at the level that goes with the intervals, over all sources and traits together.
    traits, options
        As in `model`, such as `covariates` and `ordinal`.
    moderator
        A number of the pair or of each twin, or a category of the pair.
    sources
        "ACE", "ADE" or "AE", to use throughout. By default the data choose, and moderation is fitted in ACE.
    permutations, seed
        Those of the local curve's test of one trait, which 0 leaves out.
    progress
        Whether a terminal shows a progress bar.

    Returns
    -------
    Result
        Its summary says what was found. `findings` has the adjusted tests of moderation, `components` the estimates,
        and `save` writes the report, with every other table and the script that reruns it.

    Examples
    --------
    >>> import losem_sem as ls
    >>> ls.study(ls.example("australian"), "bmi").settings["chosen"]
    'ADE'
    """
    names, level = [name for item in traits for name in listed(item)], confidence(level)
    sources = sources and choose("sources", sources, ["ACE", "ADE", "AE"])
    counts = limits.whole("permutations", permutations, 0, limits.RESAMPLES), limits.whole("seed", seed, 0, limits.SEED)
    moderated_model = model(sources or "ace", *names, **options)
    if moderator and len(names) > limits.STUDIED_TRAITS:
        raise SettingError(
            f"A study along a moderator has the limit of {limits.STUDIED_TRAITS} traits. Use `losem`, or a batch."
        )
    given = {"moderator": moderator, "sources": sources, "permutations": permutations, "seed": seed, "level": level}
    arguments = {key: value for key, value in given.items() if value is not None} | options
    line = call("study", "data", *map(repr, names), **arguments)
    own = "# First put your data frame in `frame`.\n" * ("(frame" in data.recipe)
    script = f'import losem_sem as ls\n\n{own}data = {data.recipe}\nresult = {line}\nresult.save("study-again")\n'
    with progress_bar("Reading", 4 + Moderated.STEPS * bool(moderator), progress) as advance:
        # All steps have one sample.
        data = with_moderator(moderated_model, data, moderator) if moderator else data
        advance(1, "Twin correlations")
        first = check(data, *names, level=level, **options)
        advance(1, "Models")
        comparison = compare(data, *names, level=level, **options)
        wider, chosen = _choice(comparison, 1 - level)
        advance(1, "Estimates")
        overall = fit(model(sources or chosen, *names, **options), data, level=level)
        tables = {
            name: first.tables[name]
            for name in ("correlations", "cross_correlations", "assumptions", "distributions", "ends")
            if name in first.tables
        }
        tables |= {"models": comparison.models, "model_tests": comparison.tests, "estimates": comparison.components}
        tables |= {name: overall.tables[name] for name in overall.tables} | {"overall": overall.components}
        methods = [_SATURATED, f"The {sources} model was specified." if sources else _CHOSEN.format(chosen)]
        settings = overall.settings | arguments | {"chosen": sources or chosen, "wider": wider, "methods": methods}
        if data.summary is None:
            each = [pd.DataFrame(described(draw(moderated_model, own), None)) for own in data.imputations]
            tables["descriptives"] = pooled_table(each, level)
        notes, syntax = overall.notes, overall.syntax
        if moderator:
            apart = (model(sources or "ace", name, **for_traits(options, [name], names)) for name in names)
            along = Moderated([moderated_model, *apart], data, moderator, level, *counts, advance)
            tables |= along.tables
            settings |= {"model": moderated_model.name, "methods": methods + along.methods}
            notes, syntax = list(dict.fromkeys([*notes, *along.notes])), moderated_model.syntax
    settings = {key: value for key, value in settings.items() if key not in options or key in overall.settings}
    statistics = {"pairs": overall.sample["analysed"]}
    return Study(settings | {"script": script}, statistics, tables, overall.sample, notes, syntax)

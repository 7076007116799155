"""What a study found and did not find, in plain sentences, each tied to a number in its tables."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .compact import decimals, fixed
from .record import Record

_WORDS = {
    "A": "genetic variance (A)",
    "D": "non-additive genetic variance (D)",
    "C": "shared environmental variance (C)",
    "E": "unique environmental variance (E)",
    "total": "total variance",
    "A_share": "heritability",
    "D_share": "share of D",
    "C_share": "share of C",
    "E_share": "share of E",
    "rA": "genetic correlation",
    "rE": "unique environmental correlation",
    "components": "variance components",
}
_MOST = 6  # findings that get a sentence each


def joined(words: Sequence[str], last: str = "and", most: int = 99) -> str:
    words = [*words[:most], f"{len(words) - most} more"] if len(words) > most else words
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def p_is(p: float) -> str:
    return "no p" if np.isnan(p) else "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def _interval(row: Any, places: int = 2) -> str:
    return f"{fixed(row.lower, places)} to {fixed(row.upper, places)}"


def _about(table: pd.DataFrame, row: Any) -> pd.DataFrame:
    """The rows of a table about the same quantity."""
    same = table.quantity == row.quantity
    for key in table.filter(["trait", "other_trait"]):
        same &= (
            (table[key] == getattr(row, key))
            if isinstance(getattr(row, key), str)
            else table[key].isna() | (key == "trait")
        )
    return table[same].dropna(subset="estimate")


def _name(record: Record, row: Any) -> str:
    traits = [name for name in (row.trait, row.other_trait) if isinstance(name, str)]
    return _WORDS[row.quantity] + f" of {' and '.join(traits)}" * (len(record.settings["traits"]) > 1 and bool(traits))


def _heritability(record: Record) -> Iterator[str]:
    chosen, level, estimates = record.settings["chosen"], record.settings["level"], record.tables["estimates"]
    shares = estimates[estimates.quantity.str.endswith("_share")]
    own, pairs = shares[shares.model == chosen].dropna(subset="estimate"), f"In {record.sample['analysed']:,} pairs"
    if own.empty:
        yield f"{pairs}, the {chosen} model could not be estimated."
    elif len(record.settings["traits"]) == 1:
        parts = [f"{row.quantity[0]} {fixed(row.estimate, 2)} ({_interval(row)})" for row in own.itertuples()]
        yield f"{pairs}, the shares of {own.trait.iloc[0]} are {joined(parts)}, with {level * 100:g}% intervals."
    elif len(genetic := own[own.quantity == "A_share"]):
        parts = [f"{fixed(row.estimate, 2)} ({_interval(row)}) for {row.trait}" for row in genetic.itertuples()]
        yield f"{pairs}, the share of A is {joined(parts)}, with {level * 100:g}% intervals."
        if len(paired := estimates.query("model == @chosen and quantity == 'rA'").dropna(subset="estimate")):
            ends = paired.sort_values("estimate").iloc[[0, -1][: len(paired)]].itertuples()
            told = [f"{fixed(r.estimate, 2)} ({_interval(r)}) for {r.trait} and {r.other_trait}" for r in ends]
            yield f"The genetic correlation{'s run from' if len(told) > 1 else ' is'} {' to '.join(told)}."


def choice(record: Record) -> Iterator[str]:
    """Why the model was chosen."""
    chosen, wider, tests = record.settings["chosen"], record.settings["wider"], record.tables["model_tests"]
    p_value, source = tests.query("model == 'AE' and against == @wider").p_value.item(), wider[1]
    if record.settings.get("sources"):
        yield f"The {chosen} model was asked for."
    elif chosen == wider:
        yield f"The {wider} model fits better than AE ({p_is(p_value)}). Twins alone cannot show C and D at once."
    else:
        own = record.tables["estimates"].query("model == @wider")
        most, least = own[own.quantity == f"{source}_share"].upper.max(), own[own.quantity == "A_share"].lower.min()
        yield (
            f"AE fits about as well as {wider} ({p_is(p_value)}). But in {wider} the share of {source} could be up to "
            f"{fixed(most, 2)}, and that of A down to {fixed(least, 2)}."
        )


def _course(record: Record, row: Any) -> str:
    """How a quantity changes, in the numbers of the drawn curve."""
    moderator, rows = record.settings["moderator"], _about(record.tables["components"], row)
    if rows.empty or rows.trait.nunique() > 1:
        return f"differs with {moderator}" if row.quantity != "components" else f"differ with {moderator}"
    places = decimals(float((rows.upper - rows.lower).median()), float(rows.estimate.abs().max()))
    low, high = rows.loc[rows.estimate.idxmin()], rows.loc[rows.estimate.idxmax()]
    if rows.target.dtype.kind != "f":
        start, stop = (f"{fixed(end.estimate, places)} ({end.target})" for end in (low, high))
        return f"differs with {moderator}, from {start} to {stop}"
    first, last = rows.iloc[0], rows.iloc[-1]
    steady = abs(last.estimate - first.estimate) > 0.7 * (high.estimate - low.estimate)
    overall = record.tables["contrasts"].query("contrast == 'overall'")
    ends_differ = (_about(overall, row).p_value <= 1 - record.settings["level"]).any()
    verb = ("rises" if last.estimate > first.estimate else "falls") if steady and ends_differ else "changes"
    ends = (first, last) if steady else sorted([low, high], key=lambda end: end.target)
    at = (float(f"{end.target:.{3 + (abs(end.target) >= 1000)}g}") for end in ends)
    start, stop = (f"{fixed(end.estimate, places)} at {target:g}" for end, target in zip(ends, at, strict=True))
    return f"{verb} with {moderator}, {f'from {start} to' if steady else f'between extremes of {start} and'} {stop}"


def _moderation(record: Record) -> Iterator[str]:
    table, moderator, alpha = record.tables["findings"], record.settings["moderator"], 1 - record.settings["level"]
    if not table.p_value_measured.count():
        yield f"Moderation by {moderator} could not be tested, because its model found no estimates."
        return
    found, measured = table[table.found].sort_values("p_value"), table[~table.found & (table.p_value_measured <= alpha)]
    for row in found[:_MOST].itertuples():
        course, name = f"{_course(record, row)} ({p_is(row.p_value)})", _name(record, row)
        yield f"The {name} {course}." if row.stable else f"Less surely, the {name} {course}."
    yield from [f"{len(found) - _MOST} more findings are in the table."] * (len(found) > _MOST)
    if len(found):
        tried = " ".join(record.tables["checks"].check.unique()) if "checks" in record.tables else ""
        checks, each = [word for word in ("bandwidth", "outliers") if word in tried], len(found) > 1
        passes = f", and passes the checks of {joined(checks)}" * bool(checks and found.stable.all())
        yield f"{'Each change' if each else 'That change'} holds on any scale of the trait{passes}."
        if frail := joined([f"the {_name(record, row)}" for row in found[~found.stable].itertuples()], most=_MOST):
            yield f"With another choice of {joined(checks, 'or')}, the test no longer rejects for {frail}."
    if found.empty:
        yield (
            f"No G×E was found: no change with {moderator} could be told from chance or an effect of the scale "
            f"(at best, {p_is(table.p_value.min())})."
        )
    if len(measured):
        names = [f"the {_name(record, row)} ({p_is(row.p_value_measured)})" for row in measured.itertuples()]
        yield (
            f"As measured there is a change in {joined(names, most=_MOST)}, but the scale alone could cause it, so it "
            "is not counted."
        )
    sources = "[ADCE]" if (table.quantity == "E").any() else "[ADCE]_share"
    quiet = table[~table.found & ~(table.p_value_measured <= alpha) & table.quantity.str.fullmatch(sources)]
    if len(quiet) and len(record.settings["traits"]) == 1:
        names = [f"{row.quantity[0]} ({p_is(row.p_value)})" for row in quiet.itertuples()]
        first, room = next(quiet.itertuples()), ""
        if "bands" in record.tables:
            band = record.tables["bands"].query("quantity == @first.quantity")
            least, most = band.lower.min(), band.upper.max()
            ends = (fixed(end, decimals(most - least, most)) for end in (least, most))
            what = f"{str(first.quantity)[0]}'s {'share' if 'share' in first.quantity else 'variance'}"
            room = f" Yet {what} may range over {' to '.join(ends)}." * bool(most > least)
        yield f"No change was found in {joined(names, 'or')}.{room}"
    yield f"These p-values are adjusted for all {len(table)} tests of moderation that could make a finding."


def worst_assumption(record: Record) -> tuple[Any, int, bool] | None:
    """The test of equal means or variances with the least p, their number, and whether that is beyond chance."""
    if "assumptions" not in record.tables or (tests := record.tables["assumptions"].dropna(subset="p_value")).empty:
        return None
    worst = tests.loc[tests.p_value.idxmin()]
    return worst, len(tests), bool(worst.p_value * len(tests) <= 1 - record.settings["level"])


def cautions(record: Record) -> Iterator[str]:
    """Signs that the twin model does not suit these data."""
    tests, wider = record.tables["model_tests"], record.settings["wider"]
    for p_value in tests.query("model == @wider and against == 'saturated' and p_value < 0.01").p_value:
        yield f"Caution: even {wider} fits worse than a saturated model ({p_is(p_value)})."
    if (worst := worst_assumption(record)) and worst[2]:
        yield (
            f"Caution: the mean or variance of {worst[0].trait} differs with twin order or zygosity, though the models "
            f"take it as equal ({p_is(worst[0].p_value)})."
        )
    if record.settings.get("family") == "mixture":
        rescaled = "traits were rescaled to be normal, and " * ("normal_scores" in record.settings)
        yield f"Caution: zygosity is uncertain, so {rescaled}the intervals say more than the estimates."
    for row in record.tables.get("ends", pd.DataFrame({"pile_up": []}, dtype=bool)).query("pile_up").itertuples():
        if row.trait not in record.settings.get(str(row.end), ()):
            yield f"Caution: {row.share:.0%} of {row.trait} lies at its {row.end}, which biases a continuous model."


def sentences(record: Record) -> Iterator[str]:
    yield from _heritability(record)
    yield from choice(record)
    yield from _moderation(record) if "findings" in record.tables else ()
    yield from cautions(record)

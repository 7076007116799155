"""How the calibration run scores one analysis: rows of (measure, kind, quantity, outcome)."""

import numpy as np


def true_values(study, table, at):
    """The truth for each row of a table at these values of the moderator, or NaN where it has none."""
    a, c, e = np.broadcast_arrays(*study.truth(at), at)[:3]
    values = {"A": a, "C": c, "E": e, "total": a + c + e}
    values |= {f"{source}_share": values[source] / values["total"] for source in "ACE"}
    values |= dict.fromkeys(["rA", "rE", "rP"], 0.5)
    values["mean"] = study.mean(at) if study.mean is not None else np.nan
    return np.select([table.quantity == name for name in values], list(values.values()), np.nan)


def covered(kind, table, truth, whole=False):
    """How often each quantity's intervals hold the truth, or with `whole`, whether they all do."""
    known = table.assign(truth=truth).dropna(subset=["truth", "estimate"])
    inside = (known.lower - 1e-9 <= known.truth) & (known.truth <= known.upper + 1e-9)
    if whole:
        inside = inside.groupby([known.quantity, known.trait]).all()
    return [("coverage", kind, *row) for row in inside.groupby("quantity" if whole else known.quantity).mean().items()]


def rejected(kind, names, p_values):
    return [("size", kind, name, p <= 0.05) for name, p in zip(names, p_values, strict=True) if p == p]

"""Reference numbers, and twins that are simulated without the package."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import losem_sem as ls
from losem_sem.cli.main import main

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests" / "reference"
AUSTRALIAN = ROOT / "losem_sem" / "data" / "examples" / "australian.csv"
OPENMX, ORDINAL, PEERS, READINGS, ROBUST, MODERATION, LIABILITY = (
    json.loads((REFERENCE / f"{name}.json").read_text())
    for name in ("australian", "australian_ordinal", "peers", "readings", "robust", "moderation", "liability")
)
PAPERS = json.loads((REFERENCE / "papers.json").read_text())
OF_WAVES = {  # the traits of waves.csv that each of the larger library models is fitted to
    "growth": ["y1", "y2", "y3", "y4"],
    "cross_lagged": ["y1", "y2", "y3", "y4"],
    "direction_of_causation": ["y1", "y2"],
    "co_twin_control": ["y1", "y2"],
    "sibling_interaction": ["y1"],
    "twins_with_parents": ["p"],
    "children_of_twins": ["y1", "y4"],
}
ACE = ls.model("ace", "y")
BMI = ls.model("ace", "bmi", sex_means=False)  # as in the peers' reference fits


def pick(result, quantity, column="estimate"):
    """One column of a component's or label's rows."""
    table = result if isinstance(result, pd.DataFrame) else result.components
    if quantity in set(table.quantity):
        return table.loc[table.quantity == quantity, column].to_numpy()
    return result.parameters.loc[result.parameters.label == quantity, column].to_numpy()


def by_label(result, column="estimate", table="parameters"):
    return result.tables[table].drop_duplicates("label").set_index("label")[column]


def assert_recovers(result, quantity, truth, se):
    """The estimates lie within three of their standard errors of the truth, and those errors are under `se`."""
    errors = pick(result, quantity, "se")
    assert np.abs((pick(result, quantity) - truth) / errors).max() < 3 and errors.max() < se, quantity


def twins(seed, pairs=1000, a=0.4**0.5, c=0.4**0.5, e=0.2**0.5, slope=0.0, mz=1 / 3):
    """ACE twins y1 and y2, with a standard normal moderator m. A path is a number or a function of m."""
    random = np.random.default_rng(seed)
    m = random.standard_normal(pairs)
    is_mz = np.arange(pairs) < round(mz * pairs)
    parents, own = random.standard_normal((pairs, 1)), random.standard_normal((pairs, 2))
    genes = np.where(is_mz[:, None], parents, (parents + own) / 2**0.5)
    sources = (genes, random.standard_normal((pairs, 1)), random.standard_normal((pairs, 2)))
    paths = (path(m)[:, None] if callable(path) else path for path in (a, c, e))
    y = slope * m[:, None] + sum(path * source for path, source in zip(paths, sources, strict=True))
    return pd.DataFrame({"zygosity": np.where(is_mz, "MZ", "DZ"), "m": m, "y1": y[:, 0], "y2": y[:, 1]})


def twin_data(seed, **design):
    return ls.TwinData(twins(seed, **design))


def cut(frame, trait, at):
    """The frame with a trait cut into the categories 0, 1, ..."""
    columns = [column for column in frame if column in (f"{trait}1", f"{trait}2", f"{trait}_T1", f"{trait}_T2")]
    return frame.assign(**{c: np.where(frame[c].isna(), np.nan, np.digitize(frame[c], at)) for c in columns})


def run(line):
    """The exit status of a `losem` command, run in this process."""
    with pytest.raises(SystemExit) as caught:
        main(shlex.split(line))
    return caught.value.code

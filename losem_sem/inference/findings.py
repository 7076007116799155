"""Which of a study's many tests of moderation count as findings.

Only one method can make a finding: the one whose test of a source holds whatever the other sources do. Its p-values are
adjusted by Holm's method over all sources and traits, so without G×E a study errs no more often than one test.
"""

import numpy as np
import pandas as pd

from ..support import Array

KEYS = ["trait", "other_trait", "quantity"]


def holm(p_values: Array) -> Array:
    """The adjusted p-values. One that is missing still counts among the tests."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]


def asked(tests: pd.DataFrame) -> pd.DataFrame:
    """The tests that could make a finding: of each variance, heritability, and the correlations of A and of E.

    A trait without variances has each share instead. Of categories, the tests are of each source in all traits.
    """
    if "quantity" not in tests:
        own = tests[tests.hypothesis.str.fullmatch("equal ([ADCE]|components)")]
        return own.assign(quantity=own.hypothesis.str.removeprefix("equal ")).reindex(
            columns=[*KEYS, *own.filter(like="p_value")]
        )
    tests = tests[tests.hypothesis == "flat"].reindex(columns=[*KEYS, *tests.filter(like="p_value")])
    unitless = ~tests.trait.isin(tests.trait[tests.quantity == "total"]) & tests.quantity.str.endswith("_share")
    return tests[tests.quantity.str.fullmatch("[ADCE]|total|A_share|r[AE]") | unitless].dropna(subset="p_value")


def findings(deciding: pd.DataFrame, checks: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """A row for each test `asked`. It is `found` if it holds on any scale, and `stable` if in all `checks` too."""
    own = deciding.reset_index(drop=True)
    table = own[KEYS].assign(
        p_value=holm(own.p_value_any_scale.to_numpy()), p_value_measured=holm(own.p_value.to_numpy())
    )
    worst = checks.fillna({"p_value_any_scale": 1}).groupby(KEYS, dropna=False).p_value_any_scale.max().reset_index()
    stable = table[KEYS].astype(object).merge(worst.astype(dict.fromkeys(KEYS, object)), "left").p_value_any_scale
    return table.assign(found=table.p_value <= alpha, stable=(table.p_value <= alpha) & ~(stable > alpha))

"""`p_value_any_scale`: each test of moderation again, on the scale that leaves the least sign of it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from ..errors import LosemError
from ..moderation.any_scale import Rescaled, rescaled
from ..reporting.findings import joined
from ..reporting.record import Figures, Record
from ..sample.sample import Sample
from ..support import one_thread
from .fitted import Fitted
lazy from ..reporting.estimate_plots import rescaling

_TABLES = ("permutation_test", "tests", "shape_tests")
_MODERATION = r"flat$|no moderation|no interaction|equal (?!means$|thresholds$)."


def _of_moderation(tests: pd.DataFrame) -> pd.Series:
    return tests.get("hypothesis", pd.Series("flat", tests.index)).str.match(_MODERATION)


def _names(tests: pd.DataFrame) -> pd.Series:
    """What each row is a test of, in words."""
    hypothesis = tests.get("hypothesis", pd.Series("", tests.index)).str.replace(
        "^(flat|no moderation( of)?|no|equal) ?", "", regex=True
    )
    if "quantity" not in tests:
        return hypothesis.replace(["", "components"], "the model as a whole")
    varying = [key for key in ("trait", "other_trait", "group") if key in tests and tests[key].nunique() > 1]
    words = pd.concat([tests[["quantity", *varying]].astype(object).fillna(""), hypothesis], axis=1)
    return words.agg(" ".join, axis=1).str.split().str.join(" ")


class ScaleChecked(Fitted):
    """`_again` is the same analysis of another sample of the same pairs."""

    _again: Callable[[Sample], Self] | None = None

    @cached_property
    @one_thread
    def _scale(self) -> Rescaled:
        return rescaled(self._state().sample, self.settings.get("cuts") == [])

    @cached_property
    @one_thread
    def _rescaled(self) -> list[Self]:
        """The analyses on the other scales, unless one cannot be made."""
        assert self._again is not None
        try:
            others = list(map(self._again, self._scale.samples))
        except LosemError:
            return []
        for other in others:
            other._again = None
        return others

    def _table_of_scale(self, name: str) -> pd.DataFrame:
        if name == "rescaling":
            return self._scale.rescaling
        return self._rescaled[0].plotted() if self._rescaled else self.plotted()[:0]

    def _add_scale_tables(self) -> None:
        if self._again and self._state().sample.family.has_units:
            self.tables.update({name: partial(self._table_of_scale, name) for name in ("rescaling", "rescaled")})

    def _test_with(self, tests: Callable[[Self], pd.DataFrame]) -> None:
        """Have `tests` made when it is first read."""
        self.tables["tests"] = partial(self._checked, tests)
        self._add_scale_tables()

    def _completed(self, again: Callable[[Sample], Self], tests: Callable[[Self], pd.DataFrame]) -> Self:
        """The result with all that needs the same analysis `again`: its wider intervals, and `tests` on any scale."""
        self._again = again
        self._allow_for_doubt(again)._test_with(tests)
        return self

    def _checked(self, tests: Callable[[Self], pd.DataFrame]) -> pd.DataFrame:
        """A table of tests with `p_value_any_scale`. The measured scale is one of all, so that is never the smaller."""
        table = tests(self)
        if self._again is None or not (wanted := _of_moderation(table)).any():
            return table
        other = table.p_value
        self._add_scale_tables()
        if self._state().sample.family.has_units:
            keys = [key for key in ("trait", "other_trait", "group", "quantity", "hypothesis") if key in table]
            found = [table[keys].merge(tests(own), "left", keys).p_value for own in self._rescaled]
            other = np.max(found, axis=0) if found else np.nan * other
        table.insert(
            table.columns.get_loc("p_value") + 1, "p_value_any_scale", np.maximum(table.p_value, other).where(wanted)
        )
        return table

    def _facts(self) -> Iterator[str]:
        yield from super()._facts()
        tables = (self.tables[name] for name in _TABLES if name in self.tables)
        tests = next((table for table in tables if "p_value_any_scale" in table), None)
        if (
            tests is not None
            and (
                found := _of_moderation(tests) & (tests.p_value <= (alpha := 1 - self.settings["level"]) + 1e-12)
            ).any()
        ):
            survives = tests.p_value_any_scale <= alpha + 1e-12
            some, others = (joined(_names(tests)[found & own].tolist(), most=8) for own in (survives, ~survives))
            parts = [f"that of {some} survives any increasing rescaling of the trait"] * bool(some)
            parts += [f"that of {others} could come from the scale alone"] * bool(others)
            yield f"Of the moderation found at {alpha:.2g}, {', but '.join(parts)}."

    def _own_methods(self) -> Iterator[str]:
        if "rescaling" in self.tables:
            yield (
                "Each test of moderation was repeated on the increasing rescaling of the trait that makes it normal "
                "around its mean, with tied scores as intervals, and the largest p is given as that on any scale."
            )
        yield from super()._own_methods()

    def _figures(self, against: Sequence[Record], truth: pd.DataFrame | None) -> Figures:
        found = super()._figures(against, truth)
        if "rescaling" in self.tables:
            found["rescaling"] = (
                "The rescaling of the trait, and the estimates on that scale.",
                partial(rescaling, self),
            )
        return found

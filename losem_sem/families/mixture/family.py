"""Pairs that may be MZ or DZ (Benyamin, Deary & Visscher, 2006), and pair differences with heavy tails."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...data.twin_data import TwinData
from ...engine.observations import Observations
from ...engine.structure import Structure
from ...errors import DataError
from ...specification.moderated import by_source
from ...specification.table import PairTable
from ...support import Array
from ..family import Family, Scores
from ..likelihood import Likelihood
from ..normal import Normal
from .few_cells import FewCells
from .likelihood import MixtureLikelihood

_FEWEST = 50  # pairs of one kind, for their kurtosis
_KURTOSES = (0.0, 0.5, 1.0, 2.0)
_REAL_KURTOSIS = 1.0  # left in real twins' pair differences on a normal scale, as far as it misleads the mixture
_LOG_ODDS = 0.4  # about 0.1 either way from a probability of a half


def _known_kurtosis(data: TwinData, table: PairTable, traits: Array) -> float | None:
    """The excess kurtosis of differences within MZ, same-sex DZ and opposite-sex pairs, pooled, from 0 to 10."""
    opposite, estimates, counts = data.sexes.opposite, [], []
    for first, second in table.twins:
        differences = (traits[:, first] - traits[:, second]) * data.sexes.woman_first
        for group in (data.kind == "MZ", (data.kind == "DZ") & ~opposite, opposite):
            values = differences[group & ~np.isnan(differences)]
            if len(values) >= _FEWEST and values.std() > 0:
                estimates.append(np.mean(((values - values.mean()) / values.std()) ** 4) - 3)
                counts.append(len(values))
    return round(float(np.clip(np.average(estimates, weights=counts), 0, 10)), 6) if counts else None


@dataclass(frozen=True)
class Mixture(Family):
    """`kurtosis` is that of the model, and `known` that of the pairs whose zygosity is known.

    Unless the user states the kurtosis or keeps the measured scale, the intervals reach as far as they would under
    that which is `doubted`.
    """

    kurtosis: float
    known: float | None = None
    uncertain: bool = True
    # Without zygosity, groups with means and variances of their own would fit any lump in the data.
    equal_when_saturated: frozenset[str] = frozenset(Family.equalities)
    doubted: float = 0.0
    name = "mixture"
    regular = False

    @classmethod
    def claim(cls, scores: Scores) -> Family | None:
        if not ((stated := scores.model.kurtosis) or scores.uncertain):
            return None
        known = _known_kurtosis(scores.data, scores.table, scores.as_read)
        if (kurtosis := known if isinstance(stated, str) else stated or 0.0) is None:
            raise DataError(
                "Estimating the kurtosis needs 50 pairs of known zygosity or of opposite sex. State a number instead."
            )
        if scores.uncertain:
            return cls(kurtosis, known, doubted=_REAL_KURTOSIS * (stated is None and scores.model.scale != "measured"))
        return cls(kurtosis, known, False, frozenset()) if kurtosis else None

    def likelihood(self, structure: Structure, observations: Observations) -> Likelihood:
        quick = FewCells(structure, observations, self.kurtosis)
        return quick if quick.suitable else MixtureLikelihood(structure, observations, self.kurtosis)

    def normal_scores(self, table: PairTable, scale: str | None) -> list[str]:
        return super().normal_scores(table, scale or ("normal" if self.uncertain else "measured"))

    def rescaled(self, observations: Observations) -> tuple[Family, Observations]:
        return self, replace(observations, spread=None)

    def within_one_group(self) -> Family:
        return Normal()

    def settings(self) -> dict[str, Any]:
        return {"kurtosis": self.kurtosis, "mixture": self.uncertain, "doubted_kurtosis": self.doubted}

    @staticmethod
    def methods(settings: Mapping[str, Any]) -> Iterable[str]:
        data = settings["data"]
        if settings.get("mixture"):
            prior = {"weinberg": "from Weinberg's rule"}.get(str(data.get("p_mz")).casefold(), f"of {data.get('p_mz')}")
            given = {
                "p_mz": f", with a prior probability of being MZ {prior}",
                "misclassification": f", allowing for a misclassification rate of {data.get('misclassification')}",
            }
            how = "".join(words for key, words in given.items() if key in data)
            yield f"Pairs of uncertain zygosity entered as a mixture of MZ and DZ pairs (Benyamin et al., 2006){how}."
        if most := settings.get("doubted_kurtosis"):
            yield f"Each interval spans those under an excess kurtosis of pair differences of 0 and of {most:g}."
        if kurtosis := settings.get("kurtosis"):
            yield f"Pair differences were a scale mixture of normals with an excess kurtosis of {kurtosis:.3g}."

    @staticmethod
    def notes(settings: Mapping[str, Any]) -> Iterable[str]:
        if most := settings.get("doubted_kurtosis"):
            yield (
                f"Without zygosity, heavy tails pass for heritability. The intervals allow for an excess kurtosis of "
                f"pair differences from 0 to {most:g}, so go by them and not by the estimates or standard errors."
            )

    def doubt(self) -> Family | None:
        return replace(self, kurtosis=self.doubted, doubted=0.0) if self.doubted else None

    def start_count(self, multimodal: bool, work: int) -> int:
        return 12 if multimodal else 3

    def wants_profile(self, likelihood: Likelihood, quantities: int, share_sds: Array) -> bool:
        """The likelihood is far from quadratic unless it pins heritability down well."""
        work = len(likelihood.cell) * len(likelihood.structure.table.traits) ** 3
        return work <= 20_000 and bool((share_sds > 0.075).any())

    def unresolved(self, likelihood: Likelihood, theta: Array, size: Array) -> Array:
        """Where the two classes coincide, there is no information on the genetic variance that would part them."""
        structure, found = likelihood.structure, np.zeros(theta.shape, dtype=bool)
        if likelihood.observations.certain.mean() < 0.05:
            genetic = np.isin(structure.names, [name for s in "AD" for name in by_source(structure.table).get(s, ())])
            variances = structure.squared | np.array([p.kind == "variance" for p in structure.table.parameters])
            small = np.abs(theta) < (np.where(variances, 0.01, 0.1) * size)[:, None]
            found[genetic] = np.all(small[genetic], axis=0)
        return found

    def alternatives(
        self, table: PairTable, observations: Observations
    ) -> Iterable[tuple[dict[str, Any], Family, Observations]]:
        kurtoses = dict.fromkeys(_KURTOSES, "other kurtosis")
        kurtoses |= {} if self.known is None else {self.known: "kurtosis of the known pairs"}
        cases = [(self.kurtosis, 0.0, "as fitted")]
        cases += [(kurtosis, 0.0, why) for kurtosis, why in sorted(kurtoses.items()) if kurtosis != self.kurtosis]
        cases += [(self.kurtosis, -_LOG_ODDS, "fewer MZ pairs"), (self.kurtosis, _LOG_ODDS, "more MZ pairs")]
        for kurtosis, shift, why in cases if self.uncertain else ():
            chances = observations.chances * np.exp(shift * table.is_mz)
            chances /= chances.sum(axis=1, keepdims=True)
            p_mz = float(np.mean(chances[~observations.certain] @ table.is_mz))
            about = {"assumption": why, "kurtosis": kurtosis, "p_mz": p_mz}
            yield about, replace(self, kurtosis=kurtosis), replace(observations, chances=chances)

"""Published covariances or correlations. They say nothing of the distribution, so it is taken as normal."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine.observations import Observations
from ..engine.quantities import quantities
from ..engine.structure import Structure
from ..errors import DataError
from ..optimize.weights import Weights
from ..specification.table import PairTable
from ..support import Array
from ..support.linalg import triangle
from ..syntax.algebra import ZERO
from .family import Family, Scores
from .likelihood import Likelihood
from .normal import Normal
from .normal_block import NormalBlock
from .normal_likelihood import NormalLikelihood


class _NormalTheory(NormalLikelihood):
    """The variance of the scores is what it would be in normal data, and not that of the made-up pairs."""

    correlations = False

    def meat(self, theta: Array, weights: Weights) -> Array:
        meat = 2 * self.evaluate(theta, totals := self.totals(weights), 0.0, curved=False)[2]
        for block, cells in self.blocks if self.correlations else ():
            meat[..., 0] += totals[self.count, cells, 0].sum() * _standardising(block, theta)
        return meat


def _standardising(block: NormalBlock, theta: Array) -> Array:
    """What it adds to the variance of one pair's score that the group's covariances were turned into correlations."""
    state = block.state(theta)
    precision = state.precision[..., 0, 0]
    covariance, (rows, columns, _) = np.linalg.inv(precision), triangle(len(precision))
    # A normal covariance matrix has an independent error along each of these.
    root, units = np.linalg.cholesky(covariance), np.eye(len(precision))
    errors = units[rows][:, :, None] * units[columns][:, None]
    errors = root @ (errors + errors.swapaxes(1, 2)) @ root.T / np.where(rows == columns, 2**0.5, 1)[:, None, None]
    stretch = np.einsum("kii->ki", errors) / covariance.diagonal() / 2
    slopes = block.function.jacobian(state.point)[: len(rows), :, 0, 0] * np.where(rows == columns, 1, 2)[:, None]
    before, after = (
        (precision @ own @ precision)[:, rows, columns] @ slopes
        for own in (errors, errors - covariance * (stretch[:, :, None] + stretch[:, None]))
    )
    return after.T @ after - before.T @ before


@dataclass(frozen=True)
class Summarised(Normal):
    """Without `means` the model has none. Without `sds` every group's variances are 1, and so have no errors."""

    means: bool
    sds: bool
    name = "moments"
    raw = False
    fitted_by = "maximum likelihood, from their published moments"

    @classmethod
    def claim(cls, scores: Scores) -> Family | None:
        if (summary := scores.data.summary) is None:
            return None
        model = scores.model
        asked = {
            "An ordinal trait": any(model.ordinal_of(trait) for trait in model.traits),
            "A floor or ceiling": model.floor is not None or model.ceiling is not None,
            "The normal scale": model.scale == "normal",
            "`kurtosis`": model.kurtosis,
            "Unknown zygosity": scores.uncertain,
            f"The estimator {scores.estimator}": scores.estimator != "ML",
        }
        for what in filter(asked.get, asked):
            scores.data.need_raw(what)
        return cls(*summary)

    @property
    def sandwich(self) -> bool:  # type: ignore[override]
        return not self.sds

    @property
    def equalities(self) -> dict[str, str]:  # type: ignore[override]
        return {k: v for k, v in Family.equalities.items() if (self.means if "means" in k else self.sds)}

    def table(self, table: PairTable) -> PairTable:
        if self.means:
            return table
        table = table.replacing({parameter.name: ZERO for parameter in table.parameters if parameter.kind == "mean"})
        return replace(table, rows=tuple(row for row in table.rows if row.op != "~1"), has_means=False)

    def likelihood(self, structure: Structure, observations: Observations) -> Likelihood:
        totals = [(q.trait, q.value.symbols) for q in quantities(structure) if q.name == "total"]
        if not self.sds and len(set(totals)) < len(totals):
            raise DataError("This model makes the groups' variances differ, which correlations hide. Give the SDs too.")
        likelihood = _NormalTheory(structure, observations)
        likelihood.correlations = not self.sds
        return likelihood

    def complete_data(self, likelihood: Likelihood, weights: Weights, theta: Array) -> None:  # type: ignore[override]
        return None

    def settings(self) -> dict[str, Any]:
        return {"correlations": not self.sds}

    @staticmethod
    def methods(settings: Mapping[str, Any]) -> Iterable[str]:
        yield "Standard errors and tests assume normality."
        yield from ["They allow for the matrices being correlations."] * ("correlations" in settings)

    @staticmethod
    def notes(settings: Mapping[str, Any]) -> Iterable[str]:
        what = "correlations, so variances are shares" if "correlations" in settings else "moments"
        yield f"Fitted to published {what}. Standard errors, intervals and tests assume normality."

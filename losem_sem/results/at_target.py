"""One column of some fits, as a diagram's paths or as a live semopy model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from ..engine.implied import Implied
from ..engine.live_model import LiveModel
from ..engine.observations import Observations
from ..engine.quantities import Quantities, Quantity
from ..engine.standardized import standardised_cell
from ..errors import ModelError
from ..inference.estimates import Fits
from ..optimize.weights import Weights
from ..reporting.paths import path_table
from ..reporting.record import Figures, Record
from ..sample.sample import Sample
from ..specification.model import group_number
from ..specification.semopy_text import semopy_text
from ..support import Array
from ..syntax.algebra import ZERO, Poly
from .result import Result
lazy from ..reporting.diagram import diagram


class Diagram(Result):
    analysis, heading, names_model = "diagram", "Path diagram", False

    def _figures(self, against: Sequence[Record], truth: pd.DataFrame | None) -> Figures:
        found: Figures = {"diagram": ("Path diagram. Variances of 1 and means are not drawn.", partial(diagram, self))}
        if "standardized" in self.paths:  # which 0.1.0 did not save
            found["standardized"] = "The standardised solution.", partial(diagram, self, True)
        return found


@np.errstate(all="ignore")
def _values(fits: Fits, column: int, polys: list[Poly]) -> Array:
    structure = fits.problem.structure
    values = structure.function(polys, structure.inputs).value(fits.point(fits.solution.theta))[:, column, 0]
    told = fits.usable & ~fits.withheld.any(axis=0)
    return np.where(told[column], values, np.nan)


def paths_at(sample: Sample, fits: Fits, column: int) -> pd.DataFrame:
    table = fits.problem.structure.drawn(sample.written)
    implied = cache(partial(Implied, table))
    variance = cache(lambda group, name: implied(group).covariance(name, name))
    scaled = [standardised_cell(table, row, partial(variance, row.group)) or ZERO for row in table.rows]
    values = _values(fits, column, [*(row.value if row.op != "|" else ZERO for row in table.rows), *scaled])
    return path_table(table, *values.reshape(2, -1))


def _observed(sample: Sample, group: int, names: list[str], observations: Observations, weights: Weights) -> Array:
    """A group's covariances given its covariates, from the saturated model, which allows for missing values."""
    problem = sample.problem(sample.saturated().table, observations)
    fits = Fits(problem, weights, problem.search(problem.likelihood.totals(weights), problem.generic))
    implied = problem.structure.implied[group]
    return _values(fits, 0, [implied.covariance(a, b) for a in names for b in names]).reshape(len(names), -1)


def live_group(
    sample: Sample, fits: Fits, column: int, group: str, observations: Observations, weights: Weights
) -> LiveModel:
    """The group's model at the estimates, loaded with the moments of these `observations` under these `weights`."""
    structure = fits.problem.structure
    table = structure.drawn(sample.written)
    model = LiveModel.of(semopy_text(table, number := group_number(table, group)))
    # A label that the result has keeps its standard error. Other cells, such as half a variance, get one likewise.
    known = {item.value: item for item in fits.quantities if item.kind in ("label", "path")}
    items = Quantities(structure, [known.get(value, Quantity("", "label", value)) for value in model.labels])
    labels = replace(fits, others=items, restore=None, floor=0.0, withheld=fits.withheld.max(axis=0, keepdims=True))
    if np.isnan(values := labels.estimates.value[:, column]).any():
        raise ModelError("This fit failed or is not identified, so it has no estimates.")
    model.param_vals = values
    model.update_matrices(values)
    gradients = np.nan_to_num(labels.unbounded_gradients[:][..., column])
    joint = gradients @ labels.covariance.unbounded[..., column] @ gradients.T
    rescale = labels.estimates.se[:, column] / (np.sqrt(np.abs(joint.diagonal())) + 1e-300)
    model.joint_covariance = joint * np.outer(rescale, rescale)

    model.load_moments(_observed(sample, number, model.observed, observations, weights))
    weight = weights.dense(slice(None))[:, 0] * observations.chances[:, number]
    model.n_samples = round(weight.sum() ** 2 / (weight @ weight + 1e-300))
    if sample.family.has_units and sample.family.raw and observations.certain.all() and not len(fits.sites):
        order, size = [structure.observed.index(name) for name in model.observed], len(model.observed)
        polys = [slope for i in order for slope in structure.means[number][i]]
        model.means = None if table.covariates else observations.centres[order] + _values(fits, column, polys)
        # The observations are without any main effect, and so must their means be.
        slopes = _values(replace(fits, restore=None), column, polys).reshape(size, -1)
        residuals = (
            observations.traits[:, order] - observations.centres[order] - (slopes @ observations.centred[size:]).T
        )
        own = weight / sample.scale > 0.6  # in the category, or within one SD of a Gaussian kernel
        model.residuals = pd.DataFrame(residuals[own], sample.index[own])
    return model

"""One group as a semopy model, which classifies the variables and places each parameter in its cells."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import semopy

from ..specification.semopy_text import SemopyText
from ..support import Array
from ..syntax.algebra import Poly, constant


class GroupModel(semopy.Model):
    """The semopy model of one group, from text in which every cell is written out."""

    labels: list[Poly]
    observed: list[str]

    def __init__(self, description: str) -> None:
        # semopy keeps these on the class, where models built in other threads would overwrite them.
        self.dict_effects: dict[str, Any] = {}
        self.dict_operations: dict[str, Any] = {}
        super().__init__(description, cov_diag=True)

    @classmethod
    def of(cls, text: SemopyText) -> Self:
        """The model without data, ready for `calc_sigma`. `labels` and `observed` are ours, in semopy's order."""
        model = cls(text.text)
        model.labels = [text.labels[label] for label, parameter in model.parameters.items() if parameter.active]
        original = {safe: name for name, safe in text.variables.items()}
        model.observed = [original[name] for name in model.vars["observed"]]
        for label in text.labels:
            model.parameters[label].start = 1.0  # semopy can loop for ever if it has to choose
        model.load_starting_values()
        model.prepare_params()
        return model

    def load_moments(self, covariance: Array) -> None:
        """Load observed covariances as they are. semopy would alter any that are not positive definite."""
        self.mx_cov, self.mx_cov_inv = covariance, np.linalg.pinv(covariance, hermitian=True)
        self.cov_logdet, self.mx_covlike_identity = np.linalg.slogdet(covariance)[1], np.eye(len(covariance))
        self.inds_triu_sigma = np.triu_indices(len(covariance))
        self.mx_vech_s = covariance[self.inds_triu_sigma]

    def finalize_variable_classification(self, effects: dict[str, Any]) -> None:
        # A covariance between a final outcome and an inner variable has no cell unless both are inner.
        outputs = self.vars["output"]
        if any((a in outputs) != (b in outputs) for a, others in effects["~~"].items() for b in others):
            self.vars["output"] = set()
        super().finalize_variable_classification(effects)

    def effect_measurement(self, items: dict[str, dict[str, Any]]) -> None:
        # The builder has set every factor's scale, so semopy need not look for a loading to fix.
        self.first_manifs: dict[str, None] = defaultdict(lambda: None)
        for factor, indicators in items.items():
            self.effect_regression({indicator: {factor: modifier} for indicator, modifier in indicators.items()})


@dataclass(frozen=True)
class Placement:
    """semopy's four matrices as polynomials, by the table's names: (to, from) for paths, both ways for the rest."""

    paths: dict[tuple[str, str], Poly]
    covariances: dict[tuple[str, str], Poly]


def placement(text: SemopyText) -> Placement:
    model = GroupModel(text.text)
    original = {safe: name for name, safe in text.variables.items()}
    placed = Placement({}, {})
    for label, parameter in model.parameters.items():
        value = text.labels[label] if parameter.active else constant(parameter.start)
        for location in parameter.locations if value else ():
            matrix = next(i for i, candidate in enumerate(model.matrices) if candidate is location.matrix)
            row, column = (original[names[i]] for names, i in zip(model.names[matrix], location.indices, strict=True))
            if model.matrices_names[matrix] in ("beta", "lambda"):
                placed.paths[row, column] = value
            else:
                placed.covariances[row, column] = placed.covariances[column, row] = value
    return placed

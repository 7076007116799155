"""The one module that imports semopy. It classifies the variables and places each parameter in its cells."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import semopy

from ..algebra import Poly, constant
from ..syntax.semopy_text import SemopyText


class GroupModel(semopy.Model):
    """The semopy model of one group, from text in which every cell is written out."""

    def __init__(self, description: str) -> None:
        # semopy keeps these on the class, where models built in other threads would overwrite them.
        self.dict_effects: dict[str, Any] = {}
        self.dict_operations: dict[str, Any] = {}
        super().__init__(description, cov_diag=True)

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


def live_model(text: SemopyText, values: Mapping[str, float], pairs: int) -> semopy.Model:
    """The semopy model with its labels at `values`, loaded with the covariance matrix that they imply."""
    model = GroupModel(text.text)
    for label, value in values.items():
        model.parameters[label].start = value
        model.parameters[label].bound = (None, None) if value < 0 else model.parameters[label].bound
    model.load_starting_values()
    model.prepare_params()
    names = model.vars["observed"]
    model.load_cov(pd.DataFrame(np.array(model.calc_sigma()[0]), index=names, columns=names))
    model.n_samples = pairs
    return model

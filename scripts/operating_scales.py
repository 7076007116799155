"""The designs of the calibration run whose trait is not on a normal scale, or whose zygosity is not known."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from operating_designs import PLAIN, Study, ace, real_twins
from scipy.special import expit

import losem_sem as ls

LATENT = (0.5, 0.2, 0.3)
CUTS = (-0.5, 0.4, 1.2)
SCALES = {
    "latent": lambda z, random: z,
    "lognormal": lambda z, random: np.exp(0.4 * z),
    "floor": lambda z, random: np.maximum(z, -0.4),
    "sum score": lambda z, random: random.binomial(1, expit(1.7 * (z[..., None] - np.linspace(0.5, 2.5, 12)))).sum(-1),
}
POWER = {f"{scale}, G×E": scale for scale in SCALES}  # the path of A rises by a fifth per SD
KINDS = ("four categories", "ordinal and continuous", "three ordinal", "censored")
HIDDEN = ("no zygosity", "no zygosity, lognormal", "no zygosity, real twins")
OTHER_DESIGNS = (*SCALES, *POWER, *KINDS, *HIDDEN)


@dataclass
class Kind(Study):
    """A study of the traits that have these `prefixes`, with these arguments of the model."""

    prefixes: tuple = ("",)
    arguments: dict = field(default_factory=dict)

    def traits(self, trait):
        return [prefix + trait for prefix in self.prefixes]

    def model(self, trait):
        return ls.model("ace", *self.traits(trait), **self.arguments)


def draw_other(design, pairs, seed):
    random = np.random.default_rng([seed, pairs, 100 + OTHER_DESIGNS.index(design)])
    is_mz, m = np.arange(pairs) % 3 == 0, random.normal(size=(pairs, 1))
    frame = pd.DataFrame({"zygosity": np.where(is_mz, "MZ", "DZ"), "m": m[:, 0]})
    if design in KINDS:
        count = {"ordinal and continuous": 2, "three ordinal": 3}.get(design, 1)
        prefixes, common = ("", "second_", "third_")[:count], ace(random, is_mz, PLAIN)
        for prefix in prefixes:
            z = (common + ace(random, is_mz, PLAIN)) / np.sqrt(2)
            for trait, values in {"plain": z, "y": z + 0.3 * m}.items():
                if design == "censored":
                    values = np.maximum(values, -0.4)
                elif not prefix or count == 3:
                    values = np.digitize(values, CUTS)
                frame[[f"{prefix}{trait}1", f"{prefix}{trait}2"]] = values
        return Kind(
            frame, lambda m: PLAIN, prefixes=prefixes, arguments={"floor": -0.4} if design == "censored" else {}
        )
    if design == "no zygosity, real twins":
        study = real_twins(random, pairs, same_sex=True)
    else:
        scale = POWER.get(design, {"no zygosity": "latent", "no zygosity, lognormal": "lognormal"}.get(design, design))
        z = ace(random, is_mz, (LATENT[0] * (1 + 0.2 * m * (design in POWER)) ** 2, *LATENT[1:]))
        frame[["y1", "y2"]], frame[["plain1", "plain2"]] = (SCALES[scale](own, random) for own in (z + 0.4 * m, z))
        study = Study(frame, lambda m: LATENT)
    if design in HIDDEN:
        study.options = {"p_mz": study.frame.pop("zygosity").str.startswith("MZ").mean()}
    return study

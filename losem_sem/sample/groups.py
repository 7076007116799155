"""Which of a model's groups each pair belongs to."""

from dataclasses import dataclass

import numpy as np

from ..data.twin_data import TwinData
from ..data.zygosity import UNKNOWN
from ..errors import DataError
from ..files.values import code
from ..specification.model import TwinModel
from ..specification.table import BY_SEX, DZ, MZ, Kin
from ..support import Array, side_by_side


@dataclass(frozen=True)
class Groups:
    """`chances` (pairs, groups) sums to 1, or to 0 for the `reason` given. `swapped` pairs have the woman second.

    `unplaced` (pairs, 2) marks the twins whose co-twin alone decides the group, and who are left out.
    """

    kins: tuple[Kin, ...]
    chances: Array
    reason: str
    swapped: Array | None = None
    unplaced: Array | None = None


def assign(model: TwinModel, data: TwinData) -> Groups:
    p_mz = np.fmax(data.p_mz, 0)
    by_kind = {name: 1.0 * (data.kind == name) for name in data.kins}
    by_kind = {"MZ": p_mz, "DZ": 1 - p_mz - sum(by_kind.values())} | by_kind
    if model.groups:
        known = {code(name): chances for name, chances in by_kind.items()}
        each = [
            [known[key] if key in known else data.coded({key}) for key in map(code, group)] for group in model.groups
        ]
        chances = np.column_stack([np.max(group, axis=0) for group in each]).astype(float)
        total = chances.sum(axis=1)
        if (total > 1 + 1e-9).any():
            raise DataError(f"Some pairs are in two of the groups {', '.join(model.group_names)}. Make them distinct.")
        # A group's zygosity is that of its pairs, whatever it is called.
        alike = [{"MZ", "DZ"}.intersection(data.kind[column > 0]) for column in chances.T]
        stated = (
            own.pop() if len(own) == 1 else kin.zygosity for own, kin in zip(alike, model.table().kins, strict=True)
        )
        kins = tuple(Kin(name, zygosity=zygosity) for name, zygosity in zip(model.group_names, stated, strict=True))
        return Groups(kins, chances * (total > 1 - 1e-9)[:, None], "in none of the model's groups")
    if not model.by_sex:
        return Groups((MZ, DZ, *data.kins.values()), side_by_side(list(by_kind.values())), "")
    sexes = data.sexes
    # A twin alone has the same likelihood in every group of their sex, so any of these will do.
    twins = np.where(sexes.twins == 0, sexes.twins[:, ::-1], sexes.twins)
    if not sexes.named or not twins.any():
        raise DataError(
            "A sex-limitation model needs the twins' sexes. Name the column with `sex=` (and `female=` if it is "
            "numeric), or say what the zygosity codes mean, as in `codes={1: 'MZM', 2: 'MZF', 5: 'DZMF'}`."
        )
    if (sexes.opposite & ~twins.any(axis=1) & ~data.set_aside).any() and not (sexes.opposite & twins.all(axis=1)).any():
        raise DataError(
            "The data do not say which twin of an opposite-sex pair is the woman. Name the sex column with `sex=`, "
            "or give `codes={'DZOS': 'DZFM'}` if she is twin 1 and 'DZMF' if she is twin 2."
        )
    women, men, mixed = (twins == 1).all(axis=1), (twins == 2).all(axis=1), twins.sum(axis=1) == 3
    mz, dz = by_kind["MZ"], by_kind["DZ"]
    chances = side_by_side([mz * women, mz * men, dz * women, dz * men, dz * mixed * (mz == 0)])
    return Groups(BY_SEX, chances, "not twins of known sex", mixed & (twins[:, 0] == 2), sexes.twins == 0)


def check_present(model: TwinModel, groups: Groups, kept: Array, data: TwinData) -> Array:
    """Which groups have pairs. Those that the model cannot do without must have some."""
    present: Array = np.any((groups.chances > 0) & kept[:, None], axis=0)
    optional = [not model.groups and (kin.name == "DZOS" or kin.name in data.kins) for kin in groups.kins]
    if not model.groups and not model.by_sex and present.sum() >= 2:
        return present
    if missing := [
        kin.name for kin, has, spare in zip(groups.kins, present, optional, strict=True) if not has and not spare
    ]:
        remedy = "Check `p_mz`." if (data.kind == UNKNOWN).any() else "Check the zygosity codes, and `mz=` and `dz=`."
        raise DataError(
            f"There are no {' or '.join(missing)} pairs with data, and the model needs that group. {remedy}"
        )
    return present

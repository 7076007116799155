"""What zygosity codes mean. Text that spells zygosity is understood; a number is never guessed."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .. import limits
from ..errors import DataError, listing
from ..files.values import code
from ..specification.table import Kin
from ..support import listed
from ..syntax.spelling import Meaning, spelled

UNKNOWN = "unknown"
_UNDETERMINED = {"?", "u", "ud", "uz", "xz", "ss", "unknown", "undetermined", "uncertain", "indeterminate"}


def kinships(relatedness: Mapping[Any, Any]) -> dict[str, Kin]:
    """Other kinds of pair by their code. One number is the additive correlation of a pair reared together."""
    kins = {}
    for name, given in relatedness.items():
        values = [limits.number(f"The relatedness of {name}", value, 0, 1) for value in listed(given)]
        if len(values) == 1:
            values += [{1.0: 1.0, 0.5: 0.25}.get(values[0], 0.0), 1.0]
        if len(values) != 3 or str(name).upper() in ("MZ", "DZ", UNKNOWN.upper()):
            raise DataError(
                f"The relatedness of '{name}' is one number (additive) or three (additive, dominant, shared), "
                "for a code other than MZ and DZ."
            )
        kins[code(name)] = Kin(str(name), values[0], values[1], values[2])
    return kins


class Codebook:
    """The user's statements about codes, and the rules for the codes that they leave out."""

    def __init__(self, mz: Any, dz: Any, unknown: Any, codes: Mapping[Any, str], kins: Mapping[str, Kin]) -> None:
        stated = [
            (value, Meaning(kind))
            for kind, values in (("MZ", mz), ("DZ", dz), (UNKNOWN, unknown))
            for value in listed(values)
        ]
        for value, meaning in stated:
            if meaning.kind != UNKNOWN and (own := spelled(str(value))) and own.kind != meaning.kind:
                raise DataError(f"{value!r} spells {own.kind}, but is listed as {meaning.kind}. Check `mz=` and `dz=`.")
        self._selects = mz is not None and dz is not None
        chosen = {code(value) for value, _ in stated}
        for value, text in codes.items():
            if (told := spelled(str(text))) is None:
                raise DataError(
                    f"`codes` turns {value!r} into '{text}', which is none of MZ, DZ, MZF, MZM, DZF, DZM, DZOS, DZFM "
                    "and DZMF."
                )
            if not self._selects or {code(value), told.kind.lower()} & chosen:
                stated.append((value, told))
        stated += [(key, Meaning(kin.name)) for key, kin in kins.items()]
        self._stated: dict[str, Meaning] = {}
        for value, meaning in stated:
            if self._stated.get(code(value), meaning).kind != meaning.kind:
                raise DataError(f"The zygosity code {value!r} is given two meanings. List it once.")
            self._stated[code(value)] = meaning

    def meanings(
        self, keys: list[str], spellings: list[str], labels: Mapping[Any, str], mixture: bool
    ) -> list[Meaning | None]:
        """The meaning of each code. None leaves its pairs out, which happens only if `mz` and `dz` are both given."""
        texts = {code(value): label for value, label in labels.items()}
        meanings, puzzling = [], []
        for key, spelling in zip(keys, spellings, strict=True):
            text = texts.get(key, key)
            own = spelled(text)
            meaning = self._stated.get(key) or self._stated.get(code(text))
            if meaning is None and own and own.kind.lower() not in keys:  # mz="MZ" covers MZFF and MZMM
                meaning = self._stated.get(own.kind.lower())
            if meaning and own and {meaning.kind, own.kind} == {"MZ", "DZ"}:
                raise DataError(
                    f"The file labels the zygosity code {spelling} '{text}', but it is given as {meaning.kind}. Check "
                    "`mz=` and `dz=`, or leave them out to go by the labels."
                )
            if meaning and own and own.kind == meaning.kind and not meaning.sexes:
                meaning = replace(meaning, sexes=own.sexes)
            if meaning is None and mixture and (code(text) in _UNDETERMINED or (not own and spelled(text.strip("?")))):
                meaning = Meaning(UNKNOWN)
            if meaning is None and not self._selects and (meaning := own) is None:
                puzzling.append(f"{spelling} ({text})" if key in texts else spelling)
            meanings.append(meaning)
        if puzzling and all(re.fullmatch(r"-?[\d.]+", text) for text in puzzling) and not any(meanings):
            raise DataError(
                f"The zygosity codes are numbers ({listing(sorted(puzzling))}), and studies use them differently. Say "
                "which is which, as in `mz=[1]` and `dz=[2]`."
            )
        if puzzling:
            raise DataError(
                f"Unknown zygosity code: {listing(repr(text[:30]) for text in puzzling)}. List the codes to analyse "
                "with `mz=` and `dz=` (the rest are then dropped and counted), mark undetermined ones with "
                "`unknown=`, or state another kind of pair with `relatedness=`."
            )
        return meanings

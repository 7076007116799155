"""Text that spells a zygosity, such as MZ, dzff or "monozygotic male"."""

import re
from dataclasses import dataclass

_WORDS = {
    "mono-?zygo(tic|us|te)|(?<!non-)(?<!non)(?<!non )identical": "mz",
    "di-?zygo(tic|us|te)|fraternal|non-? ?identical": "dz",
    r"(opposite|different|opp|mixed|unlike)[-_ ]*sex(ed)?": "os",
    r"same[-_ ]*sex(ed)?": "ss",
    "females?|wom[ae]n|girls?": "f",
    r"males?|\bm[ae]n\b|boys?": "m",
    "twins?|pairs?": "",
}
_SEXES = {"": "", "ss": "", "f": "FF", "ff": "FF", "m": "MM", "mm": "MM", "o": "OS", "os": "OS", "fm": "FM", "mf": "MF"}


@dataclass(frozen=True)
class Meaning:
    """A kind of pair (MZ, DZ, unknown or another), and its sexes: FF, MM, FM, MF, OS (unordered) or not given."""

    kind: str
    sexes: str = ""


def spelled(text: str) -> Meaning | None:
    """The meaning of text such as MZ, dzff, DZOS or "monozygotic male"."""
    if re.search(r"[?¿*~!]", text := text.casefold()):  # a mark of doubt
        return None
    for words, short in _WORDS.items():
        text = re.sub(words, short, text)
    text = re.sub(r"^\W*\d+\W+|(?<=mz)\W*mz|(?<=dz)\W*dz", "", text)  # as in "1: MZ (identical)"
    text = re.sub(r"^(d?os|dos)(?=$|fm|mf)|^osdz|^dzos(?=fm|mf)", "dzos", re.sub(r"[\W_]+", "", text))
    match = re.fullmatch(r"(ss|[fm]{0,2})(mz|dz)(?:os(?=fm|mf)|ss(?=[fm]))?(\w*)", text)
    sexes = _SEXES.get(match[1] + match[3]) if match else None
    if match is None or sexes is None or (match[2] == "mz" and sexes in ("OS", "FM", "MF")):
        return None
    return Meaning(match[2].upper(), sexes)

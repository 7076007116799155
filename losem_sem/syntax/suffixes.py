"""How column names mark the members of a family: `bmi1`, `bmi_T2`, `bmi_sib1`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

_TWIN = re.compile(
    r"(?P<stem>.+?)(?P<style>[_. ]?(?:twin|tw)[_. ]?|[_. ]t|(?-i:(?<![A-Z])T)|[_. ]|)(?P<member>[1-6])", re.I
)
_SIBLING = re.compile(r"(?P<stem>.+?)[_. ](?:s[1-4]|sib[1-4]?|t[bs][12]?)", re.I)
_CAPITAL = "^"  # the style of a T after a capital, which may just as well end the stem


def folded(name: object) -> str:
    """A name without the differences that people do not mean: case, spacing and accent encoding."""
    return " ".join(unicodedata.normalize("NFC", str(name)).split()).casefold()


def twin_sets(names: Iterable[str]) -> dict[tuple[str, str], dict[int, str]]:
    """For each stem and suffix style that has twins 1 and 2, the name of each numbered member."""
    found: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for name in names:
        if match := _TWIN.fullmatch(name):
            found[match["stem"], match["style"].casefold()][int(match["member"])] = name
            if not match["style"] and match["stem"][1:].endswith("T"):  # HT1 is height, but IQT1 may be twin 1's IQ
                found[match["stem"][:-1], _CAPITAL][int(match["member"])] = name
    # `Bmi1` beside `BMI2` is one trait, unless each spelling has both of its twins.
    halves: dict[tuple[str, str], tuple[str, str]] = {}
    for (stem, style), members in list(found.items()):
        if not {1, 2} <= members.keys():
            found[halves.setdefault((folded(stem), style), (stem, style))].update(members)
    whole = {key: members for key, members in found.items() if {1, 2} <= members.keys()}
    stems = {folded(stem) for stem, style in whole if style != _CAPITAL}
    guesses = {key: members for key, members in whole.items() if key[1] == _CAPITAL and folded(key[0]) not in stems}
    return guesses | {key: members for key, members in whole.items() if key[1] != _CAPITAL}


def split_suffix(name: str) -> tuple[str, int] | None:
    """The stem and member number of a name such as `bmi_T2`."""
    match = _TWIN.fullmatch(name)
    return (match["stem"], int(match["member"])) if match else None


def sibling_sets(names: Iterable[str]) -> dict[str, list[str]]:
    """For each folded stem, the names that mark a non-twin sibling, in the order of their suffixes."""
    found: dict[str, list[str]] = defaultdict(list)
    for name in sorted(names, key=folded):
        if match := _SIBLING.fullmatch(name):
            found[folded(match["stem"])].append(name)
    return dict(found)


def says_twin(style: str) -> bool:
    """Whether a suffix style names a twin outright. A bare digit can also be a wave or an item."""
    return "t" in style

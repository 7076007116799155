"""MkDocs hooks, which let the site work offline: formulas become MathML, and links out of docs/ become plain text."""

import re

from latex2mathml.converter import convert

FORMULA = re.compile(r"```.*?```|`[^`\n]*`|\$\$(?P<block>.+?)\$\$|\$(?P<inline>[^$]+)\$", re.DOTALL)
formulas = []


def on_page_markdown(markdown, **_):
    def set_aside(match):
        if not match.lastgroup:
            return match[0]
        formulas.append(convert(match[match.lastgroup], display=match.lastgroup))
        return f"FORMULA{len(formulas) - 1}X"

    return FORMULA.sub(set_aside, re.sub(r"\[([^]]+)\]\(\.\./[^)]*\)", r"\1", markdown))


def on_page_content(html, **_):
    return re.sub(r"FORMULA(\d+)X", lambda match: formulas[int(match[1])], html)

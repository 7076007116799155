"""One self-contained page for a result. It holds aggregates only, and loads nothing from anywhere."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, Template

from .methods import REFERENCES, methods
from .record import Record
from .summary import facts, sections

_CAPTIONS = {
    "components": "Estimates with their intervals.",
    "correlations": "Correlations with their intervals.",
    "definitions": "The model's := definitions, with their intervals.",
    "overlay": "The curve, with its interval, and the parametric fits.",
    "beside": "The curve beside the parametric fits.",
    "bandwidths": "The curve at several bandwidths.",
    "permutations": "Each curve over the range of its permutations.",
    "differences": "Pair differences against a normal distribution.",
    "power": "Power, with 95% Monte Carlo intervals.",
    "diagram": "Path diagram. Variances of 1 and means are not drawn.",
}


@cache
def _template() -> Template:
    return Environment(loader=PackageLoader("losem_sem", "reporting"), autoescape=True).get_template("report.html")


def _images(pictures: Mapping[str, bytes]) -> list[tuple[str, str]]:
    return [(_CAPTIONS[kind], b64encode(picture).decode()) for kind, picture in pictures.items()]


def page(
    record: Record,
    pictures: Mapping[str, bytes],
    parts: Sequence[tuple[Record, Mapping[str, bytes]]] = (),
    fragment: bool = False,
) -> str:
    """The report, with PNG `pictures` by kind, and a section for each of a batch's `parts`."""
    text, references = methods(record)
    shown = [
        {
            "title": part.title,
            "facts": list(facts(part)),
            "images": _images(own),
            "tables": "\n\n".join(f"{caption}\n{table.to_string(index=False)}" for caption, table in sections(part)),
            "methods": methods(part)[0],
            "syntax": part.syntax,
        }
        for part, own in parts
    ]
    references += [
        entry for citation, entry in REFERENCES.items() if any(citation in part["methods"] for part in shown)
    ]
    return _template().render(
        title=record.title,
        facts=facts(record),
        images=_images(pictures),
        sections=sections(record),
        methods=text,
        references=dict.fromkeys(references),
        syntax=record.syntax,
        parts=shown,
        fragment=fragment,
    )

"""One self-contained page for a result. It holds aggregates only, and loads nothing from anywhere."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, Template

from .methods import paragraph, references
from .office import is_numeric
from .record import Record


@cache
def _template() -> Template:
    environment = Environment(loader=PackageLoader("losem_sem", "reporting"), autoescape=True)
    environment.filters["numeric"] = is_numeric
    return environment.get_template("report.html")


def _content(record: Record, pictures: Mapping[str, bytes]) -> dict[str, Any]:
    figures = record._figures((), None) if pictures else {}

    def image(kind: str) -> tuple[str, str, int]:
        """Its caption, content and width on a screen."""
        return figures[kind][0], b64encode(pictures[kind]).decode(), int.from_bytes(pictures[kind][16:20]) * 5 // 8

    return {
        "title": record.title,
        "chapters": [
            own._asdict() | {"figures": [image(k) for k in own.figures if k in pictures]} for own in record._chapters()
        ],
        "script": record.settings.get("script"),
        "methods": paragraph(record),
        "syntax": record.syntax,
    }


def page(
    record: Record,
    pictures: Mapping[str, bytes],
    parts: Sequence[tuple[Record, Mapping[str, bytes]]] = (),
    fragment: bool = False,
) -> str:
    """The report, with PNG `pictures` by kind, and a section for each of a batch's `parts`."""
    own, others = _content(record, pictures), [_content(*part) for part in parts]
    cited = references(" ".join(each["methods"] for each in (own, *others)))
    return _template().render(own, references=cited, parts=others, fragment=fragment)

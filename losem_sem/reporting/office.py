"""Tables as a Word document and as an Excel workbook."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

lazy from docx import Document
lazy from docx.enum.text import WD_ALIGN_PARAGRAPH
lazy from docx.shared import Inches, Pt
lazy from openpyxl import Workbook
lazy from openpyxl.styles import Alignment, Border, Font, Side

from .summary import Section

Tables = Mapping[str, Sequence[Section]]
_NUMBER = re.compile(r"[-−]?(0|[1-9][\d,]*)(\.(\d+))?")
_NUMERIC = re.compile(r"[<–]?[\d\s.,e+\[\]()−*-]*")


def _printable(text: object) -> str:
    return "".join(letter for letter in str(text) if letter.isprintable())


def is_numeric(cells: Sequence[str]) -> bool:
    return all(map(_NUMERIC.fullmatch, cells))


def _bytes(document: Any) -> bytes:
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def to_word(title: str, tables: Tables) -> bytes:
    """Each table under its caption, with rules above and below as journals set them."""
    document = Document()
    document.core_properties.author, document.core_properties.comments = "", ""
    document.sections[0].left_margin = document.sections[0].right_margin = Inches(0.9)
    document.add_heading(_printable(title), 1)
    for number, (caption, table) in enumerate((block for blocks in tables.values() for block in blocks), start=1):
        heading = document.add_paragraph(f"Table {number}. {_printable(caption)}")
        heading.paragraph_format.keep_with_next, heading.paragraph_format.space_before = True, Pt(14)
        grid, right = (
            document.add_table(0, table.shape[1], "Light Shading"),
            [is_numeric(c) for c in table.to_numpy().T],
        )
        grid._tbl.tblPr[-1].attrib.clear()
        grid._tbl.tblPr[-1].set(f"{{{grid._tbl.nsmap['w']}}}val", "0620")  # a heading row, and no shaded bands
        for values in (table.columns, *table.to_numpy()):
            for cell, value, numeric in zip(grid.add_row().cells, values, right, strict=True):
                cell.paragraphs[0].add_run(_printable(value)).font.size = Pt(9)
                cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT if numeric else WD_ALIGN_PARAGRAPH.LEFT
    return _bytes(document)


def to_excel(title: str, tables: Tables) -> bytes:
    """A sheet for each table. Numbers are numbers, and no text is ever a formula."""
    book = Workbook()
    book.remove(book.active)
    book.properties.title, rule = _printable(title), Side("thin")
    for name, blocks in tables.items():
        sheet, row = book.create_sheet(name[:31]), 1
        for caption, table in blocks:
            (cell := sheet.cell(row, 1, _printable(caption))).font, cell.data_type = Font(bold=True), "s"
            for column, (heading, values) in enumerate(table.items(), start=1):
                numeric = is_numeric(values.tolist())
                for place, text in enumerate(map(_printable, [heading, *values]), start=1):
                    cell = sheet.cell(row + place, column, text)
                    cell.data_type, cell.alignment = "s", Alignment("right" if numeric else "left")
                    if numeric and place > 1 and (match := _NUMBER.fullmatch(text)):
                        cell.value = float(text.replace(",", "").replace("−", "-"))
                        cell.number_format = "0" + ".".ljust(1 + len(match[3] or ""), "0") * bool(match[3])
                    cell.border = Border(
                        top=rule if place == 1 else None, bottom=rule if place in (1, len(table) + 1) else None
                    )
                    size = sheet.column_dimensions[cell.column_letter]
                    size.width = min(max(size.width, len(text) + 2), 60)
            row += len(table) + 3
    return _bytes(book)

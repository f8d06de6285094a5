"""Reads from a worksheet's XML what openpyxl's streaming mode leaves out.

That is which cells are filled, merged or hidden, and which formulas were never calculated. The
work is bounded by the XML's length, whatever size of grid it describes. Rows count from 1, as in a
spreadsheet, and the positions of columns count from 0.
"""

from dataclasses import dataclass, field
from typing import IO
from xml.etree.ElementTree import Element, fromstring, iterparse

from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHEET_MAIN_NS

_MAIN = f"{{{SHEET_MAIN_NS}}}"
_TRUE = ("1", "true")


@dataclass
class SheetLayout:
    filled_rows: set[int] = field(default_factory=set)
    last_column: int = 0  # This counts the columns up to the last filled one.
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: list[range] = field(default_factory=list)
    # A merged cell is given by its rows and columns, and a formula by its row and column.
    merged: list[tuple[range, range]] = field(default_factory=list)
    uncalculated: list[tuple[int, int]] = field(default_factory=list)


def awaits_calculation(workbook_xml: bytes) -> bool:
    """Tell whether the file's writer left the formulas for a spreadsheet to calculate."""
    settings = fromstring(workbook_xml).find(_MAIN + "calcPr")
    return settings is not None and settings.get("fullCalcOnLoad") in _TRUE


def read_layout(source: IO[bytes], *, is_uncalculated: bool) -> SheetLayout:
    layout, last_row = SheetLayout(), 0
    for _event, element in iterparse(source):
        if element.tag == _MAIN + "row":
            number = int(float(element.get("r", last_row + 1)))
            if number <= last_row:
                raise ValueError("The rows are out of order, and openpyxl would drop this one.")
            _read_row(layout, element, number, is_uncalculated)
            element.clear()
            last_row = number
        elif element.tag == _MAIN + "col" and element.get("hidden") in _TRUE:
            first, last = int(element.attrib["min"]), int(element.attrib["max"])
            layout.hidden_columns.append(range(first - 1, last))
        elif element.tag == _MAIN + "mergeCell":
            left, top, right, bottom = CellRange(element.attrib["ref"]).bounds
            layout.merged.append((range(top, bottom + 1), range(left - 1, right)))
    return layout


def _read_row(layout: SheetLayout, row: Element, number: int, is_uncalculated: bool) -> None:
    if row.get("hidden") in _TRUE:
        layout.hidden_rows.add(number)
    column = 0
    for cell in row:
        column = coordinate_to_tuple(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
        if len(cell):  # A cell that has only a style has no child.
            layout.filled_rows.add(number)
            layout.last_column = max(layout.last_column, column)
            if _lacks_result(cell, is_uncalculated):
                layout.uncalculated.append((number, column - 1))


def _lacks_result(cell: Element, is_uncalculated: bool) -> bool:
    """Libraries that cannot calculate store a formula with no result, or with the result 0."""
    if cell.find(_MAIN + "f") is None:
        return False
    result = cell.findtext(_MAIN + "v")
    is_empty_text = result == "" and cell.get("t") == "str"
    return (not result and not is_empty_text) or (result == "0" and is_uncalculated)

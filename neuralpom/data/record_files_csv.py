"""Finding the table of numbers in a CSV file as spreadsheets and scripts save it."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from neuralpom.data.record_files_text import TextColumns, find_text_columns, is_number
from neuralpom.errors import InputError

# The comma comes late, as it is the decimal mark in files that use an earlier one.
_DELIMITERS = (";", "\t", "|", ",", " ")
_MAX_TITLE_LINES = 100
_MAX_LINE_LENGTH = 2**16
_CHUNK_CELLS = 2**18
# From this width on, a first row of 0, 1, 2... is the header that pandas gives to a bare array.
_MIN_NUMBERED_HEADER = 8
_QUOTED_COMMA = re.compile(r'"([-+]?[\d.]*),(\d[\d.eE+-]*)"')
# A comma that cannot be parting thousands, as that of 1,234 can.
_DECIMAL_COMMA = re.compile(r"(?<!\d)0?,\d|\d{4},\d|,\d\d?(?!\d)|,\d{4}|,\d+[eE]")


@dataclass(frozen=True)
class Layout:
    """`has_index` marks a first column of row numbers, which `n_columns` does not count."""

    delimiter: str
    n_lines_before: int
    n_columns: int
    names: tuple[str, ...] | None
    has_index: bool
    text: TextColumns | None = None


def find_layout(path: Path) -> Layout:
    """The table starts at the first row that is mostly numbers, after any title and header."""
    with _open(path) as file:
        lines = list(islice(iter(lambda: file.readline(_MAX_LINE_LENGTH), ""), _MAX_TITLE_LINES))
        if any("\0" in line for line in lines):
            raise InputError(f"{path}: is UTF-16 or binary, not UTF-8 text.\nSave it as CSV UTF-8.")
        if text := find_text_columns(lines, _DELIMITERS[:-1]):
            lines = list(text.blank_out(lines))
    for min_numbers in (2, 1):
        for index, line in enumerate(lines):
            for delimiter in _DELIMITERS:
                cells = _cells(line, delimiter)
                # Spaces also part the words of a title, such as "Run 3 2024".
                n_needed = len(cells) if delimiter == " " else len(cells) / 2
                if _count_numbers(cells) >= max(min_numbers, n_needed):
                    return replace(_layout(path, lines[:index], delimiter, len(cells)), text=text)
    raise InputError(
        f"{path}: holds no records: there is no row of numbers in its first {_MAX_TITLE_LINES} "
        "lines.\nWrite one record a line, with commas, semicolons or tabs between its numbers."
    )


def read_chunks(path: Path, layout: Layout) -> Iterator[NDArray[np.float64]]:
    """Parse the table a few megabytes at a time, into (rows, n_columns) arrays."""
    n_cells = layout.n_columns + layout.has_index
    delimiter = None if layout.delimiter == " " else layout.delimiter
    with _open(path) as file:
        source = layout.text.blank_out(file, strict=True) if layout.text else file
        n_read = len(list(islice(source, layout.n_lines_before)))
        marks = _DecimalMarks(path, layout.delimiter)
        while lines := list(islice(source, max(1, _CHUNK_CELLS // n_cells))):
            rows = [
                marks.with_points(row, number)
                for number, line in enumerate(lines, n_read + 1)
                if (row := _trim(line, layout.delimiter))
            ]
            if rows:
                try:
                    table = np.loadtxt(
                        rows, delimiter=delimiter, quotechar='"', comments=None, ndmin=2
                    ).reshape(len(rows), n_cells)
                except ValueError as error:
                    raise _locate_fault(path, lines, n_read, layout, str(error)) from error
                yield table[:, layout.has_index :]
            n_read += len(lines)
        marks.check()


class _DecimalMarks:
    """Turns decimal commas into points, and notes whether they might have parted thousands."""

    def __init__(self, path: Path, delimiter: str) -> None:
        self._path, self._delimiter = path, delimiter
        self._first_comma_line = 0
        self._has_points = False
        self._commas_are_decimal = delimiter == ";"

    def with_points(self, row: str, line_number: int) -> str:
        self._has_points = self._has_points or "." in row
        if self._delimiter != ",":
            numbers, mended = row, row.replace(",", ".")
        elif '"' in row:
            numbers = " ".join(match[0] for match in _QUOTED_COMMA.finditer(row))
            mended = _QUOTED_COMMA.sub(r"\1.\2", row)
        else:
            return row
        if "," in numbers:
            self._first_comma_line = self._first_comma_line or line_number
            if self._has_points:
                self.check()
            if not self._commas_are_decimal:
                self._commas_are_decimal = bool(_DECIMAL_COMMA.search(numbers))
        return mended

    def check(self) -> None:
        if self._first_comma_line and (self._has_points or not self._commas_are_decimal):
            doubt = "the file has both commas and points" if self._has_points else "as in 1,234"
            raise InputError(
                f"{self._path}: line {self._first_comma_line}: a comma within a number could "
                f"mark either decimals or thousands ({doubt}).\n"
                "Save the numbers with a decimal point, and nothing between thousands."
            )


@contextmanager
def _open(path: Path) -> Iterator[TextIO]:
    # Numbers are ASCII, so a title in some other code page does no harm.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        try:
            yield file
        except csv.Error as error:
            raise InputError(
                f"{path}: cannot be parsed ({error}).\nClose any open quote, and save it as CSV."
            ) from error


def _trim(line: str, delimiter: str) -> str:
    """A line without its empty outer cells. Comments and rows of empty cells give ""."""
    row = line.replace("\N{MINUS SIGN}", "-").strip(f"{delimiter} \n\x1a")
    # A comment needs its space, as #N/A and #DIV/0! are a spreadsheet's errors.
    return "" if row.startswith("# ") or row == "#" or not row.strip(f'{delimiter} \t"') else row


def _cells(line: str, delimiter: str) -> list[str]:
    row = _trim(line, delimiter)[:_MAX_LINE_LENGTH]
    cells = next(csv.reader([row], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _count_numbers(cells: list[str]) -> int:
    is_header = len(cells) >= _MIN_NUMBERED_HEADER and cells == [*map(str, range(len(cells)))]
    return 0 if is_header else sum(map(is_number, cells))


def _layout(path: Path, lines_before: list[str], delimiter: str, n_cells: int) -> Layout:
    """Find the header among the lines before the first sound record."""
    start = first_record = len(lines_before)
    misfit = found = None
    for index, line in reversed(list(enumerate(lines_before))):
        header, is_comment = line.removeprefix("#"), line.startswith("# ")  # See numpy.savetxt.
        names = _cells(header, delimiter)
        is_faulty_record = names and _count_numbers(names) >= len(names) / 2 and not is_comment
        # pandas and R leave the name of their column of row numbers empty.
        has_index = header.startswith((delimiter, '""')) and sum(map(bool, names)) == n_cells - 1
        if found:
            # What was found is a row of units, if a full row of names stands right above it.
            is_full = len(names) == n_cells > 2 and delimiter != " " and not is_faulty_record
            return replace(found, names=tuple(names)) if is_full else found
        if is_faulty_record:
            start = index
        elif has_index and n_cells > 1:
            return Layout(delimiter, start, n_cells - 1, (*filter(None, names),), True)
        elif len(names) == n_cells:
            found = Layout(delimiter, start, n_cells, tuple(names), False)
        elif len(names) >= max(2, n_cells / 2) and delimiter != " " and not is_comment:
            misfit = misfit or f"line {index + 1} has {len(names)} names"
    if found:
        return found
    if misfit:
        raise InputError(
            f"{path}: line {first_record + 1} has {n_cells} values, but {misfit}.\n"
            "Give each column one name and one value. Decimal commas need semicolons between "
            "the cells."
        )
    return Layout(delimiter, first_record, n_cells, None, False)


def _locate_fault(
    path: Path, lines: list[str], n_read: int, layout: Layout, reason: str
) -> InputError:
    n_cells = layout.n_columns + layout.has_index
    for number, line in enumerate(lines, n_read + 1):
        cells = _cells(line, layout.delimiter)
        for column, cell in enumerate(cells, 1):
            if not is_number(cell):
                return InputError(
                    f"{path}: line {number}, cell {column}: {cell[:40]!r} is not a number.\n"
                    "Write a plain number such as 1234.5 there, or remove its line or column."
                )
        if cells and len(cells) != n_cells:
            return InputError(
                f"{path}: line {number} has {len(cells)} values, but the table has {n_cells} "
                "columns.\n"
                "The file may be truncated. Give every line one value for each column."
            )
    return InputError(f"{path}: cannot be parsed ({reason}).\nSave it again as plain CSV.")

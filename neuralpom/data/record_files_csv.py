"""Finding the table of numbers in a CSV file as spreadsheets and scripts save it."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from neuralpom.errors import InputError

# The comma comes late, as it is the decimal mark in files that use an earlier one.
_DELIMITERS = (";", "\t", "|", ",", " ")
_MAX_TITLE_LINES = 100
_MAX_LINE_LENGTH = 2**16
_CHUNK_CHARACTERS = 2**22
# From this width on, a first row of 0, 1, 2... is the header that pandas gives to a bare array.
_MIN_NUMBERED_HEADER = 8


@dataclass(frozen=True)
class Layout:
    """`has_index` marks a first column of row numbers, which `n_columns` does not count."""

    delimiter: str
    n_lines_before: int
    n_columns: int
    names: tuple[str, ...] | None
    has_index: bool


def find_layout(path: Path) -> Layout:
    """The table starts at the first row that is mostly numbers, after any title and header."""
    with _open(path) as file:
        lines = list(islice(iter(lambda: file.readline(_MAX_LINE_LENGTH), ""), _MAX_TITLE_LINES))
    if any("\0" in line for line in lines):
        raise InputError(f"{path}: is UTF-16 or binary, not UTF-8 text.\nSave it as CSV UTF-8.")
    for min_numbers in (2, 1):
        for index, line in enumerate(lines):
            for delimiter in _DELIMITERS:
                cells = _cells(line, delimiter)
                n_numbers = sum(_is_number(cell.replace(",", ".")) for cell in cells)
                # Spaces also part the words of a title, such as "Run 3 2024".
                n_needed = len(cells) if delimiter == " " else len(cells) / 2
                is_header = len(cells) >= _MIN_NUMBERED_HEADER and _counts_up(cells)
                if n_numbers >= max(min_numbers, n_needed) and not is_header:
                    return _layout(lines[:index], delimiter, len(cells))
    raise InputError(
        f"{path}: holds no records: there is no row of numbers in its first {_MAX_TITLE_LINES} "
        "lines.\nWrite one record a line, with commas, semicolons or tabs between its numbers."
    )


def read_chunks(path: Path, layout: Layout) -> Iterator[NDArray[np.float64]]:
    """Parse the table a few megabytes at a time, into (rows, n_columns) arrays."""
    n_cells = layout.n_columns + layout.has_index
    delimiter = None if layout.delimiter == " " else layout.delimiter
    marks: set[str] = set()
    with _open(path) as file:
        n_read = len(list(islice(file, layout.n_lines_before)))
        while lines := file.readlines(_CHUNK_CHARACTERS):
            rows = [row for line in lines if (row := _trim(line, layout.delimiter))]
            if layout.delimiter != ",":
                marks |= {mark for mark in ".," if any(mark in row for row in rows)}
                rows = [row.replace(",", ".") for row in rows]
            if len(marks) > 1:
                raise _mixed_marks(path, lines, n_read)
            if rows:
                try:
                    table = np.loadtxt(
                        rows, delimiter=delimiter, quotechar='"', comments=None, ndmin=2
                    ).reshape(len(rows), n_cells)
                except ValueError as error:
                    raise _locate_fault(path, lines, n_read, layout, str(error)) from error
                yield table[:, layout.has_index :]
            n_read += len(lines)


def _open(path: Path) -> TextIO:
    # Numbers are ASCII, so a title in some other code page does no harm.
    return path.open(encoding="utf-8-sig", errors="replace")


def _trim(line: str, delimiter: str) -> str:
    """A line without its empty outer cells. Comments and rows of empty cells give ""."""
    row = line.strip(f"{delimiter} \n\x1a")
    return "" if row.startswith("#") or not row.strip(f'{delimiter} \t"') else row


def _cells(line: str, delimiter: str) -> list[str]:
    row = _trim(line, delimiter)[:_MAX_LINE_LENGTH]
    cells = next(csv.reader([row], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return cell.isascii() and "_" not in cell


def _counts_up(cells: list[str]) -> bool:
    return cells == [str(number) for number in range(len(cells))]


def _layout(lines_before: list[str], delimiter: str, n_cells: int) -> Layout:
    for line in reversed(lines_before):
        header = line.removeprefix("#")  # As numpy.savetxt writes it.
        names = _cells(header, delimiter)
        # pandas and R leave the name of their column of row numbers empty.
        has_index = header.startswith((delimiter, '""')) and sum(map(bool, names)) == n_cells - 1
        if has_index and n_cells > 1:
            return Layout(delimiter, len(lines_before), n_cells - 1, (*filter(None, names),), True)
        if len(names) == n_cells:
            return Layout(delimiter, len(lines_before), n_cells, tuple(names), False)
    return Layout(delimiter, len(lines_before), n_cells, None, False)


def _mixed_marks(path: Path, lines: list[str], n_read: int) -> InputError:
    number = next((n for n, line in enumerate(lines) if re.search(r"\d,\d", line)), 0)
    return InputError(
        f"{path}: its numbers hold both commas and points (see line {n_read + number + 1}), so "
        "either could be the decimal mark.\nSave them with one decimal mark, and no separator "
        "between thousands."
    )


def _locate_fault(
    path: Path, lines: list[str], n_read: int, layout: Layout, reason: str
) -> InputError:
    n_cells = layout.n_columns + layout.has_index
    for number, line in enumerate(lines, n_read + 1):
        cells = _cells(line, layout.delimiter)
        for column, cell in enumerate(cells, 1):
            if not _is_number(cell if layout.delimiter == "," else cell.replace(",", ".")):
                return InputError(
                    f"{path}: line {number}, cell {column}: {cell[:40]!r} is not a number.\n"
                    "Write a plain number such as 1234.5 there, or remove the line. Decimal "
                    "commas need semicolons between the cells."
                )
        if cells and len(cells) != n_cells:
            return InputError(
                f"{path}: line {number} has {len(cells)} values, but the first record, on line "
                f"{layout.n_lines_before + 1}, has {n_cells}.\n"
                "The file may be truncated. Complete the shorter line, or remove it."
            )
    return InputError(f"{path}: cannot be parsed ({reason}).\nSave it again as plain CSV.")

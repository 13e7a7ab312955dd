"""Columns of text in a CSV file, such as ids and labels. They read as NaN, and keep their place."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

# It passes for a record but for this word, which is therefore left for the parser to refuse.
_TOTAL = re.compile(r"(grand |sub)?totals?:?", re.IGNORECASE)


@dataclass(frozen=True)
class TextColumns:
    delimiter: str
    n_lines_before: int
    places: frozenset[int]
    examples: dict[str, str]
    """A cell of each column, under its name."""

    def blank_out(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[str]:
        """A file's lines, as many as there were, with "nan" for each cell of these columns.

        `strict` raises csv.Error at a quote that stays open, and would swallow records.
        """
        lines = iter(lines)
        yield from islice(lines, self.n_lines_before)
        for first, end, cells in _rows(lines, self.delimiter, strict=strict):
            if _is_record(cells) and not _TOTAL.fullmatch(cells[0]):
                cells = ["nan" if place in self.places else it for place, it in enumerate(cells)]
            quoted = (f'"{cell}"' if self.delimiter in cell else cell for cell in cells)
            yield self.delimiter.join(quoted).replace("\n", " ") + "\n"
            yield from "\n" * (end - first - 1)


def find_text_columns(lines: Sequence[str], delimiters: Iterable[str]) -> TextColumns | None:
    """The columns that are mostly text in a file's first lines, if a header names them."""
    for delimiter in delimiters:
        rows = {first: cells for first, _, cells in _rows(lines, delimiter) if _is_record(cells)}
        width = max(widths := Counter(map(len, rows.values())), key=widths.__getitem__, default=0)
        rows = {first: cells for first, cells in rows.items() if len(cells) == width}
        has_number = [cells for cells in rows.values() if any(map(is_number, cells))]
        numeric = [
            place
            for place, column in enumerate(zip(*has_number, strict=True))
            if 2 * sum(map(is_number, column)) > len(column)
        ]
        if width > 1 and numeric:
            return _beside(numeric, rows, delimiter)
    return None


def is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return cell.isascii() and "_" not in cell


def _beside(numeric: list[int], rows: dict[int, list[str]], delimiter: str) -> TextColumns | None:
    starts = [
        first
        for first, cells in rows.items()
        if 2 * sum(is_number(cells[place]) for place in numeric) > len(numeric)
    ]
    titles = [cells for first, cells in rows.items() if starts and first < starts[0]]
    if not titles:
        return None
    header = max(titles, key=lambda cells: sum(map(bool, cells)))
    found = {}
    for place, column in enumerate(zip(*(rows[first] for first in starts), strict=True)):
        words = [cell for cell in column if cell and not is_number(cell)]
        if 2 * len(words) > sum(map(bool, column)):
            found[place] = words[0]
    examples = {header[place]: word for place, word in found.items()}
    return TextColumns(delimiter, starts[0], frozenset(found), examples) if found else None


def _rows(
    lines: Iterable[str], delimiter: str, *, strict: bool = False
) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's first line, the line after its last, and its cells, which may hold line breaks."""
    plain = (line.replace("\N{MINUS SIGN}", "-").rstrip("\x1a") for line in lines)
    reader, first = csv.reader(plain, delimiter=delimiter, skipinitialspace=True, strict=strict), 0
    for cells in reader:
        yield first, reader.line_num, [cell.strip() for cell in cells]
        first = reader.line_num


def _is_record(cells: list[str]) -> bool:
    return any(cells) and cells[0] != "#" and not cells[0].startswith("# ")

"""The columns of any table: finding them by number or name, and measuring them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralpom.config import suggest
from neuralpom.data.record_files import (
    Records,
    check_finite,
    column_names,
    iter_chunks,
    spool,
    text_columns,
)
from neuralpom.errors import InputError

_AMOUNT = re.compile(
    r"(?!\d\d?\.\d\d?\.\d+$)"  # Not a date such as 13.03.2024.
    r"\W*(?:[A-Z]{3} )?\d[\d.,'\u2019\s]*(?:\D{1,8}|\s\D{1,7}[23])?"
)


class Statistics(NamedTuple):
    """Of each column."""

    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def measure(records: Records) -> Statistics:
    """In one pass. A column that is not finite spoils only its own figures."""
    # Counting from the first row keeps a large mean from swamping a small spread.
    origin = records[0].astype(np.float64)
    sums, squares = np.zeros((2, len(origin)))
    low = high = origin
    with np.errstate(invalid="ignore"):
        for chunk in iter_chunks(records):
            # NumPy reduces long rows far faster than narrow columns.
            shifted = np.subtract(chunk.T, origin[:, None], order="C")
            sums += shifted.sum(axis=1)
            squares += np.einsum("cr,cr->c", shifted, shifted)
            low = np.minimum(low, origin + shifted.min(axis=1))
            high = np.maximum(high, origin + shifted.max(axis=1))
        mean = sums / len(records)
        variance = np.maximum(squares / len(records) - mean**2, 0)
        return Statistics(origin + mean, np.sqrt(variance), low, high)


def find_column(path: Path, header: Sequence[str], n_columns: int, column: int | str) -> int:
    """`column` is a name in `header`, or a number: from 0, or if negative from the end."""
    if isinstance(column, int):
        if -n_columns <= column < n_columns:
            return column % n_columns
        raise InputError(
            f"{path}: has no column {column}.\nIts {n_columns} columns are counted from 0."
        )
    found = [index for index, name in enumerate(header) if name == column] or [
        index for index, name in enumerate(header) if name.casefold() == column.casefold()
    ]
    if len(found) > 1:
        raise InputError(
            f"{path}: has {len(found)} columns named {column!r}.\nGive each a name of its own."
        )
    if not found:
        fix = suggest(column, header) if header else "It has no header, so give a number from 0."
        raise InputError(f"{path}: has no column named {column!r}.\n{fix}")
    return found[0]


def label_columns(path: Path, header: Sequence[str]) -> list[int]:
    """The columns of ids, labels or dates. Those of amounts, like "$5" or "2 kg", are not."""
    examples = text_columns(path)
    return [
        column
        for column, name in enumerate(header)
        if name in examples and not _AMOUNT.fullmatch(examples[name])
    ]


def arrange(path: Path, records: Records, places: Mapping[str, int]) -> Records:
    """The file's `records` with each named column at its place, if the file has a header."""
    if not places or not (header := column_names(path)):
        return records
    found = [find_column(path, header, records.shape[1], name) for name in places]
    if found == list(places.values()):
        return records
    check_finite(records, path, found)  # While its message can name the columns of the file.
    order = np.full(max(places.values()) + 1, found[0])
    order[list(places.values())] = found
    return spool(path, (chunk[:, order] for chunk in iter_chunks(records)), len(order))

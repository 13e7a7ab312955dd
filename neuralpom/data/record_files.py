"""Files of records: rows of float32 in a .bin, .npy or .csv file, of any length."""

import hashlib
import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from neuralpom.arrays import Result, in_background, in_threads, spans
from neuralpom.config import RECORD_SUFFIXES
from neuralpom.data import record_files_csv
from neuralpom.errors import InputError, RunError
from neuralpom.files import atomic_path

POM_COLUMNS = 24
POM_COLUMN_NAMES = (
    *("u", "v", "view_x", "view_y", "view_z", "light_x", "light_y", "light_z", "fade"),
    *("offset_x", "offset_y", "depth", "normal_x", "normal_y", "occlusion", "shadow"),
    *("color_r", "color_g", "color_b", "specular_r", "specular_g", "specular_b"),
)
POM_WIDTHS = (len(POM_COLUMN_NAMES), POM_COLUMNS)

Records = NDArray[np.float32]

_STORED = np.dtype("<f4")
_CHUNK_BYTES = 2**22
_N_CHUNKS_AT_ONCE = 16
_HUGE_PAGE = 2**21  # A read can map in this much of the file on either side of it.


def open_records(path: Path, n_columns: int | None, n_used: int = len(POM_COLUMN_NAMES)) -> Records:
    """Map a record file as a read-only (n_records, columns) array, without loading it.

    `n_columns` of None takes any width. With POM_COLUMNS, a .npy or .csv file may leave out the
    padding, or all but the `n_used` first columns, and is then returned without them. Values are
    checked by `check_finite`.
    """
    suffix = check_suffix(path)
    try:
        if path.stat().st_size == 0:
            raise _empty(path)
        if suffix == ".bin":
            return _open_bin(path, n_columns)
        if suffix == ".npy":
            return _open_npy(path, n_columns, n_used)
        return _open_csv(path, n_columns, n_used)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}).\nCheck the record file's path."
        ) from error


def column_names(path: Path) -> tuple[str, ...] | None:
    """The names in the header row of a CSV file that `open_records` accepts, if it has one."""
    return record_files_csv.find_layout(path).names if path.suffix.lower() == ".csv" else None


def text_columns(path: Path) -> dict[str, str]:
    """The name and one cell of each column of text, which `open_records` reads as NaN."""
    text = record_files_csv.find_layout(path).text if path.suffix.lower() == ".csv" else None
    return text.examples if text else {}


def iter_chunks(records: NDArray[Any], n_chunks: int = 1) -> Iterator[NDArray[Any]]:
    """Runs of rows that fit the CPU's cache, or `n_chunks` of them as one. Memory stays flat."""
    for chunk in _chunks(records, n_chunks):
        yield chunk
        release_pages(chunk)


def release_pages(rows: NDArray[Any]) -> None:
    """Hand these rows of a mapped file back to the system's cache. The array stays valid."""
    owner: Any = rows
    while isinstance(owner, np.ndarray) and not owner.flags.writeable:
        owner = owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        origin, _ = byte_bounds(np.frombuffer(owner, np.uint8))
        low, high = byte_bounds(rows)
        start = max((low - origin) // _HUGE_PAGE - 1, 0) * _HUGE_PAGE
        owner.madvise(mmap.MADV_DONTNEED, start, high - origin - start + _HUGE_PAGE)


def check_finite(records: Records, path: Path, columns: Sequence[int] | slice) -> None:
    """Refuse the first infinity or NaN in `columns`, by its record and column."""
    ignored = np.ones(records.shape[1], bool)
    ignored[columns if isinstance(columns, slice) else list(columns)] = False
    if ignored.all():
        return

    def n_fine_rows(chunk: Records) -> int:
        fine = np.isfinite(chunk)
        if fine.all() or (fine := fine | ignored).all():
            return len(chunk)
        return int(fine.all(axis=1).argmin())

    row = 0
    for chunk, n_fine in zip(_chunks(records), _map_chunks(n_fine_rows, records), strict=True):
        row += n_fine
        if n_fine < len(chunk):
            column = int((np.isfinite(records[row]) | ignored).argmin())
            if row == 0:
                _refuse_text(path, column)
            raise InputError(
                f"{path}: record {row}, column {column} (both counted from 0) is "
                f"{records[row, column]}, but must be a finite float32.\n"
                "Remove or repair that record."
            )


def records_fingerprint(records: Records) -> str:
    """A hash of the shape and every value."""
    parts = _map_chunks(lambda it: hashlib.sha256(np.ascontiguousarray(it).data).digest(), records)
    return hashlib.sha256(repr(records.shape).encode() + b"".join(parts)).hexdigest()


def write_records(path: Path, chunks: Iterable[Records], n_records: int) -> None:
    """Write (rows, columns) chunks, `n_records` rows in all, atomically, one chunk at a time."""
    suffix = check_suffix(path)
    n_written = 0

    def write(chunk: Records) -> None:
        nonlocal n_written
        rows = np.ascontiguousarray(chunk, _STORED)
        if suffix == ".npy" and not file.tell():
            header = np.lib.format.header_data_from_array_1_0(rows)
            header["shape"] = (int(n_records), rows.shape[1])
            np.lib.format.write_array_header_1_0(file, header)
        if suffix == ".csv":
            np.savetxt(file, rows, "%.9g", ",")  # Nine digits tell all float32 apart.
        else:
            file.write(rows.data)
        n_written += len(rows)

    with atomic_path(path) as scratch, scratch.open("wb") as file:
        in_background(write, chunks)
        if n_written != n_records:
            raise RunError(f"{path}: got {n_written} of {n_records} records, and was not written.")


def _chunks(records: NDArray[Any], n_chunks: int = 1) -> Iterator[NDArray[Any]]:
    n_rows = max(1, _CHUNK_BYTES // (records.shape[1] * records.itemsize))
    return (records[rows] for rows in spans(len(records), n_chunks * n_rows))


def _map_chunks(function: Callable[[Records], Result], records: Records) -> Iterator[Result]:
    for group in iter_chunks(records, _N_CHUNKS_AT_ONCE):
        yield from in_threads(function, _chunks(group))


def check_suffix(path: Path) -> str:
    if path.suffix.lower() not in RECORD_SUFFIXES:
        raise InputError(f"{path}: is not a record file's name.\nEnd it in .bin, .npy or .csv.")
    return path.suffix.lower()


def _check_width(path: Path, found: int, wanted: int | None, n_used: int) -> None:
    allowed = sorted({n_used, *POM_WIDTHS}) if wanted == POM_COLUMNS else [wanted or found]
    if found not in allowed:
        raise InputError(
            f"{path}: has {found} columns, but these records need "
            f"{' or '.join(map(str, allowed))}.\n"
            "Give one record a row, laid out as in docs/records.md. To fit any other table, "
            'set model.kind = "regression".'
        )


def _refuse_text(path: Path, column: int) -> None:
    name = dict(enumerate(column_names(path) or ())).get(column, "")
    if example := text_columns(path).get(name):
        raise InputError(
            f"{path}: column {name!r} holds text, such as {example[:40]!r}, but the model needs "
            "numbers there.\nWrite plain numbers in it. A regression can also leave it out of "
            "model.inputs and model.targets."
        )


def _empty(path: Path) -> InputError:
    return InputError(f"{path}: holds no records.\nWrite it again, as `neuralpom sample` does.")


def _open_bin(path: Path, n_columns: int | None) -> Records:
    if n_columns is None:
        raise InputError(
            f"{path}: a .bin file does not say how many columns it has.\n"
            "Save the table as .npy or .csv."
        )
    record_bytes = n_columns * _STORED.itemsize
    n_records, n_left = divmod(path.stat().st_size, record_bytes)
    if n_left:
        raise InputError(
            f"{path}: is truncated: {n_records} records of {record_bytes} bytes, then {n_left} "
            f"bytes more.\nWrite it again, with {n_columns} little-endian float32 a record."
        )
    return np.asarray(np.memmap(path, _STORED, "r", shape=(n_records, n_columns)))


def _open_npy(path: Path, n_columns: int | None, n_used: int) -> Records:
    fix = "Write it again with numpy.save, as one array of numbers with a row for each record."
    try:
        array = np.asarray(np.lib.format.open_memmap(path, "r"))
    except OSError:
        raise
    except Exception as error:  # NumPy parses the header as Python, and passes on any failure.
        raise InputError(f"{path}: is truncated or not a .npy file ({error}).\n{fix}") from error
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise InputError(f"{path}: holds {array.dtype} of shape {array.shape}.\n{fix}")
    if array.size == 0:
        raise _empty(path)
    _check_width(path, array.shape[1], n_columns, n_used)
    if array.dtype == _STORED and array.flags.c_contiguous:
        return array
    return spool(path, iter_chunks(array), array.shape[1])


def _open_csv(path: Path, n_columns: int | None, n_used: int) -> Records:
    layout = record_files_csv.find_layout(path)
    chunks = record_files_csv.read_chunks(path, layout)
    if n_columns == POM_COLUMNS and (order := _order_by_name(path, layout.names or (), n_used)):
        return spool(path, (chunk[:, order] for chunk in chunks), len(order))
    _check_width(path, layout.n_columns, n_columns, n_used)
    return spool(path, chunks, layout.n_columns)


def _order_by_name(path: Path, header: Sequence[str], n_used: int) -> list[int] | None:
    """Where each used `pom` column is, if the header names them all. If not, they go by place."""
    names = [name.lower().replace(" ", "_").replace(".", "_") for name in header]
    used = POM_COLUMN_NAMES[:n_used]
    missing = [name for name in used if name not in names]
    if not missing:
        return [names.index(name) for name in used]
    for position, name in enumerate(used):
        if len(names) >= len(used) and name in names and names[position] != name:
            raise InputError(
                f"{path}: the header puts {name} in column {names.index(name) + 1}, but it belongs "
                f"in column {position + 1}.\nPut the columns in order, or name them all (missing: "
                f"{', '.join(missing)})."
            )
    return None


def spool(path: Path, chunks: Iterable[NDArray[Any]], n_columns: int) -> Records:
    """Convert chunks to float32 in a nameless temporary file, and map that."""
    try:
        # What overflows becomes infinite, which check_finite reports by its place.
        with tempfile.TemporaryFile() as file, np.errstate(over="ignore", invalid="ignore"):
            for chunk in chunks:
                file.write(np.ascontiguousarray(chunk, _STORED).data)
            file.flush()
            return np.asarray(np.memmap(file, _STORED, "r")).reshape(-1, n_columns)
    except OSError as error:
        raise RunError(
            f"{path}: could not be converted in {tempfile.gettempdir()} ({error.strerror}).\n"
            "Free some space, point TMPDIR elsewhere, or save the records as float32 .npy."
        ) from error

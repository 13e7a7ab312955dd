"""Files of records: rows of float32 in a .bin, .npy or .csv file, of any length."""

import hashlib
import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralpom.arrays import spans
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
_N_HASHED_AT_ONCE = 16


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


def iter_chunks(records: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Consecutive runs of rows that fit the CPU's cache. Resident memory stays flat."""
    for chunk in _chunks(records):
        yield chunk
        release_pages(records)


def release_pages(records: NDArray[Any]) -> None:
    """Hand what was read of a mapped file back to the system's cache. The array stays valid."""
    owner: Any = records
    while isinstance(owner, np.ndarray) and not owner.flags.writeable:
        owner = owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


def check_finite(records: Records, path: Path, columns: Sequence[int] | slice) -> None:
    """Refuse the first infinity or NaN in `columns`, by its record and column."""
    ignored = np.ones(records.shape[1], bool)
    ignored[columns if isinstance(columns, slice) else list(columns)] = False
    start = 0
    for chunk in iter_chunks(records):
        fine = np.isfinite(chunk)
        if not fine.all() and not (fine := fine | ignored).all():
            row, column = divmod(int(fine.argmin()), records.shape[1])
            if start + row == 0:
                _refuse_text(path, column)
            raise InputError(
                f"{path}: record {start + row}, column {column} (both counted from 0) is "
                f"{chunk[row, column]}, but must be a finite float32.\n"
                "Remove or repair that record."
            )
        start += len(chunk)


def records_fingerprint(records: Records) -> str:
    """A hash of the shape and every value. Its chunks are hashed on all cores."""
    digest, chunks = hashlib.sha256(repr(records.shape).encode()), _chunks(records)
    with ThreadPoolExecutor() as pool:
        while group := list(islice(chunks, _N_HASHED_AT_ONCE)):
            for part in pool.map(lambda it: hashlib.sha256(np.ascontiguousarray(it).data), group):
                digest.update(part.digest())
            release_pages(records)
    return digest.hexdigest()


def write_records(path: Path, chunks: Iterable[Records], n_records: int) -> None:
    """Write (rows, columns) chunks, `n_records` rows in all, atomically, one chunk at a time."""
    suffix = check_suffix(path)
    n_written = 0
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        for index, chunk in enumerate(chunks):
            rows = np.ascontiguousarray(chunk, _STORED)
            if suffix == ".npy" and index == 0:
                header = np.lib.format.header_data_from_array_1_0(rows)
                header["shape"] = (int(n_records), rows.shape[1])
                np.lib.format.write_array_header_1_0(file, header)
            if suffix == ".csv":
                np.savetxt(file, rows, "%.9g", ",")  # Nine digits tell all float32 apart.
            else:
                file.write(rows.data)
            n_written += len(rows)
        if n_written != n_records:
            raise RunError(f"{path}: got {n_written} of {n_records} records, and was not written.")


def _chunks(records: NDArray[Any]) -> Iterator[NDArray[Any]]:
    n_rows = _CHUNK_BYTES // (records.shape[1] * records.itemsize)
    return (records[rows] for rows in spans(len(records), n_rows))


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
    return _spool(path, iter_chunks(array), array.shape[1])


def _open_csv(path: Path, n_columns: int | None, n_used: int) -> Records:
    layout = record_files_csv.find_layout(path)
    chunks = record_files_csv.read_chunks(path, layout)
    if n_columns == POM_COLUMNS and (order := _order_by_name(path, layout.names or (), n_used)):
        return _spool(path, (chunk[:, order] for chunk in chunks), len(order))
    _check_width(path, layout.n_columns, n_columns, n_used)
    return _spool(path, chunks, layout.n_columns)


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


def _spool(path: Path, chunks: Iterable[NDArray[Any]], n_columns: int) -> Records:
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

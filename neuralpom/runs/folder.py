"""A run's folder: which one, its lock, and the record of what it holds."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from neuralpom.errors import InputError
from neuralpom.files import prepare_folder, write_bytes
from neuralpom.models.model import CHECKPOINT_FILE, MODEL_FILE
from neuralpom.nn.field import Description
from neuralpom.runs.recipe import Recipe

RECORD_FILE = "run.json"
LOSS_FILE = "loss.png"
PREVIEW_FILE = "preview.png"
RUN_FILES = (MODEL_FILE, CHECKPOINT_FILE, RECORD_FILE, LOSS_FILE, PREVIEW_FILE)

RUNS = Path("runs")
_LOCK_FILE = ".neuralpom.lock"


class Record(Description):
    """What made the model beside it. It has figures once the model has been evaluated."""

    format: Literal["neuralpom run"] = "neuralpom run"
    version: Literal[1] = 1
    recipe: Recipe
    decisions: tuple[str, ...] = ()
    figures: dict[str, Any] | None = None


def write_record(folder: Path, record: Record) -> None:
    write_bytes(folder / RECORD_FILE, record.model_dump_json(indent=2).encode())


def read_record(folder: Path) -> Record | None:
    """None unless the folder holds a model and a record of it that this version can read."""
    if (folder / MODEL_FILE).is_file():
        with suppress(OSError, ValueError):
            return Record.model_validate_json((folder / RECORD_FILE).read_bytes())
    return None


def default_folder(name: str, *, newest: bool) -> Path:
    """The next of runs/NAME, runs/NAME-2 and so on, or the newest that there is."""
    pattern = re.compile(re.escape(name) + r"(?:-([2-9]|[1-9][0-9]+))?")
    matches = (pattern.fullmatch(path.name) for path in RUNS.glob("*"))
    taken = [int(match[1] or 1) for match in matches if match]
    number = max(taken, default=1) if newest else max(taken, default=0) + 1
    return RUNS / (name if number == 1 else f"{name}-{number}")


def run_files(folder: Path) -> list[str]:
    """The files in `folder` that a run would replace."""
    return [name for name in RUN_FILES if (folder / name).exists()]


class FolderInUseError(InputError):
    """Another process holds the folder's lock."""


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Create and lock `folder`. Folders made here are removed again if they stay empty.

    The system releases the lock when its process dies, so none is ever stale.
    """
    made = [path for path in (folder, *folder.parents) if not _exists(path)]
    lock = FileLock(folder / _LOCK_FILE, blocking=False)
    try:
        prepare_folder(folder)
        try:
            lock.acquire()
        except Timeout as error:
            raise FolderInUseError(
                f"{folder}: another run is writing to this folder.\n"
                "Wait for it to end, or choose another place with -o."
            ) from error
        for name in RUN_FILES:  # Left by a process that was killed as it wrote.
            for scratch in folder.glob(f".{Path(name).stem}.*.partial.*"):
                scratch.unlink()
        yield
    finally:
        if lock.is_locked:
            with suppress(OSError):  # Windows refuses, and removes it on release.
                (folder / _LOCK_FILE).unlink()
            lock.release()
        for path in made:
            with suppress(OSError):
                path.rmdir()


def _exists(path: Path) -> bool:
    with suppress(OSError):  # Such as too long a name, which `prepare_folder` explains.
        return path.exists()
    return False

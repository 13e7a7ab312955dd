"""A library of materials: finding them, training one of them, and the table of results."""

import csv
import gc
import io
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neuralpom.config import Config
from neuralpom.data.material_folder import holds_maps, list_images
from neuralpom.errors import InputError, NeuralPomError
from neuralpom.files import write_bytes
from neuralpom.models.model import MODEL_FILE
from neuralpom.runs.folder import claimed
from neuralpom.runs.job import TrainingJob
from neuralpom.runs.run import complete_run
from neuralpom.runs.stopping import Stop

log = logging.getLogger("neuralpom")

SUMMARY_FILE = "summary.csv"
_FIRST_COLUMNS = ("material", "status", "summary")
_FORMULA_STARTS = tuple("=+-@\t\r")

Row = dict[str, Any]
"""One material's name, status, summary or error, and plain figures."""


@dataclass(frozen=True)
class Task:
    """The run `output / name`. Its paths are absolute, since it may go to another machine."""

    name: str
    config: Config
    output: Path
    device: str | None = None


def find_materials(root: Path, output: Path) -> dict[str, Path]:
    """Each folder of maps in or under `root`, by the relative path that its run will have."""
    if not root.is_dir():
        raise InputError(f"{root}: is not a folder.\nGive the folder that holds your materials.")
    top = Path(os.path.abspath(root))  # noqa: PTH100 (a link keeps its own name)
    folders = list(_material_folders(top, {output.resolve()} - {top.resolve()}))
    if not folders:
        raise InputError(
            f"{root}: holds no material.\n"
            "Put each one's maps in a folder of its own, with names such as rock_height.png."
        )
    base = top.parent if top in folders else top
    materials = {folder.relative_to(base).as_posix(): folder for folder in folders}
    sources = {folder.resolve() for folder in folders}
    if any((output / name).resolve() in sources for name in materials):
        raise InputError(f"{output}: would put runs among the maps.\nChoose another -o.")
    return materials


def _material_folders(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        images = list_images(folder)
    except InputError:
        yield folder  # It cannot be read, and its row will say so.
        return
    if holds_maps(folder):
        yield folder
    elif (folder / MODEL_FILE).exists():
        return  # A run, with its exports.
    elif images:
        log.warning("%s is left out: no image in it is named as a map.", folder)
    for path in sorted(folder.iterdir()):
        if path.is_dir() and not path.name.startswith((".", "__MACOSX")):
            yield from _material_folders(path, seen)


def train_material(task: Task, stop: Stop | None = None) -> Row:
    """Bring one run up to date. Every worker, here or on a cluster, does just this."""
    folder = task.output / task.name
    device = task.device
    try:
        with claimed(folder):
            run = complete_run(
                TrainingJob(task.config, folder, stop or Stop(), device, turns=task.output),
                "update",
            )
    except Exception as error:
        return failure(task, error)
    finally:
        gc.collect()  # GPU memory goes with the objects that own it, and some form cycles.
    plain = {key: it for key, it in run.figures.items() if isinstance(it, str | int | float)}
    decisions = " ".join(run.decisions)
    return {"material": task.name, "status": run.outcome, **plain, "decisions": decisions}


def failure(task: Task, error: BaseException) -> Row:
    cause = str(error) if isinstance(error, NeuralPomError) else repr(error)
    return {"material": task.name, "status": "failed", "summary": " ".join(cause.splitlines())}


def check_summary_place(output: Path) -> None:
    path = output / SUMMARY_FILE
    if path.exists() and not (path.is_file() and path.read_bytes().startswith(_table([]).strip())):
        raise InputError(f"{path}: exists, and is not a batch's summary.\nChoose another -o.")


def write_summary(output: Path, rows: Sequence[Row]) -> None:
    write_bytes(output / SUMMARY_FILE, _table(rows))


def _table(rows: Sequence[Row]) -> bytes:
    text = io.StringIO()
    columns = dict.fromkeys([*_FIRST_COLUMNS, *(key for row in rows for key in row)])
    writer = csv.DictWriter(text, columns)
    writer.writeheader()
    writer.writerows({key: _as_text(value) for key, value in row.items()} for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a folder's name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value

"""Exporting a model for an engine."""

import logging
from pathlib import Path

from neuralpom.api.models import ModelSource, open_model
from neuralpom.config import suggest
from neuralpom.errors import InputError
from neuralpom.exporters import arrays
from neuralpom.exporters.bundle import write_bundle
from neuralpom.models.model import MODEL_FILE, Model

FORMATS = ("raw", "npz")


def export(
    model: ModelSource | None = None,
    output: str | Path | None = None,
    *,
    format: str | None = None,
) -> list[Path]:
    """Write a model's files to the folder `output`, and return their paths.

    With no model, it takes the newest run here. `output` is by default `export/FORMAT` beside
    the model.
    """
    source = newest_run() if model is None else model
    opened = open_model(source)
    format = format or "raw"
    if format not in FORMATS:
        raise InputError(f"--format {format} is unknown.\n{suggest(format, FORMATS)}")
    folder = _run_folder(source) / "export" / format if output is None else Path(output)
    return write_bundle(getattr(arrays, format)(opened), folder, opened.data)


def newest_run() -> Path:
    """The last model written under `runs/`, or within two folders of here."""
    places = ("", "*/", "*/*/", "runs/**/")
    found = {path for place in places for path in Path().glob(place + MODEL_FILE) if path.is_file()}
    if not found:
        raise InputError(
            f"No {MODEL_FILE} was found here or under runs/.\n"
            "Run `neuralpom train` first, or name the model to export."
        )
    newest = max(found, key=lambda path: (path.stat().st_mtime_ns, path))
    logging.getLogger("neuralpom").info("Exporting the newest run here, %s", newest)
    return newest


def _run_folder(source: ModelSource) -> Path:
    if isinstance(source, Model):
        return Path()
    return Path(source) if Path(source).is_dir() else Path(source).parent

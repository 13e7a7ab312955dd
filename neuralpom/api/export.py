"""Exporting a model for an engine."""

import logging
import re
from pathlib import Path

from neuralpom.api.models import ModelSource, beside, open_dataset, open_model
from neuralpom.config import ConfigSource, suggest
from neuralpom.data.dataset import Dataset
from neuralpom.errors import InputError
from neuralpom.exporters import arrays
from neuralpom.exporters.bundle import write_bundle
from neuralpom.exporters.godot import godot_files
from neuralpom.exporters.kinds import build_program
from neuralpom.exporters.packed import packed
from neuralpom.exporters.program import Arithmetic
from neuralpom.exporters.shaders import shader_files
from neuralpom.exporters.web import web_files
from neuralpom.gpu import DeviceChoice
from neuralpom.models.kind import load_kind
from neuralpom.models.model import MODEL_FILE, Model

FORMATS = ("raw", "npz", "packed", "glsl", "hlsl", "coopvec", "web", "godot")
DEFAULT_FORMATS = {"pom": "raw", "relief": "glsl", "texture": "packed"}

_ARRAY_FORMATS = {"raw": arrays.raw, "npz": arrays.npz}
_SURFACE_FORMATS = {"web": web_files, "godot": godot_files}
_NAME = re.compile(r"[A-Za-z0-9]+(_[A-Za-z0-9]+)*")  # GLSL reserves double underscores.


def export(
    model: ModelSource | None = None,
    output: str | Path | None = None,
    *,
    format: str | None = None,
    name: str | None = None,
    fp16: bool = False,
    data: ConfigSource | None = None,
    device: DeviceChoice = None,
) -> list[Path]:
    """Write a model's files to the folder `output`, and return their paths.

    With no model, it takes the newest run here. `output` is by default `export/FORMAT` beside
    the model. A shader's function and files are `neural_NAME`, by default with the kind. `data`
    is the material whose maps `web` and `godot` take, if it has moved since training, and
    `device` derives their normals if it has none.
    """
    if format is not None and format not in FORMATS:
        raise InputError(f"--format {format} is unknown.\n{suggest(format, FORMATS)}")
    source = newest_run() if model is None else model
    opened = open_model(source)
    load_kind(opened.kind)
    format = format or DEFAULT_FORMATS.get(opened.kind, "npz")
    _check_options(format, name, fp16=fp16)
    folder = beside(source, "export") / format if output is None else Path(output)
    if format == "packed":
        return write_bundle(packed(opened, name or opened.kind), folder, opened.data)
    if format in _ARRAY_FORMATS:
        return write_bundle(_ARRAY_FORMATS[format](opened), folder, opened.data)

    precision: Arithmetic = "fp16" if fp16 else "fp32"
    arithmetic = "cooperative_vector" if format == "coopvec" else precision
    program = build_program(opened, f"neural_{name or opened.kind}", arithmetic)
    if format not in _SURFACE_FORMATS:
        return write_bundle(shader_files(opened, program, format), folder, opened.data)

    dataset = _shading_material(opened, format, data)
    bundle = _SURFACE_FORMATS[format](opened, program, dataset, device)
    return write_bundle(bundle, folder, dataset.config.model_dump() if dataset else opened.data)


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


def _check_options(format: str, name: str | None, *, fp16: bool) -> None:
    if fp16 and format not in ("glsl", "hlsl", "coopvec"):
        raise InputError(f"--fp16 does not apply to {format}.\nUse it with --format glsl or hlsl.")
    if name is not None and format in _ARRAY_FORMATS:
        raise InputError(f"--name does not apply to {format}.\nChoose the folder with -o instead.")
    if name is not None and (len(name) > 64 or not _NAME.fullmatch(name)):
        raise InputError(
            f"--name {name!r} cannot name a shader or its files.\n"
            "Use up to 64 letters, digits and single underscores, as in brick_wall."
        )


def _shading_material(model: Model, format: str, data: ConfigSource | None) -> Dataset | None:
    """None where the model makes its own colours, and has no source to compare them with."""
    if model.kind == "regression":
        raise InputError(
            f"A regression model has no surface for --format {format} to draw.\n"
            "Use glsl, hlsl, npz or raw."
        )
    has_source = data or model.data.get("material") or model.data.get("builtin")
    if not has_source or (model.kind, format) == ("texture", "godot"):
        return None
    return open_dataset(model, data)

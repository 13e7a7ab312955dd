"""Looking before training: what a path holds, and a first config for a material folder."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from neuralpom.api.models import open_model
from neuralpom.config import Config, load_config
from neuralpom.data import record_files
from neuralpom.data.material import Material, load_material
from neuralpom.data.material_folder import Map
from neuralpom.data.naming import CONFIG_KEYS
from neuralpom.errors import InputError
from neuralpom.files import prepare_folder, write_bytes
from neuralpom.models.model import CHECKPOINT_FILE, MODEL_FILE, Model
from neuralpom.models.texture.description import describe
from neuralpom.models.texture.packing import is_packed
from neuralpom.models.texture.quality import bits_per_pixel


def inspect(path: str | os.PathLike[str], overrides: Iterable[str] = ()) -> dict[str, Any]:
    """Describe a material folder, a record file, a model, or the data that a config names.

    The result is plain JSON data, whose "type" is "material", "records" or "model".
    """
    path = Path(path)
    if any((path / name).is_file() for name in (MODEL_FILE, CHECKPOINT_FILE)):
        path /= MODEL_FILE
    if path.suffix == ".safetensors" or is_packed(path):
        return _describe_model(path)
    data = load_config(path, overrides).data
    if data.records is not None:
        return _describe_records(data.records)
    return _describe_material(load_material(data))


def init(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    overrides: Iterable[str] = (),
    *,
    force: bool = False,
) -> Path:
    """Write what was decided about a material folder as a commented config, and return its path.

    That is NAME.toml in the working directory by default. Only `force` replaces a file.
    """
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: is not a folder.\nGive the folder of one material's maps.")
    config = load_config(folder, overrides)
    path = Path(output or f"{config.name}.toml")
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: is not a config's name.\nEnd it in .toml.")
    if path.exists() and not force:
        raise InputError(f"{path}: already exists.\nChoose another name with -o, or add --force.")
    text = _config_text(config, load_material(config.data), path)
    prepare_folder(path.parent)
    write_bytes(path, text.encode())
    return path


def _describe_model(path: Path) -> dict[str, Any]:
    model = open_model(path)
    fields = {
        name: {
            "layers": list(field.widths),
            "activation": field.activation,
            "grids": [
                f"{grid.width}x{grid.height}x{grid.channels}"
                + (f" ({grid.levels} levels)" if grid.levels else "")
                for grid in field.grids
            ],
            "outputs": [head.name for head in field.heads],
            "parameters": sum(array.size for array in model.parameters[name].values()),
        }
        for name, field in model.fields.items()
    }
    source = model.data.get("material") or model.data.get("records") or model.data.get("builtin")
    return {
        "type": "model",
        "kind": model.kind,
        "bytes": path.stat().st_size,
        "trained_on": source,
        **_particulars(model),
        "fields": fields,
    }


def _particulars(model: Model) -> dict[str, Any]:
    if model.kind != "texture":
        keys = ("preset", "depth_scale", "shadow_softness", "normal_strength", "named_inputs")
        return {key: model.details[key] for key in keys if model.details.get(key) not in (None, {})}
    texture = describe(model)
    maps = {
        it.stem: {
            "roles": list(dict.fromkeys(it.roles)),
            "width": it.width,
            "height": it.height,
            "channels": len(it.channels),
            "dtype": it.dtype,
        }
        for it in texture.maps
    }
    return {"bits_per_pixel": bits_per_pixel(texture), "levels": len(texture.levels), "maps": maps}


def _describe_material(material: Material) -> dict[str, Any]:
    used = [
        {
            "file": image.path.name,
            "roles": list(image.roles),
            "width": image.header.width,
            "height": image.header.height,
            "channels": image.header.n_channels,
            "dtype": image.header.dtype.name,
        }
        for image in material.maps
    ]
    ignored = [
        {"file": name, "roles": [], "ignored": why} for name, why in material.ignored.items()
    ]
    return {
        "type": "material",
        "name": material.name,
        "width": material.width,
        "height": material.height,
        "files": [*used, *ignored],
        "conventions": {role: found.convention for role, found in material.conventions.items()},
        "decisions": material.decisions,
    }


def _describe_records(path: Path) -> dict[str, Any]:
    is_raw = path.suffix.lower() == ".bin"
    records = record_files.open_records(path, record_files.POM_COLUMNS if is_raw else None)
    n_records, n_columns = records.shape
    names = record_files.column_names(path) or ("",) * n_columns
    text = record_files.text_columns(path)
    if not any(names) and n_columns in record_files.POM_WIDTHS:
        names = (*record_files.POM_COLUMN_NAMES, "padding", "padding")
    low, high = np.full(n_columns, np.inf), np.full(n_columns, -np.inf)
    n_not_finite = np.zeros(n_columns, np.int64)
    for chunk in record_files.iter_chunks(records):
        if not (finite := np.isfinite(chunk)).all():
            n_not_finite += (~finite).sum(axis=0)
            chunk = np.where(finite, chunk, np.nan)
        low, high = np.fmin(low, np.fmin.reduce(chunk)), np.fmax(high, np.fmax.reduce(chunk))
    columns = [
        {
            "column": index,
            "name": names[index],
            "min": float(low[index]) if n_bad < n_records else None,
            "max": float(high[index]) if n_bad < n_records else None,
            **(
                {"text": text[names[index]]} if names[index] in text else {"not_finite": int(n_bad)}
            ),
        }
        for index, n_bad in enumerate(n_not_finite)
    ]
    return {"type": "records", "name": path.name, "records": n_records, "columns": columns}


def _config_text(config: Config, material: Material, path: Path) -> str:
    folder = Path(material.origin)
    kind = config.model.get("kind", config.kind if material.has("height") else "texture")
    data = config.data.model_dump(exclude_defaults=True)
    conventions = {
        f"{role}_convention": found.convention for role, found in material.conventions.items()
    }
    for written_elsewhere in ("material", "maps", "depth_scale", *conventions):
        data.pop(written_elsewhere, None)
    maps = {_config_key(image): _relative(image.path, folder) for image in material.maps}
    dropped = {key: file for key, file in config.data.maps.items() if file is False}
    lines = [
        _comment(f"{material.name}. To train it: neuralpom train {path.name}"),
        "",
        "[data]",
        *_entries({"material": _relative(folder, path.parent.resolve())}),
        _comment("The distance from the highest texel to the lowest, in texture widths."),
        *_entries({"depth_scale": config.data.depth_scale, **data}),
        *map(_comment, material.decisions),
        *_entries(conventions),
        "",
        _comment("Each role's file in the material's folder. `role = false` leaves a role out."),
        "[data.maps]",
        *_entries(maps | dropped),
        *(_comment(f"Not used: {name} ({why}).") for name, why in material.ignored.items()),
        "",
        "[model]",
        _comment('"relief" or "pom" for parallax and shadow, or "texture" to compress the maps.'),
        *_entries({"kind": kind} | config.model),
        "",
        "[train]",
        _comment("Each kind has its own defaults for steps, batch_size and learning_rate."),
        *_entries({"seed": config.train.seed} | config.train.model_dump(exclude_defaults=True)),
    ]
    return "\n".join(lines) + "\n"


def _config_key(image: Map) -> str:
    """The plainest key for a map: normal rather than normalgl."""
    channels = image.map_type.channels
    keys = (key for map_type, key in CONFIG_KEYS.items() if map_type.channels == channels)
    return min(keys, key=lambda key: key != channels[0], default=channels[0])


def _relative(path: Path, start: Path) -> str:
    """Relative where the two are near, so that they can move together, and otherwise absolute."""
    near = any(path.is_relative_to(folder) for folder in (start, start.parent))
    return Path(os.path.relpath(path, start) if near else path).as_posix()


def _entries(table: dict[str, Any]) -> list[str]:
    """TOML lines. JSON's strings, numbers, booleans and arrays are also TOML's."""

    def text(value: Any) -> str:
        if isinstance(value, dict):
            return f"{{{', '.join(_entries(value))}}}"
        return json.dumps(value, ensure_ascii=False, default=str)

    return [
        f"{key if re.fullmatch('[A-Za-z0-9_-]+', key) else text(key)} = {text(value)}"
        for key, value in table.items()
    ]


def _comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else "?" for letter in text)

"""A trained model, and its file: safetensors with one JSON description."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from neuralpom.errors import InputError
from neuralpom.files import write_bytes
from neuralpom.nn.field import Description, Field, Parameters

MODEL_FILE = "model.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"
FORMAT_VERSION = 1

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Model:
    kind: str
    fields: dict[str, Field]
    parameters: dict[str, Parameters]
    """Each field's, under its name."""
    details: dict[str, Any] = field(default_factory=dict)
    """How the fields compose, as JSON that the kind understands."""
    arrays: Arrays = field(default_factory=dict)
    """Whatever else the kind needs at run time."""
    data: dict[str, Any] = field(default_factory=dict)
    """The `[data]` table that it was trained on, which `eval` and `render` open again."""
    data_fingerprint: str = ""


class _Header(Description):
    kind: str
    fields: dict[str, Field]
    details: dict[str, Any]
    data: dict[str, Any]
    data_fingerprint: str


def write_tensors(path: Path, what: str, version: int, header: Any, tensors: Arrays) -> None:
    """One metadata key, because safetensors writes several in no fixed order."""
    text = json.dumps({"format": f"neuralpom {what}", "version": version, **header})
    contiguous = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    write_bytes(path, save(contiguous, metadata={"neuralpom": text}))


def read_tensors(path: Path, what: str, version: int) -> tuple[dict[str, Any], Arrays]:
    """The header and tensors that `write_tensors` stored, if they are a `what` that we can read."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such {what}.\n`neuralpom train` writes one.")
    try:
        with safe_open(path, "np") as file:
            header = json.loads(file.metadata()["neuralpom"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        found, is_newer = header.pop("format"), header.pop("version") > version
    except (SafetensorError, OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(path, what, error) from error
    if found != f"neuralpom {what}":
        raise InputError(f"{path}: is a {found}, not a {what}.\nGive the {what} file instead.")
    if is_newer:
        raise InputError(f"{path}: was written by a newer neuralpom.\nUpgrade to open it.")
    return header, tensors


def damaged(path: Path, what: str, cause: Exception) -> InputError:
    reason = f"no {cause}" if isinstance(cause, KeyError) else str(cause).partition("\n")[0]
    return InputError(
        f"{path}: is damaged, or is not a neuralpom {what} ({reason}).\n"
        "Copy it again, or train it again."
    )


def save_model(model: Model, path: Path) -> None:
    """Quantised grids are stored as their uint8 codes."""
    tensors = {f"arrays.{name}": array for name, array in model.arrays.items()}
    for name, description in model.fields.items():
        stored: Arrays = dict(model.parameters[name])
        for index, grid in enumerate(description.grids):
            if grid.levels:
                stored[f"grid{index}"] = grid.to_codes(stored[f"grid{index}"])
        tensors |= {f"fields.{name}.{key}": array for key, array in stored.items()}
    header = _Header(**{name: getattr(model, name) for name in _Header.model_fields})
    write_tensors(path, "model", FORMAT_VERSION, header.model_dump(mode="json"), tensors)


def load_model(path: str | Path) -> Model:
    """Open a model file, or the one in a run's folder."""
    path = Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)
    if not path.exists() and (path.parent / CHECKPOINT_FILE).is_file() and path.name == MODEL_FILE:
        raise InputError(
            f"{path.parent}: its run is not finished, so it has no model yet.\n"
            "If it was interrupted, repeat its `neuralpom train` command with --resume."
        )
    stored, tensors = read_tensors(path, "model", FORMAT_VERSION)
    try:
        header = _Header.model_validate(stored)
        parameters = {name: _parameters(name, it, tensors) for name, it in header.fields.items()}
    except (ValueError, KeyError) as error:
        raise damaged(path, "model", error) from error
    arrays = {
        name.removeprefix("arrays."): array
        for name, array in tensors.items()
        if name.startswith("arrays.")
    }
    return Model(**dict(header), parameters=parameters, arrays=arrays)


def _parameters(name: str, description: Field, tensors: Mapping[str, NDArray[Any]]) -> Parameters:
    parameters = {key: tensors[f"fields.{name}.{key}"] for key in description.shapes}
    for index, grid in enumerate(description.grids):
        if grid.levels:
            parameters[f"grid{index}"] = grid.from_codes(parameters[f"grid{index}"])
    for key, shape in description.shapes.items():
        value = parameters[key]
        if value.shape != shape or value.dtype != np.float32 or not np.isfinite(value).all():
            raise ValueError(f"{name}.{key} should be finite float32 of shape {shape}")
    return parameters

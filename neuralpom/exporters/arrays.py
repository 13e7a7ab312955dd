"""The `raw` and `npz` formats: a model's numbers, for code of the user's own."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralpom.data.rays import LOWEST_Z
from neuralpom.exporters.bundle import MANIFEST, Bundle, as_json, describe
from neuralpom.models.model import Model

# The fixed `pom` layout, so that one kernel reads every such model.
_POM_SHAPES = {
    "weight0": (128, 32),
    "bias0": (128,),
    "weight1": (128, 128),
    "bias1": (128,),
    "weight2": (16, 128),
    "bias2": (16,),
}
_POM_CHANNELS = 16
_POM_CONVENTIONS = {
    "input": "[latent (channels), view (3), light (3), normal_strength, fade, 0], then zeros",
    "offset": f"the hit is at uv + offset * depth_scale / {LOWEST_Z}",
    "shadow": "1 in full light",
}

_CONVENTIONS = {
    "numbers": "little-endian float32, zero-padded from used_shape to shape; offsets are in bytes",
    "weights": "row-major, output by input",
    "grids": "[y][x][channel]; four wrapped bilinear taps at fract(uv) * size - 0.5",
    "input": "each grid's features in turn, then each of inputs as scale * record[column] + offset",
    "output": "each head in turn, as scale * activation(z) + offset",
    "uv": "u runs right, v runs down the image, and both wrap",
    "frame": "x = +u, y = +v, z = out of the surface; view and light point away from it",
    "depth": "0 at the highest texel, 1 at the lowest",
}


def raw(model: Model) -> Bundle:
    files = {"weights.bin": bytearray(), "latent.bin": bytearray()}
    tensors = []
    for name, array in _named_arrays(model).items():
        key = name.rpartition(".")[2]
        is_image = key.startswith("grid") or name.startswith("arrays.")
        file = "latent.bin" if is_image else "weights.bin"
        shape = _pom_shape(key, array.shape) if model.kind == "pom" else array.shape
        padded = np.zeros(shape, "<f4")
        padded[tuple(map(slice, array.shape))] = array
        place = {"file": file, "offset": len(files[file]), "bytes": padded.nbytes}
        tensors.append({"name": name, **place, "shape": shape, "used_shape": array.shape})
        files[file] += padded.tobytes()
    conventions = _CONVENTIONS | (_POM_CONVENTIONS if model.kind == "pom" else {})
    manifest = _description(model, "raw") | {"tensors": tensors, "conventions": conventions}
    # The manifest comes first, so that an interrupted export is known as ours and can be redone.
    return {MANIFEST: as_json(manifest), **{name: bytes(data) for name, data in files.items()}}


def npz(model: Model) -> Bundle:
    description = _description(model, "npz") | {"conventions": _CONVENTIONS}
    arrays = {**_named_arrays(model), "description": np.array(as_json(description))}
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return {"model.npz": file.getvalue()}


def _named_arrays(model: Model) -> Mapping[str, NDArray[Any]]:
    """A lone field's arrays need no prefix."""
    prefix = "{}." if len(model.fields) > 1 else ""
    parameters = {
        prefix.format(name) + key: model.parameters[name][key]
        for name, field in model.fields.items()
        for key in field.shapes
    }
    return parameters | {f"arrays.{name}": array for name, array in model.arrays.items()}


def _pom_shape(key: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*shape[:2], _POM_CHANNELS) if key == "grid0" else _POM_SHAPES.get(key, shape)


def _description(model: Model, export_format: str) -> dict[str, Any]:
    fields = {name: field.model_dump(mode="json") for name, field in model.fields.items()}
    return describe(model, export_format) | {"fields": fields}

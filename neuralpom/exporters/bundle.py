"""The files of one export, made in memory so that nothing is written unless all of them exist."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neuralpom.arrays import in_threads
from neuralpom.data.images import Pixels, write_image
from neuralpom.errors import InputError
from neuralpom.files import prepare_folder, write_bytes
from neuralpom.models.model import Model

EXPORT_VERSION = 1
MANIFEST = "manifest.json"
# Names that anyone might use, each with the file that shows it to be from an export.
_WITNESSES = dict.fromkeys((MANIFEST, "weights.bin", "latent.bin"), MANIFEST) | {
    "model.npz": "model.npz"
}

Bundle = dict[str, bytes | str | Pixels]
"""Contents by file name. An array is an image."""


def describe(model: Model, export_format: str) -> dict[str, Any]:
    """What every export says of itself. It leaves out `model.data`, which holds local paths."""
    return {
        "format": f"neuralpom {export_format}",
        "version": EXPORT_VERSION,
        "kind": model.kind,
        "details": model.details,
    }


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2) + "\n"


def write_bundle(bundle: Bundle, folder: Path, source: Mapping[str, Any]) -> list[Path]:
    """Write the files, unless one would land among or upon the data that `source` names."""
    prepare_folder(folder)
    _protect(bundle, folder, source)
    if any((folder / name).exists() for name in bundle):
        logging.getLogger("neuralpom").warning("Replacing the earlier export in %s", folder)
    images = {folder / name: it for name, it in bundle.items() if not isinstance(it, str | bytes)}
    in_threads(write_image, images.keys(), images.values())
    for name, content in bundle.items():
        if isinstance(content, str | bytes):
            write_bytes(folder / name, content.encode() if isinstance(content, str) else content)
    return [folder / name for name in bundle]


def _protect(bundle: Bundle, folder: Path, source: Mapping[str, Any]) -> None:
    fix = "Choose another folder with -o."
    has_images = not all(isinstance(it, str | bytes) for it in bundle.values())
    if _same(folder, source.get("material")) and has_images:
        raise InputError(
            f"{folder}: holds the material, and new images would pass for maps.\n{fix}"
        )
    for path in (folder / name for name in bundle):
        foreign = path.name in _WITNESSES and path.is_file() and not _is_ours(path)
        if foreign or path.is_dir() or _same(path, source.get("records")):
            raise InputError(f"{path}: exists, and is not from an earlier export.\n{fix}")


def _same(path: Path, other: str | None) -> bool:
    return other is not None and path.resolve() == Path(other).resolve()


def _is_ours(path: Path) -> bool:
    witness = path.with_name(_WITNESSES[path.name])
    mark = '"format": "neuralpom '.encode("utf-32-le" if path.suffix == ".npz" else "utf-8")
    return witness.is_file() and mark in witness.read_bytes()

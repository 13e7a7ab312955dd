"""Turning a texture model or a packed file back into images."""

from pathlib import Path

from neuralpom.api.models import ModelSource, open_model
from neuralpom.arrays import in_threads
from neuralpom.data.images import IMAGE_SUFFIXES, Pixels, write_image
from neuralpom.errors import InputError
from neuralpom.files import file_digest, prepare_folder, write_bytes
from neuralpom.gpu import DeviceChoice, open_device
from neuralpom.models.texture.decoding import Decoder
from neuralpom.models.texture.description import StoredMap, describe

LEDGER = ".decoded"
"""The digests of the images that `decode` wrote to a folder: the only ones that it replaces."""


def decode_arrays(
    model: ModelSource, level: int = 0, *, device: DeviceChoice = None
) -> dict[str, Pixels]:
    """One mip level of each map, by its source's stem: (height, width, n_channels) in its type."""
    model = open_model(model)
    if not 0 <= level < (n_levels := len(describe(model).levels)):
        raise InputError(
            f"There is no mip level {level}: the last is {n_levels - 1}.\n"
            "Train with model.mips = true for the whole chain."
        )
    return {it.stem: it.pixels for it in Decoder(model, open_device(device)).images(level)}


def decode(model: ModelSource, output: str | Path, *, device: DeviceChoice = None) -> list[Path]:
    """Write each map to the folder `output`, and mip level N to `mipN` in it. Returns the paths."""
    model, output = open_model(model), Path(output)
    texture = describe(model)
    if (source := model.data.get("material")) and output.resolve() == Path(source).resolve():
        raise InputError(f"{output}: holds the source maps.\nChoose another folder with -o.")
    folders = [output, *(output / f"mip{level}" for level in range(1, len(texture.levels)))]
    names = [_file_name(image) for image in texture.maps]
    for folder in folders:
        _refuse_to_replace(folder, names)
    decoder = Decoder(model, open_device(device))
    for level, folder in enumerate(folders):
        prepare_folder(folder)
        paths, known = [folder / name for name in names], _read_ledger(folder)
        try:
            in_threads(write_image, paths, [it.pixels for it in decoder.images(level)])
        finally:
            known.update(in_threads(file_digest, filter(Path.is_file, paths)))
            write_bytes(folder / LEDGER, "\n".join(sorted(known)).encode())
    return [folder / name for folder in folders for name in names]


def _file_name(image: StoredMap) -> str:
    return image.stem + (".exr" if image.dtype.startswith("float") else ".png")


def _refuse_to_replace(folder: Path, names: list[str]) -> None:
    """A rock.png beside a rock.jpg would take its place in the material, so stems count."""
    stems, known = {Path(name).stem.lower() for name in names}, _read_ledger(folder)
    for path in sorted(folder.glob("*")):
        is_rival = path.stem.lower() in stems and path.suffix.lower() in IMAGE_SUFFIXES
        if is_rival and not (path.is_file() and file_digest(path) in known):
            raise InputError(
                f"{path}: is not from an earlier decode, so it may be a source map.\n"
                "Choose another folder with -o, or move this file away."
            )


def _read_ledger(folder: Path) -> set[str]:
    path = folder / LEDGER
    return set(path.read_text(errors="replace").split()) if path.is_file() else set()

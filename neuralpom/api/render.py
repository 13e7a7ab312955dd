"""Pictures of a trained model beside the truth."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neuralpom.api.models import ModelSource, beside, open_material, open_model
from neuralpom.config import ConfigSource
from neuralpom.data.dataset import Dataset
from neuralpom.data.images import write_image
from neuralpom.errors import InputError
from neuralpom.files import atomic_path, prepare_folder
from neuralpom.gpu import Device, DeviceChoice, open_device
from neuralpom.models import parallax
from neuralpom.models.model import Model
from neuralpom.models.texture import comparison_picture, decoded_material
from neuralpom.rendering.comparison import compare
from neuralpom.rendering.view import View

_STILL_SUFFIXES, _ANIMATION_SUFFIXES = (".png", ".jpg", ".jpeg"), (".gif", ".webp")
_N_FRAMES, _FRAME_MILLISECONDS = 48, 80
_SUPERSAMPLING = 2
_MAX_POM_STEPS = 1024


def render(
    model: ModelSource,
    output: str | Path | None = None,
    *,
    turntable: bool = False,
    maps: ModelSource | None = None,
    pom_steps: int = 32,
    width: int | None = None,
    data: ConfigSource | None = None,
    device: DeviceChoice = None,
    **camera: float,
) -> Path:
    """Write a comparison picture, by default beside the model, and return its path.

    `width` is that of one panel. `maps` is a `texture` model that shades the model's panel.
    `camera` takes `distance`, `elevation`, `azimuth`, `light_elevation` and `light_azimuth`.
    """
    is_chosen, output = output is not None, _output_path(model, output, turntable)
    default_width = 320 if turntable else 640
    view = View(default_width if width is None else width, _SUPERSAMPLING, **camera)
    if not 2 <= pom_steps <= _MAX_POM_STEPS:
        raise InputError(f"--pom-steps is {pom_steps}.\nChoose from 2 to {_MAX_POM_STEPS}.")
    model = open_model(model)
    if model.kind == "regression" or (model.kind == "texture" and (turntable or maps or camera)):
        raise InputError(
            f"A {model.kind} model has no parallax to show.\n"
            "Give a relief or pom model. A texture model can shade one, with --maps."
        )
    dataset = open_material(model, data)
    if is_chosen and output.exists():
        _protect(output, dataset)
    prepare_folder(output.parent)

    gpu = open_device(device)
    if model.kind == "texture":
        write_image(output, comparison_picture(model, gpu, dataset.material, view.width))
        return output
    draw = _painter(model, gpu, dataset, maps, pom_steps)
    if turntable:
        angles = (view.azimuth + np.arange(_N_FRAMES) * 360 / _N_FRAMES) % 360
        _write_animation(output, [draw(replace(view, azimuth=angle)) for angle in angles])
    else:
        write_image(output, draw(view))
    return output


def _output_path(model: ModelSource, output: str | Path | None, turntable: bool) -> Path:
    if output is None:
        output = beside(model, "turntable.gif" if turntable else "render.png")
    output, suffixes = Path(output), _ANIMATION_SUFFIXES if turntable else _STILL_SUFFIXES
    if output.suffix.lower() not in suffixes or output.is_dir():
        what = "an animation" if turntable else "a picture"
        raise InputError(f"{output}: cannot hold {what}.\nEnd the name in {' or '.join(suffixes)}.")
    return output


def _protect(output: Path, dataset: Dataset) -> None:
    maps = {image.path.resolve() for image in dataset.material.maps}
    folder = dataset.config.material
    if output.resolve() in maps or (folder and output.parent.samefile(folder)):
        raise InputError(f"{output}: is one of the material's maps.\nChoose another name with -o.")


def _painter(
    model: Model, device: Device, dataset: Dataset, maps: ModelSource | None, pom_steps: int
) -> Callable[[View], NDArray[np.uint8]]:
    find_hits, name = parallax.hit_finder(model, device), model.kind
    surface = shaded = dataset.surface(device, mips=True)
    if maps is not None:
        decoded = decoded_material(open_model(maps), device)
        shaded = dataset.surface(device, mips=True, maps=decoded)
        name += " + texture"
    return lambda view: compare(
        surface, name, lambda rays: shaded.shade(rays, find_hits(rays)), view, pom_steps
    )


def _write_animation(path: Path, frames: list[NDArray[np.uint8]]) -> None:
    import imageio.v3 as imageio

    with atomic_path(path) as scratch:
        imageio.imwrite(scratch, frames, plugin="pillow", duration=_FRAME_MILLISECONDS, loop=0)

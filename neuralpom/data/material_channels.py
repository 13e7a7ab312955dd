"""Which of a map's stored channels carry something, and what."""

from dataclasses import dataclass

import numpy as np

from neuralpom.data.images import Pixels, full_scale, read_image, to_unit
from neuralpom.data.material_folder import Map
from neuralpom.errors import InputError


@dataclass(frozen=True, eq=False)
class SourceImage:
    """One file's pixels (h, w, c), as stored and in their own type, with each channel's role."""

    stem: str
    roles: tuple[str, ...]
    pixels: Pixels


def min_channels(image: Map) -> int:
    """How many channels `decode` keeps, not counting an alpha that only the pixels can show."""
    return len(_main_channels(image))


def decode(image: Map) -> SourceImage:
    """Read a map. A grey role keeps one channel, and an opaque alpha is dropped."""
    pixels = read_image(image.path) if image.pixels is None else image.pixels
    layout = image.map_type.channels
    kept = _main_channels(image)
    roles = layout[: len(kept)]
    last = pixels.shape[2] - 1
    if layout == ("height",) and _looks_like_normals(pixels):
        raise InputError(
            f"{image.path}: has the colours of a normal map, not of a height map.\n"
            f'Give it its role with --set data.maps.normal="{image.path.name}".'
        )
    if layout in (("height",), ("opacity",)):
        # Some tools leave the first channel blank, and write these to green or to alpha.
        kept = [next((channel for channel in range(last + 1) if np.ptp(pixels[..., channel])), 0)]
    elif len(layout) == 3 and last not in kept and pixels[..., last].min() < full_scale(pixels):
        kept.append(last)
        roles += ("opacity" if layout[0] == "color" else "alpha",)
    if kept != list(range(last + 1)):
        pixels = np.stack([pixels[..., channel] for channel in kept], axis=2)
    return SourceImage(image.path.stem, roles, pixels)


def _looks_like_normals(pixels: Pixels) -> bool:
    """Games often call a normal map "bump". Its mean is near (0.5, 0.5, 1), and a height's grey."""
    if pixels.shape[2] < 3:
        return False
    red, green, blue = to_unit(pixels[::16, ::16, :3]).mean(axis=(0, 1))
    return bool(abs(red - 0.5) < 0.1 and abs(green - 0.5) < 0.1 and blue > 0.8)


def _main_channels(image: Map) -> list[int]:
    """For each role in the map type's layout, the stored channel that holds it."""
    layout, n_stored = image.map_type.channels, image.header.n_channels
    if layout[0] == "normal" and n_stored == 1:
        raise InputError(
            f"{image.path}: is grey, so it cannot be a normal map.\n"
            "If it is a bump map, name it with --set data.maps.height=FILE."
        )
    if len(layout) == 4 and n_stored in (1, 3):
        raise InputError(
            f"{image.path}: should hold {layout[3]} in its alpha channel, but has none.\n"
            "Save it with alpha, or give it its true role under [data.maps]."
        )
    if n_stored >= 3 or layout[0] == "normal":
        return list(range(min(len(layout), n_stored)))
    # A packed map whose channels happen to be equal may have been saved as grey.
    return [0, 0, 0, 1][: len(layout)] if len(set(layout)) > 1 else [0]

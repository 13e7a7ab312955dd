"""Between a material's pixels and the network's outputs: ranges, curves, weights and sizes."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralpom.arrays import Floats, in_threads
from neuralpom.config import suggest
from neuralpom.data.images import Pixels, to_unit
from neuralpom.data.material import Material, SourceImage
from neuralpom.errors import InputError
from neuralpom.models.texture.description import NOT_IN_STEMS, Channel, StoredMap

# Float maps of ordinary values overshoot 1 a little, and gain nothing from a curve.
_LARGEST_LINEAR_VALUE = 2.0
_STATISTICS_TEXELS = 2**18


def to_values(pixels: Pixels, *, logarithmic: bool) -> Floats:
    """The values that the network fits and that errors are measured in."""
    unit = to_unit(pixels)
    return np.copysign(np.log1p(np.abs(unit)), unit) if logarithmic else unit


def peak(image: StoredMap) -> float:
    """The value that counts as white in an error."""
    ends = [abs(end) for channel in image.channels for end in (channel.low, channel.high)]
    return max(ends) if image.logarithmic else 1.0


def describe_maps(
    material: Material, weights: Mapping[str, float], origin: str
) -> tuple[tuple[StoredMap, ...], list[float]]:
    """The maps, and each output's loss weight, such that the loss is their weighted MSE.

    Channels that are constant, or have no weight, get no output and are stored as their mean.
    """
    images = material.images
    _check_weights(images, weights, origin)
    measured = in_threads(_measure, images)
    maps: list[StoredMap] = []
    loss_weights: list[float] = []
    for source, image, (logarithmic, channels) in zip(material.maps, images, measured, strict=True):
        height, width, _ = image.pixels.shape
        stored = StoredMap(
            stem=_free_stem(image.stem, maps),
            width=width,
            height=height,
            dtype=image.pixels.dtype.name,  # type: ignore[arg-type]
            logarithmic=logarithmic,
            supplies=source.roles,
            channels=tuple(channels),
        )
        for index, channel in enumerate(channels):
            weight = weights.get(channel.role, weights.get(image.stem, 1.0))
            update: dict[str, float] = {"output": len(loss_weights)}
            if weight and channel.low < channel.high:
                loss_weights.append(weight * (channel.scale / peak(stored)) ** 2)
            else:
                mean = channel.offset if channel.low < channel.high else channel.low
                update = {"scale": 0.0, "offset": mean, "low": mean, "high": mean}
            channels[index] = channel.model_copy(update=update)
        maps.append(stored.model_copy(update={"channels": tuple(channels)}))
    return tuple(maps), [weight / sum(loss_weights) for weight in loss_weights] or [1.0]


def enlarged(pixels: Pixels, width: int, height: int) -> Pixels:
    """A smaller map at the texture's size, by repeating texels."""
    for axis, size in enumerate((height, width)):
        if pixels.shape[axis] != size:
            pixels = pixels.take(np.arange(size) * pixels.shape[axis] // size, axis)
    return pixels


def reduced(pixels: Pixels, width: int, height: int) -> Pixels:
    """The inverse of `enlarged`: the mean of each texel's repeats."""
    if pixels.shape[:2] == (height, width):
        return pixels
    means: NDArray[Any] = pixels
    for axis, size in enumerate((height, width)):
        starts = -(-np.arange(size + 1) * pixels.shape[axis] // size)
        counts = np.expand_dims(np.diff(starts), (1 - axis, 2)).astype(np.float32)
        means = np.add.reduceat(means, starts[:-1], axis, np.float32) / counts
    return (means if pixels.dtype.kind == "f" else means.round()).astype(pixels.dtype)


def _measure(image: SourceImage) -> tuple[bool, list[Channel]]:
    planes = [image.pixels[..., index] for index in range(len(image.roles))]
    ends = np.array([(plane.min(), plane.max()) for plane in planes])
    logarithmic = bool(np.abs(to_unit(ends)).max() > _LARGEST_LINEAR_VALUE)
    texels = image.pixels.reshape(-1, len(planes))
    sample = to_values(texels[:: len(texels) // _STATISTICS_TEXELS | 1], logarithmic=logarithmic)
    channels = [
        Channel(
            role=role,
            output=0,
            # The floor is for masks that are almost empty, whose few texels the sample may miss.
            scale=float(f"{max(values.std(dtype=float), (high / 32 - low / 32)):.3g}"),
            offset=float(f"{values.mean(dtype=float):.4g}"),
            low=float(str(low)),
            high=float(str(high)),
        )
        for role, values, (low, high) in zip(
            image.roles, sample.T, to_values(ends, logarithmic=logarithmic), strict=True
        )
    ]
    return logarithmic, channels


def _free_stem(stem: str, earlier: list[StoredMap]) -> str:
    stem = re.sub(f"[{NOT_IN_STEMS}]", "_", stem)
    while any(stem.lower() == it.stem.lower() for it in earlier):
        stem += "_2"
    return stem


def _check_weights(images: list[SourceImage], weights: Mapping[str, float], origin: str) -> None:
    roles = list({role: None for image in images for role in image.roles})
    for key in weights.keys() - {*roles, *(image.stem for image in images)}:
        raise InputError(
            f"{origin}: model.weights.{key} names no map of this material.\n{suggest(key, roles)}"
        )

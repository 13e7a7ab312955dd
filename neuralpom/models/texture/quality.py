"""How far the decoded maps lie from their source."""

from functools import partial
from typing import Any

import numpy as np

from neuralpom.arrays import Floats, by_bands, in_threads, spans
from neuralpom.data.filters import psnr, ssim
from neuralpom.data.images import Pixels
from neuralpom.data.material import Material, SourceImage
from neuralpom.errors import InputError
from neuralpom.gpu import Device
from neuralpom.models.kind import Figures
from neuralpom.models.model import Model
from neuralpom.models.texture.decoding import Decoder
from neuralpom.models.texture.description import StoredMap, Texture
from neuralpom.models.texture.maps import peak, to_values
from neuralpom.models.texture.packing import packed_size
from neuralpom.models.texture.texels import source_levels

_BAND_ROWS = 64


def find_sources(texture: Texture, material: Material) -> list[SourceImage]:
    """The material's image for each of the texture's maps."""
    sources = []
    for stored in texture.maps:
        shape = (stored.height, stored.width, len(stored.channels))
        fitting = [
            it for it in material.images if (it.roles, it.pixels.shape) == (stored.roles, shape)
        ]
        if not fitting:
            raise InputError(
                f"{material.origin}: has no map like {stored.stem}, which is {stored.width} x "
                f"{stored.height} and holds {', '.join(stored.roles)}.\n"
                "Give the material that was compressed with --data."
            )
        sources.append(max(fitting, key=lambda it: it.stem == stored.stem))
    return sources


def to_shades(pixels: Pixels, stored: StoredMap) -> Floats:
    """Pixels as errors are measured, with 1 for white."""
    values = to_values(pixels, logarithmic=stored.logarithmic)
    values /= peak(stored)
    return values


def squared_errors(texture: Texture, expected: list[Pixels], actual: list[Pixels]) -> list[float]:
    """Each map's mean."""
    return list(map(_squared_error, texture.maps, expected, actual))


def _squared_error(stored: StoredMap, source: Pixels, result: Pixels) -> float:
    def total(rows: slice) -> float:
        error = to_shades(source[rows], stored) - to_shades(result[rows], stored)
        return float(np.square(error, out=error).sum())

    return sum(in_threads(total, spans(len(source), _BAND_ROWS))) / source.size


def _similarity(device: Device, stored: StoredMap, *pair: Pixels) -> float:
    if stored.logarithmic:  # `ssim` reads any other map as it is, a band at a time.
        pair = tuple(by_bands(partial(to_shades, stored=stored), pixels) for pixels in pair)
    return ssim(device, *pair)


def overall_psnr(texture: Texture, errors: list[float]) -> float:
    """Over all channels alike, whatever their loss weights."""
    return psnr(float(np.average(errors, weights=[len(it.channels) for it in texture.maps])))


def bits_per_pixel(texture: Texture) -> float:
    """Of the whole packed file, for each texel of level 0."""
    return 8 * packed_size(texture) / (texture.width * texture.height)


def level_zero_psnr(model: Model, device: Device, material: Material) -> float:
    decoder = Decoder(model, device)
    expected = [it.pixels for it in find_sources(decoder.texture, material)]
    actual = [it.pixels for it in decoder.images()]
    return overall_psnr(decoder.texture, squared_errors(decoder.texture, expected, actual))


def measure(model: Model, device: Device, material: Material) -> Figures:
    decoder = Decoder(model, device)
    texture = decoder.texture
    sources = find_sources(texture, material)
    expected, actual = [it.pixels for it in sources], [it.pixels for it in decoder.images()]
    errors = squared_errors(texture, expected, actual)
    similarities = [
        _similarity(device, stored, source, result)
        for stored, source, result in zip(texture.maps, expected, actual, strict=True)
    ]
    counts = [len(it.channels) for it in texture.maps]
    figures: dict[str, Any] = {
        "bits_per_pixel": bits_per_pixel(texture),
        "packed_bytes": packed_size(texture),
        "psnr": overall_psnr(texture, errors),
        "ssim": float(np.average(similarities, weights=counts)),
        "maps": {
            stored.stem: {"channels": len(stored.channels), "psnr": psnr(error), "ssim": similarity}
            for stored, error, similarity in zip(texture.maps, errors, similarities, strict=True)
        },
    }
    if len(texture.levels) > 1:
        figures["mips"] = _measure_mips(decoder, sources)
    figures["summary"] = (
        f"{texture.width} x {texture.height} x {sum(counts)} values in "
        f"{figures['bits_per_pixel']:,.2f} bits per pixel, at {figures['psnr']:.2f} dB."
    )
    return figures


def _measure_mips(decoder: Decoder, sources: list[SourceImage]) -> list[Figures]:
    texture, rows = decoder.texture, []
    chains = [source_levels(decoder.device, texture, image) for image in sources]
    for level, (width, height) in list(enumerate(texture.level_sizes))[1:]:
        errors = squared_errors(texture, [chain[level] for chain in chains], decoder.level(level))
        quality = overall_psnr(texture, errors)
        rows.append({"level": level, "width": width, "height": height, "psnr": quality})
    return rows

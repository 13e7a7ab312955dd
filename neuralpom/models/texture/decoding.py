"""From a texture model back to pixels, on the GPU."""

import struct
from pathlib import Path

import numpy as np

from neuralpom.data.images import ImageHeader, Pixels
from neuralpom.data.material import Material, SourceImage
from neuralpom.data.material_folder import Map, Selection
from neuralpom.data.naming import MapType
from neuralpom.gpu import Device
from neuralpom.models.model import Model
from neuralpom.models.texture.description import FIELD, StoredMap, describe, mip_size
from neuralpom.models.texture.maps import reduced
from neuralpom.models.texture.texels import bind_records, workgroups
from neuralpom.nn.engine import Batch
from neuralpom.nn.network import Network
from neuralpom.nn.self_check import choose_path

_BAND_TEXELS = 2**19


class Decoder:
    def __init__(self, model: Model, device: Device) -> None:
        self.texture = texture = describe(model)
        self.device = device
        self.gpu_seconds = 0.0
        field = texture.field()
        self._network = Network(device, field, model.parameters[FIELD], choose_path(device))
        self._band_texels = most = min(_BAND_TEXELS, texture.width * texture.height)
        self._records = device.buffer(4 * most * field.n_columns)
        self._predictions = device.buffer(4 * most * field.n_outputs)
        self._make_records = bind_records(device, texture, "texel_rows", records=self._records)
        rows = [
            struct.pack("I4f", it.output, it.scale, it.offset, it.low, it.high)
            for it in texture.channels
        ]
        channels = device.upload(np.frombuffer(b"".join(rows), np.uint8))
        self._pixels = [
            device.buffer(most * len(image.channels) * _gpu_type(image).itemsize)
            for image in texture.maps
        ]
        self._make_pixels = [
            device.kernel("texel_pixels").bind(
                predictions=self._predictions, channels=channels, pixels=pixels
            )
            for pixels in self._pixels
        ]

    def level(self, level: int) -> list[Pixels]:
        """Each map's (height, width, n_channels) pixels in its own type, at the level's size."""
        maps, (width, height) = self.texture.maps, self.texture.level_sizes[level]
        images = [np.empty((height, width, len(it.channels)), it.dtype) for it in maps]
        n_rows = self._band_texels // width
        for top in range(0, height, n_rows):
            self._decode_band(level, top, width * min(n_rows, height - top))
            for stored, image, pixels in zip(maps, images, self._pixels, strict=True):
                band = image[top : top + n_rows]
                band[:] = pixels.read(_gpu_type(stored), band.shape)
        return images

    def images(self, level: int = 0) -> list[SourceImage]:
        """Each map at its own size."""
        return [
            SourceImage(it.stem, it.roles, reduced(pixels, *mip_size(it.width, it.height, level)))
            for it, pixels in zip(self.texture.maps, self.level(level), strict=True)
        ]

    def _decode_band(self, level: int, top: int, n_texels: int) -> None:
        with self.device.commands() as commands:
            groups = workgroups(n_texels)
            commands.dispatch(
                self._make_records, groups, level=level, first_row=top, n_records=n_texels
            )
            self._network.predict(commands, Batch(self._records, 0, n_texels), self._predictions)
            first_channel = 0
            for image, make_pixels in zip(self.texture.maps, self._make_pixels, strict=True):
                n_channels, n_bits = len(image.channels), 8 * _gpu_type(image).itemsize
                commands.dispatch(
                    make_pixels,
                    workgroups(-(-n_texels * n_channels * n_bits // 32)),
                    n_texels=n_texels,
                    n_outputs=self.texture.n_outputs,
                    first_channel=first_channel,
                    n_channels=n_channels,
                    n_bits=n_bits,
                    is_logarithmic=image.logarithmic,
                )
                first_channel += n_channels
        self.gpu_seconds += commands.seconds


def decoded_material(model: Model, device: Device) -> Material:
    """The compressed maps as a material, read by the conventions of their source."""
    decoder = Decoder(model, device)
    texture, maps = decoder.texture, []
    for stored, image in zip(texture.maps, decoder.images(), strict=True):
        header = ImageHeader(stored.width, stored.height, len(image.roles), image.pixels.dtype)
        path = Path(f"{image.stem}.decoded")
        maps.append(Map(path, MapType(image.roles), stored.supplies, header, image.pixels))
    conventions = (texture.height_convention, texture.normal_convention)
    return Material("texture", Selection(maps, {}), "The texture model", *conventions)


def _gpu_type(image: StoredMap) -> np.dtype[np.generic]:
    return np.dtype("float32" if image.dtype == "float16" else image.dtype)

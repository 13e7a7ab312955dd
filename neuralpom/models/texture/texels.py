"""Texels as the field's records: the host's side of shaders/texture/."""

import math
import struct
from functools import partial
from itertools import accumulate

import numpy as np

from neuralpom import gpu
from neuralpom.arrays import by_bands
from neuralpom.data.filters import stored_mip_chain
from neuralpom.data.images import Pixels
from neuralpom.data.material import MAX_CHANNELS, SourceImage
from neuralpom.data.sources import Source
from neuralpom.gpu import BoundKernel, Buffer, Commands, Device, flat_dispatch
from neuralpom.models.texture.description import MAX_GRIDS, MAX_PERIODS, StoredMap, Texture
from neuralpom.models.texture.maps import enlarged, to_values
from neuralpom.nn.engine import Batch
from neuralpom.nn.field import Field
from neuralpom.nn.loop import Feed
from neuralpom.nn.plan import Plan

# Large blocks touch few latents, and give each its whole gradient. Small ones mix better.
_SPARSE_BLOCK_SIDE, _DENSE_BLOCK_SIDE = 8, 2
_LEAST_LEVEL_SHARE = 128
_WORKGROUP_SIZE = 128


def workgroups(n_invocations: int) -> tuple[int, int]:
    return flat_dispatch(math.ceil(n_invocations / _WORKGROUP_SIZE))


def source_levels(device: Device, texture: Texture, image: SourceImage) -> list[Pixels]:
    """What each level of a map should decode to: at the texture's size, in the map's own type."""
    pixels = enlarged(image.pixels, texture.width, texture.height)
    return [pixels] if len(texture.levels) == 1 else stored_mip_chain(device, pixels)


def bind_records(
    device: Device,
    texture: Texture,
    name: str,
    block_side: int = 1,
    **resources: Buffer | gpu.Texture,
) -> BoundKernel:
    """One of the kernels that write this texture's records."""
    rows = []
    sizes, first_blocks = texture.level_sizes, _first_blocks(texture, block_side)
    for level, size, first_block in zip(texture.levels, sizes, first_blocks, strict=False):
        periods = [*texture.periods, *[1] * MAX_PERIODS][:MAX_PERIODS]
        readings = np.zeros((MAX_GRIDS, 2, 2), np.float32)
        for row, grid, (step, x, y) in zip(readings, texture.grids, level.readings, strict=False):
            row[:] = np.divide([(step, step), (x + 0.5, y + 0.5)], (grid.width, grid.height))
        rows += [struct.pack("3If4I", *size, first_block, level.code, *periods), readings.tobytes()]
    return device.kernel(
        name,
        N_COLUMNS=texture.field().n_columns,
        N_GRIDS=len(texture.grids),
        N_PERIODS=len(texture.periods),
        BLOCK_SIDE=block_side,
    ).bind(levels=device.upload(np.frombuffer(b"".join(rows), np.uint8)), **resources)


class Targets:
    """The channels that have an output, on the GPU. They serve every layout of the same maps.

    They lie in textures, which may be larger than a buffer: as stored if all have 8 bits, and
    otherwise in 16 bits across each channel's range.
    """

    def __init__(self, device: Device, texture: Texture, images: list[SourceImage]) -> None:
        as_stored = all(image.dtype == "uint8" for image in texture.maps)
        dtype = np.uint8 if as_stored else np.uint16
        quads = [
            [np.zeros((height, width, 4), dtype) for width, height in texture.level_sizes]
            for _ in range(0, texture.n_outputs, 4)
        ]
        scalings = np.zeros((MAX_CHANNELS, 2), np.float32)
        for stored, image in zip(texture.maps, images, strict=True):
            levels = source_levels(device, texture, image)
            for index, channel in enumerate(stored.channels):
                if channel.low == channel.high:
                    continue
                low, high = (0, 1) if as_stored else (channel.low, channel.high)
                scalings[channel.output] = np.divide(
                    [high - low, low - channel.offset], channel.scale
                )
                convert = np.asarray if as_stored else partial(_across_range, stored, low, high)
                for quad, level in zip(quads[channel.output // 4], levels, strict=True):
                    by_bands(convert, level[..., index], out=quad[..., channel.output % 4])
        textures = [device.texture(quad) for quad in quads]
        self._resources: dict[str, Buffer | gpu.Texture] = {
            f"targets{index}": textures[index % len(textures)] for index in range(MAX_CHANNELS // 4)
        }
        self._resources["scalings"] = device.upload(scalings)

    def source(self, texture: Texture) -> Source:
        def start(device: Device, field: Field, plan: Plan, seed: int) -> Feed:
            batch = Batch(device.buffer(4 * field.n_columns * plan.batch_size), 0, plan.batch_size)
            side = _SPARSE_BLOCK_SIDE if plan.skip_untouched else _DENSE_BLOCK_SIDE
            bound = bind_records(
                device, texture, "texel_samples", side, records=batch.records, **self._resources
            )
            n_blocks = _first_blocks(texture, side)[-1]
            run_length = math.ceil(n_blocks / math.ceil(plan.batch_size / side**2))

            def feed(commands: Commands, step: int) -> Batch:
                n_passes, step_in_pass = divmod(step, run_length)
                commands.dispatch(
                    bound,
                    workgroups(plan.batch_size),
                    n_records=plan.batch_size,
                    n_levels=len(texture.levels),
                    n_blocks=n_blocks,
                    run_length=run_length,
                    step_in_pass=step_in_pass,
                    pass_seed=(seed + n_passes) % 2**32,
                )
                return batch

            return feed

        return start


def _across_range(image: StoredMap, low: float, high: float, plane: Pixels) -> Pixels:
    values = to_values(plane, logarithmic=image.logarithmic)
    values -= low
    values /= high - low
    return (values.clip(0, 1, out=values) * 65535 + 0.5).astype(np.uint16)


def _first_blocks(texture: Texture, block_side: int) -> list[int]:
    """Each level's first block, and last the total. Tiny levels repeat, or they would not count."""
    counts = [math.prod(-(-side // block_side) for side in size) for size in texture.level_sizes]
    return [0, *accumulate(max(count, counts[0] // _LEAST_LEVEL_SHARE) for count in counts)]

"""A material on the GPU: its true hits, those of classical parallax mapping, and their colours."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from neuralpom.arrays import Floats, by_bands, spans
from neuralpom.data.filters import mip_chain, normals_from_depth
from neuralpom.data.images import Pixels
from neuralpom.data.material import SHADING_ROLES, Material
from neuralpom.data.rays import CHUNK_RAYS, dispatch_rays
from neuralpom.data.sources import Sampler
from neuralpom.gpu import BoundKernel, Buffer, Commands, Device, Kernel, Texture

_CEILING_CELL = 10
"""In texels: a stretch of trace.glsl, and one more each for the bilinear blend and rounding."""

HitFinder = Callable[[Floats], Floats]
"""Turns rays into hits."""


class Surface:
    """Rays are records (n, 24). Hits are (n, 4): the shift in uv, the depth and the shadow.

    Only with `mips` do maps blur to a ray's footprint. `maps` shades in place of `material`.
    """

    def __init__(
        self,
        device: Device,
        material: Material,
        depth_scale: float,
        softness: float,
        *,
        mips: bool = False,
        maps: Material | None = None,
    ) -> None:
        self.device, self.material = device, material
        self.geometry = {"depth_scale": depth_scale, "softness": softness}
        self.mips, self._shaded = mips, maps or material
        self.size = (material.width, material.height)

    def trace(self, rays: Floats) -> Floats:
        """The ground truth."""
        return find_hits(self.device.kernel("traced_hits"), self.tracer, rays, self.geometry)

    def march(self, rays: Floats, n_steps: int) -> Floats:
        """Classical parallax occlusion mapping, with half as many steps for the shadow."""
        steps = self.device.upload(np.int32(n_steps))
        kernel = self.device.kernel("marched_hits")
        return find_hits(
            kernel, {"depth_map": self.depth_map, "n_steps": steps}, rays, self.geometry
        )

    def shade(self, rays: Floats, hits: Floats) -> Floats:
        """Lit and shadowed sRGB colours (n, 3), in [0, 1]."""
        inputs = {"records": rays, "hits": hits}
        return _run(self.device.kernel("shade_hits"), self.maps, inputs, "colors", {})[:, :3]

    def sampler(self, normal_strength: float) -> Sampler:
        """Draws rays, and traces them into `pom` records."""
        kernel = self.device.kernel("pom_records")
        push = {**self.geometry, "normal_strength": normal_strength}
        return kernel_sampler(kernel, self.tracer | self.maps, push)

    @cached_property
    def tracer(self) -> dict[str, Texture]:
        """The textures of trace.glsl."""
        depth = self.material.depth
        return {
            "exact_depth_map": self.device.texture(depth),
            "ceiling_map": self.device.texture(_ceilings(depth)),
        }

    @cached_property
    def depth_map(self) -> Texture:
        """Depth as a game would hold it: 16 bits, filtered by the hardware."""
        return self._texture(self.material.depth, to_16_bits)

    @cached_property
    def maps(self) -> dict[str, Texture]:
        """The textures of maps.glsl."""
        return {f"{role}_map": self._shading_map(role) for role in SHADING_ROLES}

    def _shading_map(self, role: str) -> Texture:
        if role == "normal" and not self._shaded.has(role):
            scale = self.geometry["depth_scale"]
            normal = normals_from_depth(self.device, self.material.depth, scale)
            return self._texture(normal[..., :2], _to_texels)
        if self.mips:
            return self._texture(self._shaded.values(role), _to_texels)
        return self.device.texture(self._shaded.values(role, _to_texels))

    def _texture(self, image: Floats, convert: Callable[[Floats], Pixels]) -> Texture:
        levels = mip_chain(self.device, image) if self.mips else [image]
        return self.device.texture([by_bands(convert, level) for level in levels])


def find_hits(
    kernel: Kernel,
    resources: Mapping[str, Buffer | Texture],
    rays: Floats,
    geometry: Mapping[str, float],
) -> Floats:
    """Run a pass that has the interface of hits.glsl."""
    return _run(kernel, resources, {"records": rays}, "hits", geometry)


def kernel_sampler(
    kernel: Kernel, resources: Mapping[str, Buffer | Texture], push: Mapping[str, float]
) -> Sampler:
    """A sampler from a pass that writes one of `records` for each invocation, given `seed`."""

    @lru_cache(maxsize=1)
    def bind(records: Buffer) -> BoundKernel:
        return kernel.bind(records=records, **resources)

    def sample(commands: Commands, records: Buffer, n_records: int, seed: int) -> None:
        dispatch_rays(commands, bind(records), n_records, seed=seed, **push)

    return sample


def to_16_bits(unit: Floats) -> NDArray[np.uint16]:
    return (unit * 65535 + 0.5).astype(np.uint16)


def _run(
    kernel: Kernel,
    resources: Mapping[str, Buffer | Texture],
    inputs: Mapping[str, Floats],
    output: str,
    push: Mapping[str, float],
) -> Floats:
    """Pass rows through a kernel, a chunk at a time, and collect its buffer named `output`."""
    device, n_rays = kernel.device, len(inputs["records"])
    result = np.empty((n_rays, 4), np.float32)
    arrays = {output: result, **inputs}
    buffers = {name: device.buffer(array[:CHUNK_RAYS].nbytes) for name, array in arrays.items()}
    bound = kernel.bind(**resources, **buffers)
    for part in spans(n_rays, CHUNK_RAYS):
        for name, array in inputs.items():
            buffers[name].write(array[part])
        with device.commands() as commands:
            dispatch_rays(commands, bound, len(result[part]), **push)
        result[part] = buffers[output].read(np.float32, result[part].shape)
    return result


def _ceilings(depth: Floats) -> Floats:
    """The least depth in each cell and its eight neighbours."""
    return by_bands(_least_nearby, by_bands(_least_nearby, depth).T).T


def _least_nearby(rows: Floats) -> Floats:
    """Along each row: the least of each cell and the two beside it."""
    width = rows.shape[1]
    n_cells = max(width // _CEILING_CELL, 1)
    cells = np.minimum.reduceat(rows, np.arange(n_cells) * width // n_cells, axis=1)
    least: Floats = np.minimum.reduce([np.roll(cells, shift, axis=1) for shift in (-1, 0, 1)])
    return least


def _to_texels(image: Floats) -> NDArray[np.float16]:
    """Half floats, which every GPU filters, with three channels padded to four."""
    halves = image.astype(np.float16)
    return np.pad(halves, [(0, 0), (0, 0), (0, 1)]) if image.shape[2] == 3 else halves

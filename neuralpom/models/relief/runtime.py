"""A relief model on the GPU, read from the same 8-bit textures that an engine gets."""

from collections.abc import Callable

import numpy as np

from neuralpom.arrays import Floats
from neuralpom.data.filters import stored_mip_chain
from neuralpom.data.rays import FOOTPRINT, dispatch_rays
from neuralpom.data.surface import find_hits
from neuralpom.gpu import Device, Texture
from neuralpom.models.relief.description import Codes, Perceptron, Relief, Search


class Runtime:
    def __init__(self, device: Device, relief: Relief) -> None:
        self._device, self._relief = device, relief
        norm, details = relief.step.norm, relief.details
        self._kernel = device.kernel(
            "relief_hits",
            N_HIDDEN=len(relief.step.biases),
            NORM_EPSILON=norm.epsilon if norm else 0,
        )
        self._geometry = {"depth_scale": details.depth_scale, "softness": details.shadow_softness}
        self._buffers = {
            "units": device.upload(np.vstack([_units(relief.step), _units(relief.shadow)])),
            "search": device.upload(self._numbers(details.search)),
        }
        self._maps: dict[bool, dict[str, Texture]] = {}

    def find_hits(self, rays: Floats) -> Floats:
        textures = self._textures(mips=bool(rays[:, FOOTPRINT].any()))
        return find_hits(self._kernel, {**textures, **self._buffers}, rays, self._geometry)

    def trials(self, rays: Floats) -> Callable[[Search], Floats]:
        """The hits of `rays`, which stay on the GPU, under other searches of as many steps."""
        device = self._device
        numbers, hits = (
            device.buffer(self._buffers["search"].n_bytes),
            device.buffer(16 * len(rays)),
        )
        buffers = self._buffers | {"search": numbers, "hits": hits, "records": device.upload(rays)}
        bound = self._kernel.bind(**self._textures(mips=False), **buffers)

        def trial(search: Search) -> Floats:
            numbers.write(self._numbers(search))
            with device.commands() as commands:
                dispatch_rays(commands, bound, len(rays), **self._geometry)
            return hits.read(np.float32, (len(rays), 4))

        return trial

    def _textures(self, *, mips: bool) -> dict[str, Texture]:
        def upload(codes: Codes) -> Texture:
            levels = stored_mip_chain(self._device, codes) if mips else [codes]
            return engine_texture(self._device, levels)

        if mips not in self._maps:
            self._maps[mips] = {
                "relief_map": upload(self._relief.relief_map),
                "shadow_map": upload(self._relief.shadow_map),
            }
        return self._maps[mips]

    def _numbers(self, search: Search) -> Floats:
        """The `Search` block of search.glsl."""
        relief = self._relief
        counts = len(search.boldness), search.n_refinements, search.n_probes, search.n_climbs
        numbers = [
            *relief.details.depth_weights,
            *relief.shadow.output_biases + search.octave_shifts,
            *relief.step.output_biases,
            search.horizon_lift,
            search.urgency,
            *counts,
            search.max_fetches,
            *search.boldness,
        ]
        return np.array(numbers, np.float32)


def engine_texture(device: Device, levels: list[Codes]) -> Texture:
    """CPU drivers round a blend of 8-bit texels to 8 bits, so they get the same values in 16."""
    on_cpu = device.adapter.kind == "cpu"
    return device.texture([level * np.uint16(257) for level in levels] if on_cpu else levels)


def _units(network: Perceptron) -> Floats:
    """A `Unit` of search.glsl in each row."""
    units = np.zeros((len(network.biases), 16), np.float32)
    units[:, 0:4] = network.texel_weights
    units[:, 4:8] = network.feature_weights
    units[:, 8 : 8 + len(network.output_weights)] = network.output_weights.T
    units[:, 10:13] = np.c_[network.norm_scales, network.norm_shifts, network.biases]
    return units

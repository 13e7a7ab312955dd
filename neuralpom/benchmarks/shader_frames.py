"""Drawing the frames of shaders/frame/, to time them and to compare their pixels."""

import math
import statistics
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralpom.data.dataset import Dataset
from neuralpom.data.filters import psnr
from neuralpom.data.material import material_from_arrays
from neuralpom.data.rays import LOWEST_Z
from neuralpom.data.surface import Surface
from neuralpom.gpu import BoundKernel, Buffer, Commands, Device, Texture

_TILES = (3840 // 8, 2160 // 8)
_N_VIEWS = 4
_ROUND_SECONDS = 0.005
_WARM_UP_SECONDS, _WARM_UP_REPEATS = 1.0, 16  # An idle GPU runs at a fraction of its clock.


class Frames:
    """Four views of one material, from four sides and under lights from low to high."""

    def __init__(self, device: Device, dataset: Dataset, *, has_relief: bool) -> None:
        self.device, config, material = device, dataset.config, dataset.material
        # A CPU would take minutes over whole frames, so it draws a lattice of their tiles.
        on_cpu = device.adapter.kind == "cpu"
        self._timed_stride, self._judged_stride, self._n_rounds = (
            (15, 15, 3) if on_cpu else (1, 3, 9)
        )
        self.material_name = material.name
        self.n_timed_pixels = _N_VIEWS * _n_pixels(self._timed_stride)
        self._pixels = device.buffer(4 * _n_pixels(self._timed_stride))
        geometry = (config.depth_scale, config.shadow_softness)
        if has_relief:
            surface = Surface(device, material, *geometry, mips=True)
        else:
            level = material_from_arrays("level", {"depth": np.zeros((1, 1))})
            surface = Surface(device, level, *geometry, mips=True, maps=material)
        self._geometry = surface.geometry
        self.resources: dict[str, Buffer | Texture] = {
            **surface.tracer,
            **surface.maps,
            "depth_map": surface.depth_map,
            "pixels": self._pixels,
        }

    def reference(self, n_steps: int) -> BoundKernel:
        return self.device.kernel("reference_frame", N_STEPS=n_steps).bind(**self.resources)

    def measure(
        self, kernels: Mapping[str, BoundKernel], truth: BoundKernel | None
    ) -> dict[str, dict[str, Any]]:
        rows = {name: {"ns_per_pixel": ns} for name, ns in self._times(kernels).items()}
        if truth is None:
            return rows
        for key, scatters in (("lit_psnr", False), ("random_ray_psnr", True)):
            exact = self.draw(truth, scatters=scatters).astype(np.float32)
            for name, kernel in kernels.items():
                error = np.square(self.draw(kernel, scatters=scatters) - exact).mean(dtype=float)
                rows[name][key] = psnr(error / 255**2)
        return rows

    def draw(self, kernel: BoundKernel, *, scatters: bool = False) -> NDArray[np.uint8]:
        """The (n_views, n_pixels, 3) colours of the tiles that are judged, tile by tile."""
        views = []
        for view in range(_N_VIEWS):
            with self.device.commands() as commands:
                self._record(commands, kernel, view, self._judged_stride, scatters=scatters)
            views.append(self._pixels.read(np.uint8, (_n_pixels(self._judged_stride), 4))[:, :3])
        return np.stack(views)

    def _times(self, kernels: Mapping[str, BoundKernel]) -> dict[str, float]:
        """The methods take turns, so that a drifting clock treats them alike."""
        first, until = next(iter(kernels.values())), time.perf_counter() + _WARM_UP_SECONDS
        while time.perf_counter() < until and self.device.adapter.kind != "cpu":
            self._time(first, _WARM_UP_REPEATS)
        repeats = {
            name: math.ceil(_ROUND_SECONDS / max(self._time(kernel, 1), 1e-5))
            for name, kernel in kernels.items()
        }
        rounds = [
            {name: self._time(kernel, repeats[name]) for name, kernel in kernels.items()}
            for _ in range(self._n_rounds)
        ]
        to_ns = 1e9 / self.n_timed_pixels
        return {name: to_ns * statistics.median(it[name] for it in rounds) for name in kernels}

    def _time(self, kernel: BoundKernel, n_repeats: int) -> float:
        """A submission for each view, since a slow GPU must not spend seconds on one."""
        submissions = []
        for view in range(_N_VIEWS):
            commands = self.device.commands()
            for _ in range(n_repeats):
                self._record(commands, kernel, view, self._timed_stride)
            submissions.append(commands.submit())
        return sum(commands.wait() for commands in submissions) / n_repeats

    def _record(
        self,
        commands: Commands,
        kernel: BoundKernel,
        view: int,
        stride: int,
        *,
        scatters: bool = False,
    ) -> None:
        turn = (view + 0.25) / _N_VIEWS * 2 * math.pi
        light_turn = turn + (view + 0.5) / _N_VIEWS * 2 * math.pi
        light_z = LOWEST_Z + (1 - LOWEST_Z) * (view + 0.5) / _N_VIEWS
        lean = math.sqrt(1 - light_z**2)
        commands.dispatch(
            kernel,
            tuple(n_tiles // stride for n_tiles in _TILES),
            heading_x=math.cos(turn),
            heading_y=math.sin(turn),
            light_x=lean * math.cos(light_turn),
            light_y=lean * math.sin(light_turn),
            light_z=light_z,
            fade=0,
            tile_stride=stride,
            scatters=scatters * (view + 1),
            **self._geometry,
        )


def _n_pixels(stride: int) -> int:
    return 64 * math.prod(n_tiles // stride for n_tiles in _TILES)

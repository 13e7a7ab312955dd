"""Rays as rows of `pom` records, and the passes that run once for each of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralpom.arrays import Floats, spans
from neuralpom.data.record_files import POM_COLUMNS
from neuralpom.gpu import BoundKernel, Commands

N_COLUMNS = POM_COLUMNS
UV, VIEW, LIGHT, FADE = slice(0, 2), slice(2, 5), slice(5, 8), 8
N_RAY_COLUMNS = 9
FOOTPRINT = 22
"""Pictures keep each pixel's width, in uv units, in this padding column."""
LOWEST_Z = 0.16

# The columns of a hit.
OFFSET, DEPTH, SHADOW = slice(0, 2), 2, 3

CHUNK_RAYS = 1 << 18
"""Few enough that one submission is brief, even on an integrated GPU."""

_WORKGROUP_SIZE = 64
_MAX_DISPATCH = 1 << 21


def draw_rays(n_rays: int, seed: int) -> Floats:
    """Records (n, 24) with uniform uv, azimuths, view.z and light.z, no fade and no targets."""
    rng = np.random.default_rng(seed)
    rays = np.zeros((n_rays, N_COLUMNS), np.float32)
    rays[:, UV] = rng.random((n_rays, 2), np.float32)
    for columns in (VIEW, LIGHT):
        z, azimuth = rng.uniform(LOWEST_Z, 1, n_rays), rng.uniform(0, 2 * np.pi, n_rays)
        lean = np.sqrt(1 - z * z)
        rays[:, columns] = np.stack([lean * np.cos(azimuth), lean * np.sin(azimuth), z], axis=1)
    return rays


def rays_of(records: NDArray[Any]) -> Floats:
    """Records (n, 24) with the rays of `records`, and none of their targets or padding."""
    rays = np.zeros((len(records), N_COLUMNS), np.float32)
    rays[:, :N_RAY_COLUMNS] = records[:, :N_RAY_COLUMNS]
    return rays


def dispatch_rays(commands: Commands, kernel: BoundKernel, n_rays: int, **push: float) -> None:
    """Run a pass with one invocation for each ray, however many there are."""
    for part in spans(n_rays, _MAX_DISPATCH):
        n_groups = -(-(part.stop - part.start) // _WORKGROUP_SIZE)
        commands.dispatch(kernel, n_groups, first=part.start, n_rays=n_rays, **push)

"""The relief map: latents and depth in one RGBA8 texture, so that one fetch gives both."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neuralpom.arrays import Floats
from neuralpom.models.relief.description import Codes
from neuralpom.nn.field import Grid


@dataclass(frozen=True)
class PackedDepth:
    """Depth as the last one or two channels of a texel, and the weights that restore it."""

    codes: Codes
    weights: tuple[float, float, float, float]

    @property
    def n_free_channels(self) -> int:
        return 4 - int(self.codes.shape[2])

    @classmethod
    def of(cls, depth: Floats) -> Self:
        """One channel holds an 8-bit map exactly. A finer one adds its remainder in a second."""
        if top := _top_code(depth):
            return cls(_rounded(depth * top)[..., None], (0, 0, 0, 255 / top))
        coarse, fine = np.divmod((depth * 255**2 + 0.5).astype(np.uint16), 255)
        return cls(np.dstack([fine, coarse]).astype(np.uint8), (0, 0, 1 / 255, 1))

    def beside(self, grid: Grid, latents: Floats) -> Codes:
        """The relief map, with `latents` resampled to the depth's size."""
        for axis in (1, 0):
            latents = _resampled(latents, self.codes.shape[axis], axis)
        return np.dstack([grid.to_codes(latents), self.codes])


def _top_code(depth: Floats) -> int | None:
    """The largest 8-bit number whose multiples of `depth` are all whole, if there is one."""
    values = np.unique(depth)
    if len(values) > 256:
        return None
    multiples = np.arange(1, 256)[:, None] * values
    whole = np.flatnonzero(np.abs(multiples - multiples.round()).max(axis=1) < 1e-3)
    return int(whole[-1]) + 1 if len(whole) else None


def _rounded(values: Floats) -> Codes:
    return (values + 0.5).astype(np.uint8)


def _resampled(image: Floats, size: int, axis: int) -> Floats:
    """Bilinear and tiling, along one of the first two axes."""
    position = (np.arange(size) + 0.5) * image.shape[axis] / size - 0.5
    corner, blend = np.divmod(position, 1)
    low: Floats = image.take(corner.astype(int), axis, mode="wrap")
    high = image.take(corner.astype(int) + 1, axis, mode="wrap")
    high -= low
    high *= np.expand_dims(blend.astype(np.float32), (1 - axis, 2))
    low += high
    return low

"""The relief map: latents and depth in one RGBA8 texture, so that one fetch gives both."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neuralpom.arrays import Floats, by_bands, in_threads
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
            codes = by_bands(lambda rows: (rows * top + 0.5).astype(np.uint8), depth)
            return cls(codes[..., None], (0, 0, 0, 255 / top))
        return cls(by_bands(_fine_and_coarse, depth), (0, 0, 1 / 255, 1))

    def beside(self, grid: Grid, latents: Floats) -> Codes:
        """The relief map, with `latents` resampled to the depth's size."""
        height, width, _ = self.codes.shape
        wide = by_bands(lambda rows: _resampled(rows, np.arange(width), width, axis=1), latents)

        def texels(codes: Codes, y: NDArray[np.intp]) -> Codes:
            return np.dstack([grid.to_codes(_resampled(wide, y, height, axis=0)), codes])

        return by_bands(texels, self.codes, np.arange(height))


def _top_code(depth: Floats) -> int | None:
    """The largest 8-bit number whose multiples of `depth` are all whole, if there is one."""
    if len(np.unique(depth[::16, ::16])) > 256:  # Most finer maps show it at a glance.
        return None
    values = np.unique(np.concatenate(in_threads(np.unique, np.array_split(depth, 16))))
    if len(values) > 256:
        return None
    multiples = np.arange(1, 256)[:, None] * values
    whole = np.flatnonzero(np.abs(multiples - multiples.round()).max(axis=1) < 1e-3)
    return int(whole[-1]) + 1 if len(whole) else None


def _fine_and_coarse(depth: Floats) -> Codes:
    coarse, fine = np.divmod((depth * 255**2 + 0.5).astype(np.uint16), 255)
    return np.dstack([fine, coarse]).astype(np.uint8)


def _resampled(image: Floats, texels: NDArray[np.intp], size: int, axis: int) -> Floats:
    """Some `texels` out of `size`, along one of the first two axes: bilinear, and tiling."""
    corner, blend = np.divmod((texels + 0.5) * image.shape[axis] / size - 0.5, 1)
    low, high = (image.take(corner.astype(int) + side, axis, mode="wrap") for side in (0, 1))
    blended: Floats = low + (high - low) * np.expand_dims(blend.astype(np.float32), (1 - axis, 2))
    return blended

"""Spending a number of bits: the grids' sizes, channels and levels, and the network's width."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from neuralpom.models.texture.description import (
    Level,
    Reading,
    StoredMap,
    Texture,
    mip_size,
)
from neuralpom.models.texture.packing import packed_size
from neuralpom.nn.field import Activation, Grid, Norm

_NETWORKS = ((64, 64, 64), (64, 64), (48, 48), (32, 32), (24, 24), (16, 16), (16,), (8,))
_NETWORK_SHARE = 0.12
_FINE_SHARE = 0.75
_SPACINGS = (1, 2, 3, 4, 6, 8, 12, 16)


class Cells(NamedTuple):
    """A grid with one cell for each `spacing` x `spacing` texels."""

    spacing: int
    channels: int
    levels: int
    corners: bool


@dataclass(frozen=True)
class Brief:
    """What every layout for one material has in common."""

    maps: tuple[StoredMap, ...]
    conventions: dict[str, str]
    mips: bool
    hidden: tuple[int, ...] | None
    activation: Activation
    norm: Norm | None

    @property
    def size(self) -> tuple[int, int]:
        return max(it.width for it in self.maps), max(it.height for it in self.maps)

    @property
    def n_pixels(self) -> int:
        return math.prod(self.size)


def arrange(brief: Brief, grids: list[Cells], hidden: tuple[int, ...]) -> Texture:
    """Lay out the grids and the mip levels' readings.

    The larger levels share the grids. Each level that is smaller than the last grid has cells of
    its own, one for a texel, in a column at that grid's right.
    """
    width, height = brief.size
    sizes = [(-(-width // it.spacing), -(-height // it.spacing)) for it in grids]
    n_levels = max(width, height).bit_length() if brief.mips else 1
    n_sharing, (left, bottom) = grids[-1].spacing.bit_length(), sizes[-1]
    levels, top = [], 0
    for level in range(n_levels):
        readings = [_shared_reading(it.spacing, level) for it in grids]
        if level >= n_sharing:
            own_width, own_height = mip_size(width, height, level)
            readings[-1] = (1.0, left + 0.0625, top + 0.0625)
            top += own_height
            sizes[-1] = (max(sizes[-1][0], left + own_width), max(bottom, top))
        levels.append(Level(code=min(level, n_sharing), readings=tuple(readings)))
    fine = grids[0].spacing
    return Texture.model_validate(
        {
            "version": 1,
            "width": width,
            "height": height,
            "maps": brief.maps,
            "height_convention": brief.conventions.get("height", "height"),
            "normal_convention": brief.conventions.get("normal", "directx"),
            "grids": [
                Grid(width=w, height=h, channels=it.channels, levels=it.levels, corners=it.corners)
                for it, (w, h) in zip(grids, sizes, strict=True)
            ],
            "periods": (max(fine, 2), 2 * max(fine, 2), 4 * max(fine, 2)),
            "levels": levels,
            "hidden": hidden,
            "activation": brief.activation,
            "norm": brief.norm,
        }
    )


def _shared_reading(spacing: int, level: int) -> Reading:
    """Where a level's texels lie: at the centres of level 0's, so never on a cell's edge."""
    first = ((2**level - 1) // 2 + 0.5) / spacing
    return (2**level / spacing, first, first)


def choose_layout(brief: Brief, bits_per_pixel: float) -> Texture:
    n_bytes = int(bits_per_pixel * brief.n_pixels / 8)
    spacing = next((it for it in _SPACINGS if bits_per_pixel * it**2 >= 9), _SPACINGS[-1])
    best = None
    for fine in range(16, 1, -1):
        for coarse in range(16, fine - 1, -1):
            grids = [Cells(spacing, 5, fine, True), Cells(2 * spacing, 5, coarse, False)]
            best = arrange(brief, grids, brief.hidden or (64, 64))
            if packed_size(best) <= n_bytes:
                return best
    assert best
    return best

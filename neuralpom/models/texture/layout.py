"""Spending a number of bits: the grids' sizes and levels, and the network's width.

Many latents of few levels beat few of many, since training can choose among their roundings. So
there are four grids, from fine to coarse, and the bits decide their spacing.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from neuralpom.models.texture.description import (
    MAX_CELL_BITS,
    Level,
    Reading,
    StoredMap,
    Texture,
    mip_size,
)
from neuralpom.models.texture.packing import packed_size, section_sizes
from neuralpom.nn.field import Activation, Grid, Norm

_BITS_PER_LATENT = 1.85
_DESCRIPTION_SLACK = 16  # Bytes by which other numbers of levels may lengthen the description.


class Cells(NamedTuple):
    """A grid with one cell for each `spacing` x `spacing` texels, moved by `shift` texels."""

    spacing: int
    channels: int = 4
    levels: int = 2
    corners: bool = True
    shift: int = 0


Pattern = tuple[Cells, ...]


def _pyramid(*spacings: int) -> Pattern:
    """A grid with the spacing of the one before lies between that one's cells."""
    *fine, coarse = spacings
    grids = [Cells(it, shift=it // 2 * (it in fine[:index])) for index, it in enumerate(fine)]
    return (*grids, Cells(coarse, channels=8, corners=False))


_SPACINGS = (1, 2, 3, 4, 6, 8, 12, 16)
# These have the same channels, and so share their pipelines.
_PATTERNS = tuple(_pyramid(n, n * m, 2 * n, 4 * n) for n in _SPACINGS[1:] for m in (1, 2))
_PATTERNS = (_pyramid(1, 2, 2, 4), _pyramid(1, 2, 4, 8), *_PATTERNS)
# For small images, where the network's inputs would cost more than the grids.
_LEAN_PATTERNS = tuple(_pyramid(n, 2 * n) for n in _SPACINGS)
_BARE_PATTERNS = tuple((Cells(n, corners=False),) for n in _SPACINGS)

# The first design is taken whose header and network stay within its share of the file.
_DESIGNS = (
    (_PATTERNS, (64, 64), 0.08),
    (_PATTERNS, (48, 48), 0.12),
    (_PATTERNS, (32, 32), 0.2),
    (_LEAN_PATTERNS, (32, 32), 0.3),
    (_LEAN_PATTERNS, (16, 16), 0.5),
    (_LEAN_PATTERNS, (16,), 0.75),
    (_BARE_PATTERNS, (8,), 1.0),
)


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


def arrange(brief: Brief, grids: Pattern, hidden: tuple[int, ...]) -> Texture:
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
        readings = [_shared_reading(it, level) for it in grids]
        if level >= n_sharing:
            own_width, own_height = mip_size(width, height, level)
            readings[-1] = (1.0, left, top)
            top += own_height
            sizes[-1] = (max(sizes[-1][0], left + own_width), max(bottom, top))
        levels.append(Level(code=min(level, n_sharing) / 2, readings=tuple(readings)))
    period = max(grids[0].spacing, 2)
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
            "periods": (period, 2 * period, 4 * period)[: len(grids) - 1],
            "levels": levels,
            "hidden": hidden,
            "activation": brief.activation,
            "norm": brief.norm,
        }
    )


def propose_layouts(brief: Brief, bits_per_pixel: float, count: int = 1) -> list[Texture]:
    """Up to `count` layouts for a file of at most this size, the likeliest to be best first.

    If no file is that small, one whose grids alone are.
    """
    n_bytes = int(bits_per_pixel * brief.n_pixels / 8)
    for patterns, usual_hidden, share in _DESIGNS:
        hidden = brief.hidden or usual_hidden
        if _overhead(arrange(brief, patterns[-1], hidden)) <= share * n_bytes:
            fitted = [_fill(brief, pattern, hidden, n_bytes) for pattern in patterns]
            if layouts := sorted((it for it in fitted if it), key=_strain):
                return layouts[:count]
    sixteens = ([it._replace(levels=16) for it in pattern] for pattern in _LEAN_PATTERNS)
    grids = next(
        grids
        for grids in sixteens
        if sum(4 * it.channels / it.spacing**2 for it in grids) <= max(bits_per_pixel, 1)
    )
    return [arrange(brief, tuple(grids), brief.hidden or (16, 16))]


def bits_per_latent(texture: Texture) -> float:
    return 8 * _grid_bytes(texture) / sum(grid.n_latents for grid in texture.grids)


def _shared_reading(cells: Cells, level: int) -> Reading:
    """Where a level's texels lie: at the centres of level 0's, so never on a cell's edge."""
    first = ((2**level - 1) // 2 + 0.5 + cells.shift) / cells.spacing
    return (2**level / cells.spacing, first, first)


def _fill(brief: Brief, pattern: Pattern, hidden: tuple[int, ...], n_bytes: int) -> Texture | None:
    """The pattern with the levels that round least within `n_bytes`, if two each fit at all."""
    plain = arrange(brief, pattern, hidden)
    spare_bytes = n_bytes - _overhead(plain) - _DESCRIPTION_SLACK
    choices = [_efficient_levels(it.channels) for it in pattern]
    sizes = [
        np.ceil(grid.width * grid.height * np.array(list(options.values())) / 32) * 4
        for grid, options in zip(plain.grids, choices, strict=True)
    ]
    # A material's amplitude grows with its wavelength, which makes each grid's error count alike.
    errors = [
        cells.channels / np.array(list(options)) ** 2.0
        for cells, options in zip(pattern, choices, strict=True)
    ]
    fits = reduce(np.add.outer, sizes) <= spare_bytes
    if not fits.any():
        return None
    best = np.unravel_index(
        np.where(fits, reduce(np.add.outer, errors), np.inf).argmin(), fits.shape
    )
    grids = tuple(
        cells._replace(levels=list(options)[index])
        for cells, options, index in zip(pattern, choices, best, strict=True)
    )
    return arrange(brief, grids, hidden)


def _efficient_levels(channels: int) -> dict[int, int]:
    """For each size of cell, the most levels that it holds. Returns the bits by the levels."""
    most = {(levels**channels - 1).bit_length(): levels for levels in range(2, 257)}
    return {levels: n_bits for n_bits, levels in most.items() if n_bits <= MAX_CELL_BITS}


def _grid_bytes(texture: Texture) -> int:
    return sum(section_sizes(texture)[1:])


def _overhead(texture: Texture) -> int:
    """The bytes of the header and the network."""
    return packed_size(texture) - _grid_bytes(texture)


def _strain(texture: Texture) -> float:
    """How far the latents' bits lie from what usually does best."""
    bits_per_value = 8 * _grid_bytes(texture) / (texture.n_texels * texture.n_outputs)
    # Latents beyond about 0.6 for each of the texels' values are wasted.
    wanted = min(max(_BITS_PER_LATENT, bits_per_value / 0.6), 5)
    return abs(math.log(bits_per_latent(texture) / wanted))

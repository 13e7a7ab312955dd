"""Built-in materials that tile, so that there is something to train on without a download.

Each is a function of uv, so every size shows the same surface.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralpom.arrays import by_bands, in_threads, spans
from neuralpom.config import suggest
from neuralpom.data.images import Pixels
from neuralpom.errors import InputError

_Values = NDArray[np.floating[Any]]

# The height range in uv units that the normals show: gentler than parallax, as artists bake them.
_NORMAL_RELIEF = 0.025
_BAND_TEXELS = 2**19  # Each band draws the same random numbers again.


@dataclass(frozen=True)
class _Surface:
    height: _Values
    color: _Values
    roughness: _Values


class _Canvas:
    """Texel centres of some rows (`u` is a row and `v` a column), and seeded noise that tiles."""

    def __init__(self, size: int, rows: slice) -> None:
        centres = (np.arange(size, dtype=np.float32) + 0.5) / size
        self.u, self.v = centres[None, :], centres[rows, None]
        self._rng = np.random.default_rng(0)

    def random(self, *shape: int) -> _Values:
        return self._rng.random(shape, dtype=np.float32)

    def noise(self, n_across: int, n_down: int | None = None, n_octaves: int = 3) -> _Values:
        """Value noise in about [-0.5, 0.5], with so many cells in its coarsest octave."""
        total = np.zeros((self.v.size, self.u.size), np.float32)
        for octave in range(n_octaves):
            values = self.random((n_down or n_across) << octave, n_across << octave) - 0.5
            across = _stretch(values.T * 0.6 ** (octave + 1), self.u[0])
            total += _stretch(np.ascontiguousarray(across.T), self.v[:, 0])
        return total


def _stretch(values: _Values, centres: _Values) -> _Values:
    position = centres * len(values)
    cell = position.astype(np.intp)
    blend = _smoothstep(0, 1, position % 1)[:, None]
    return _mix(values[cell], values[(cell + 1) % len(values)], blend)


def _smoothstep(low: float, high: float, x: _Values) -> _Values:
    t: _Values = ((x - low) / (high - low)).clip(0, 1)
    return t * t * (3 - 2 * t)


def _mix(a: _Values | float, b: _Values | float, share: _Values) -> _Values:
    return a + (b - a) * share


def _tint(
    a: tuple[float, ...] | _Values, b: tuple[float, ...] | _Values, share: _Values
) -> _Values:
    return _mix(np.asarray(a, np.float32), np.asarray(b, np.float32), share[..., None])


def _courses(canvas: _Canvas, n_across: int, n_down: int) -> tuple[_Values, _Values, _Values]:
    """Staggered rows of blocks: x and y within each in [0, 1), and three random numbers for it."""
    y = canvas.v * n_down
    row = y.astype(np.intp)
    x = canvas.u * n_across + (row % 2).astype(np.float32) / 2
    return x % 1, y % 1, canvas.random(n_down, n_across, 3)[row, x.astype(np.intp) % n_across]


def _bricks(canvas: _Canvas) -> _Surface:
    x, y, luck = _courses(canvas, 4, 10)
    inset = np.minimum(np.minimum(x, 1 - x) / 4, np.minimum(y, 1 - y) / 10)
    brick = _smoothstep(0.004, 0.016, inset + 0.009 * canvas.noise(20))
    grain, stains = canvas.noise(48, n_octaves=2), canvas.noise(6)
    face = 0.75 + 0.18 * luck[..., 0] + 0.15 * (luck[..., 1] - 0.5) * (x - 0.5)
    height = _mix(0.2, face + 0.12 * canvas.noise(14), brick) + 0.05 * grain
    clay = _tint((0.47, 0.20, 0.14), (0.74, 0.41, 0.26), luck[..., 2] + stains)
    color = _tint((0.62, 0.59, 0.54), clay, _smoothstep(0.1, 0.5, brick))
    return _Surface(height, color * (1 + 0.4 * grain)[..., None], 0.95 - 0.2 * brick + 0.3 * stains)


def _cobbles(canvas: _Canvas) -> _Surface:
    n_cells = 6
    x = (canvas.u + 0.03 * canvas.noise(8, n_octaves=2)) * n_cells
    y = (canvas.v + 0.03 * canvas.noise(8, n_octaves=2)) * n_cells
    column, row = np.floor(x), np.floor(y)
    seeds = 0.15 + 0.7 * canvas.random(2, n_cells**2)
    nearest, second = np.full_like(x, 9), np.full_like(x, 9)
    stone = np.zeros(x.shape, np.intp)
    for dx, dy in np.ndindex(3, 3):
        i, j = column + (dx - 1), row + (dy - 1)
        cell = (j % n_cells * n_cells + i % n_cells).astype(np.intp)
        distance = np.hypot(i + seeds[0][cell] - x, j + seeds[1][cell] - y)
        stone = np.where(distance < nearest, cell, stone)
        second = np.minimum(second, np.maximum(nearest, distance))
        nearest = np.minimum(nearest, distance)
    luck = canvas.random(3, n_cells**2)[:, stone]
    gap = second - nearest
    dome = _smoothstep(-0.1, 0.38, gap) * (1 - 0.6 * nearest**2) * (0.8 + 0.2 * luck[0])
    grain = canvas.noise(24)
    is_stone = _smoothstep(0.04, 0.1, gap)
    rock = _tint((0.42, 0.44, 0.48), (0.66, 0.58, 0.48), luck[1]) * (0.8 + 0.3 * luck[2, ..., None])
    soil = _tint((0.25, 0.20, 0.14), (0.24, 0.33, 0.13), 0.5 + 2 * canvas.noise(4))
    color = _tint(soil, rock, is_stone) * (1 + 0.5 * grain)[..., None]
    return _Surface(np.maximum(dome, 0.2) + 0.07 * grain, color, 0.95 - 0.4 * dome + 0.3 * grain)


def _shingles(canvas: _Canvas) -> _Surface:
    x, y, luck = _courses(canvas, 8, 6)
    fibres = canvas.noise(56, 4, n_octaves=2)
    tip = 0.86 + 0.1 * luck[..., 0] - 0.5 * (x - 0.5) ** 2
    board = _smoothstep(0.01, 0.08, np.minimum(x, 1 - x)) * _smoothstep(0, 0.05, tip - y)
    # Each board rises from under the row above it.
    height = 0.2 + board * y * (0.65 + 0.15 * luck[..., 1]) + 0.06 * fibres
    wood = _tint((0.40, 0.27, 0.17), (0.62, 0.50, 0.38), luck[..., 2] + canvas.noise(5))
    color = wood * ((0.72 + 0.28 * board * y) * (1 + 0.7 * fibres))[..., None]
    return _Surface(height, color, 0.75 + 0.4 * fibres)


def _dunes(canvas: _Canvas) -> _Surface:
    phase = 2 * np.pi * (canvas.u + 9 * canvas.v + 1.6 * canvas.noise(3, n_octaves=2))
    ripple = 0.5 + 0.5 * np.sin(phase + 0.5 * np.cos(phase))
    grain = canvas.noise(64, n_octaves=2)
    height = ripple * (0.7 + 0.6 * canvas.noise(3)) + 0.5 * canvas.noise(2) + 0.015 * grain
    color = _tint((0.70, 0.53, 0.33), (0.87, 0.74, 0.52), ripple + grain)
    return _Surface(height, color, 0.85 + 0.2 * grain)


BUILTINS: dict[str, Callable[[_Canvas], _Surface]] = {
    "bricks": _bricks,
    "cobbles": _cobbles,
    "dunes": _dunes,
    "shingles": _shingles,
}


def make_maps(name: str, size: int) -> dict[str, Pixels]:
    """A built-in material's maps by role: 16-bit height, and the rest in 8 bits."""
    if name not in BUILTINS:
        raise InputError(
            f"data.builtin = {name!r} is not a built-in material.\n{suggest(name, BUILTINS)}"
        )

    def paint(rows: slice) -> tuple[_Values, Pixels, Pixels]:
        surface = BUILTINS[name](_Canvas(size, rows))
        return surface.height, _quantize(surface.color), _quantize(surface.roughness)

    bands = in_threads(paint, spans(size, _BAND_TEXELS // size))
    height, color, roughness = map(np.concatenate, zip(*bands, strict=True))
    height = (height - height.min()) / (np.ptp(height) or 1)
    falls = (
        (np.roll(height, 1, axis) - np.roll(height, -1, axis)) * (_NORMAL_RELIEF * size / 2)
        for axis in (1, 0)
    )
    return {
        "color": color,
        "normal": by_bands(_normal_colors, *falls),
        "height": _quantize(height, np.uint16),
        "occlusion": _quantize(_occlusion(height)),
        "roughness": roughness,
    }


def _normal_colors(fall_x: _Values, fall_y: _Values) -> Pixels:
    normal = np.dstack([fall_x, fall_y, np.ones_like(fall_x)])
    normal /= np.sqrt(1 + fall_x**2 + fall_y**2)[..., None]
    return _quantize(normal / 2 + 0.5)


def _occlusion(height: _Values) -> _Values:
    """Darker where a texel lies below its surroundings."""
    surroundings = height
    for share in (1 / 256, 1 / 128, 1 / 64):
        for axis in (0, 1):
            reach = round(share * len(height))
            sides = np.roll(surroundings, reach, axis) + np.roll(surroundings, -reach, axis)
            surroundings = (surroundings + sides) / 3
    below: _Values = np.maximum(surroundings - height, 0)
    return _mix(0.85, 1, height) - 0.9 * below


def _quantize(values: _Values, dtype: type[np.uint8 | np.uint16] = np.uint8) -> Pixels:
    return np.asarray(values.clip(0, 1) * np.iinfo(dtype).max + 0.5, dtype)

"""Parallax in float64, by brute force."""

import numpy as np
from hypothesis import strategies as st

from neuralpom.data.material import material_from_arrays
from neuralpom.data.surface import Surface

SIDES = [(1, 0), (-1, 0), (0, 1), (0, -1)]
SEEDS = st.integers(0, 2**32 - 1)


def surface_of(device, depth, depth_scale=0.05, softness=0.2, **maps):
    material = material_from_arrays("test", {"depth": np.asarray(depth, np.float32), **maps})
    return Surface(device, material, depth_scale, softness)


def hills(height, width, seed=0):
    """Smooth tiling noise, with a cliff."""
    rng = np.random.default_rng(seed)
    v, u = np.mgrid[:height, :width] / np.array([height, width])[:, None, None]
    waves = zip(rng.integers(-4, 5, (6, 2)), rng.random(6), strict=True)
    depth = sum(np.sin(2 * np.pi * (a * u + b * v + phase)) for (a, b), phase in waves)
    depth += 3 * (depth > 0.5)
    return (depth - depth.min()) / np.ptp(depth)


def bilinear(image, uv):
    height, width = image.shape[:2]
    position = uv * (width, height) - 0.5
    x, y = np.moveaxis(np.floor(position).astype(int), -1, 0)
    fx, fy = np.moveaxis(position % 1, -1, 0)[..., None]
    image = np.atleast_3d(image).astype(np.float64)
    return sum(
        wx * wy * image[(y + dy) % height, (x + dx) % width]
        for dy, wy in enumerate((1 - fy, fy))
        for dx, wx in enumerate((1 - fx, fx))
    )


def trace(depth_map, rays, depth_scale, softness, n_steps=1000):
    """Hits (n, 4): the shift in uv, the depth and the shadow."""
    uv, view, light, fade = np.hsplit(rays[:, :9].astype(np.float64), [2, 5, 8])
    scale = depth_scale * (1 - fade)
    slope = -scale * view[:, :2] / view[:, 2:]
    depths = np.linspace(0, 1 + 1e-9, n_steps + 1)
    gaps = bilinear(depth_map, uv[:, None] + slope[:, None] * depths[:, None])[..., 0] - depths
    inside = np.maximum(np.argmax(gaps <= 0, axis=1), 1)[:, None]
    above, below = (np.take_along_axis(gaps, index, 1) for index in (inside - 1, inside))
    depth = (inside - 1 + above / (above - below)) / n_steps

    lean = np.linalg.norm(light[:, :2], axis=1, keepdims=True)
    azimuth = light[:, :2] / lean
    start = 2 / np.linalg.norm(azimuth * depth_map.shape[::-1], axis=1, keepdims=True)
    reach = start + np.linspace(0, 1, n_steps) ** 2 * depth_scale / 0.06
    points = (uv + slope * depth)[:, None] + azimuth[:, None] * reach[..., None]
    rises = (depth - bilinear(depth_map, points)[..., 0]) * scale
    horizon = np.arctan((rises / reach).max(axis=1, keepdims=True).clip(0))
    shadow = np.clip((np.arctan2(light[:, 2:], lean) - horizon) / softness + 0.5, 0, 1)
    return np.hstack([slope * depth, depth, shadow])

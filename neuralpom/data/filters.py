"""Image filters on the convolution kernel: mip chains, normals from depth, and SSIM.

Integer images read as [0, 1]. A large image passes through the GPU in bands of rows.
"""

import math
from collections.abc import Iterator

import numpy as np

from neuralpom.arrays import Floats, by_bands, spans
from neuralpom.data.images import Pixels, full_scale, to_unit
from neuralpom.errors import InputError
from neuralpom.gpu import Buffer, Commands, Device, flat_dispatch
from neuralpom.nn.convolution import Convolution, Shape

EXACT_PSNR = 120.0
"""Stands for no error at all, since JSON has no infinity."""

BAND_BYTES = 64 << 20
"""Half of the least that Vulkan allows a buffer, which leaves room for a band's margins."""

_SSIM_TAPS, _SSIM_SIGMA = 11, 1.5
_SSIM_WORKGROUP = 128


def mip_chain(device: Device, image: Pixels) -> list[Floats]:
    """Every level of an (h, w) or (h, w, c) image, from itself down to 1 x 1.

    Sizes halve and round down, as in Vulkan. A texel is the mean of the area that it covers in the
    level before, so every level tiles as the image does and has the image's mean.
    """
    levels = [np.atleast_3d(_floats(image))]
    while levels[-1].nbytes > BAND_BYTES:
        levels.append(_halve_in_bands(device, levels[-1]))
    source = device.upload(levels[-1])
    with device.commands() as commands:
        smaller = record_mip_chain(device, commands, source, levels[-1].shape)
    levels += [buffer.read(np.float32, shape) for buffer, shape in smaller]
    return levels if image.ndim == 3 else [level[..., 0] for level in levels]


def stored_mip_chain(device: Device, image: Pixels) -> list[Pixels]:
    """`mip_chain`, rounded to the image's own type."""
    half = 0 if image.dtype.kind == "f" else 0.5

    def stored(rows: Floats) -> Pixels:
        return (rows * full_scale(image) + half).astype(image.dtype)

    return [image, *(by_bands(stored, level) for level in mip_chain(device, image)[1:])]


def record_mip_chain(
    device: Device, commands: Commands, source: Buffer, shape: Shape
) -> list[tuple[Buffer, Shape]]:
    """The levels below an (h, w, c) image that is on the GPU, and stays there."""
    levels = []
    while shape[:2] != (1, 1):
        source, shape = _halve(device, commands, source, shape, (0, shape[0]))
        levels.append((source, shape))
    return levels


def normals_from_depth(device: Device, depth: Pixels, depth_scale: float) -> Floats:
    """Unit normals (h, w, 3) of a tiling (h, w) depth map, with x along +u and y along +v (down).

    Depth 1 lies `depth_scale` uv units below depth 0. Slopes are Sobel's, whose smoothing across
    the slope softens the terraces of 8-bit maps.
    """
    height, width = depth.shape
    slope = np.outer([1, 2, 1], [-1, 0, 1]) * depth_scale / 8
    weights = np.stack([slope * width, slope.T * height, np.zeros((3, 3))])[:, None]
    lean = Convolution(
        device, weights, [0, 0, 1], padding=(0, 1, 0, 1), wrap=True, channels_last=True
    )
    normals = np.empty((height, width, 3), np.float32)
    for top, bottom in _bands(height, normals[0].nbytes):
        rows = _floats(depth[np.arange(top - 1, bottom + 1) % height])
        leaning = lean(rows[None, ..., None])[0]
        lengths = np.sqrt(np.einsum("yxc,yxc->yx", leaning, leaning))
        np.divide(leaning, lengths[..., None], out=normals[top:bottom])
    return normals


def psnr(mean_squared_error: float) -> float:
    """In decibels, where white is 1."""
    return min(-10 * math.log10(max(mean_squared_error, 1e-30)), EXACT_PSNR)


def ssim(device: Device, a: Pixels, b: Pixels) -> float:
    """The structural similarity of two (h, w) or (h, w, c) images in [0, 1]; 1 if they are equal.

    It is the mean over channels and over every 11 x 11 Gaussian window inside the image, as in
    Wang et al. 2004. An axis shorter than the window wraps.
    """
    if a.shape != b.shape:
        raise InputError(f"SSIM needs two images of one shape, not {a.shape} and {b.shape}.")
    margin = _SSIM_TAPS - 1
    a, b = np.atleast_3d(a, b)
    if min(a.shape[:2]) <= margin:
        pads = [(0, margin * (n <= margin)) for n in a.shape[:2]] + [(0, 0)]
        a, b = np.pad(a, pads, "wrap"), np.pad(b, pads, "wrap")
    height, width, n_channels = a.shape
    total = sum(
        _sum_ssim(device, _floats(a[top : bottom + margin]), _floats(b[top : bottom + margin]))
        for top, bottom in _bands(height - margin, 4 * width * max(n_channels, 4))
    )
    return float(total / ((height - margin) * (width - margin) * n_channels))


def _sum_ssim(device: Device, a: Floats, b: Floats) -> float:
    height, width, n_channels = a.shape
    n_texels, n_windows = height * width, (height - _SSIM_TAPS + 1) * (width - _SSIM_TAPS + 1)
    bell = np.exp(-0.5 * ((np.arange(_SSIM_TAPS) - _SSIM_TAPS // 2) / _SSIM_SIGMA) ** 2)
    bell /= bell.sum()
    blur_down = Convolution(device, bell.reshape(1, 1, -1, 1))
    blur_across = Convolution(device, bell.reshape(1, 1, 1, -1))
    moments, halfway = device.buffer(16 * n_texels), device.buffer(16 * n_texels)
    totals = device.buffer(4 * n_windows)
    find_moments = device.kernel("ssim_moments").bind(
        first=device.upload(a), second=device.upload(b), moments=moments
    )
    add_index = device.kernel("ssim_index").bind(moments=moments, totals=totals)
    groups = flat_dispatch(-(-n_texels // _SSIM_WORKGROUP))
    with device.commands() as commands:
        for channel in range(n_channels):
            commands.dispatch(
                find_moments, groups, n_texels=n_texels, n_channels=n_channels, channel=channel
            )
            shape = blur_down.record(commands, moments, (4, 1, height, width), halfway)
            blur_across.record(commands, halfway, shape, moments)
            commands.dispatch(add_index, groups, n_windows=n_windows)
    return float(totals.read(np.float32, n_windows).sum(dtype=np.float64))


def _halve(
    device: Device, commands: Commands, source: Buffer, shape: Shape, band: tuple[int, int]
) -> tuple[Buffer, Shape]:
    height, width, n_channels = shape
    is_even = height % 2 == width % 2 == 0
    weights = np.full((n_channels, 1, 2, 2), 0.25) if is_even else np.ones((n_channels, 1, 3, 3))
    pads = [0 if is_even else 2 if n == 1 else 1 for n in (height, width)]
    halving = Convolution(
        device,
        weights,
        strides=(2, 2),
        groups=n_channels,
        padding=(0, 0, *pads),
        channels_last=True,
        by_area=not is_even,
    )
    target = device.buffer(4 * max(height // 2, 1) * max(width // 2, 1) * n_channels)
    return target, halving.record(commands, source, (1, *shape), target, band)[1:]


def _halve_in_bands(device: Device, image: Floats) -> Floats:
    height, width, n_channels = image.shape
    half = np.empty((max(height // 2, 1), max(width // 2, 1), n_channels), np.float32)
    for top, bottom in _bands(len(half), 2 * image[0].nbytes):
        rows = image[2 * top : 2 * bottom + height % 2]
        with device.commands() as commands:
            target, shape = _halve(device, commands, device.upload(rows), rows.shape, (top, height))
        half[top:bottom] = target.read(np.float32, shape)
    return half


def _bands(n_rows: int, row_bytes: int) -> Iterator[tuple[int, int]]:
    return ((rows.start, rows.stop) for rows in spans(n_rows, BAND_BYTES // row_bytes))


def _floats(image: Pixels) -> Floats:
    return np.asarray(image, np.float32) if image.dtype.kind == "f" else by_bands(to_unit, image)

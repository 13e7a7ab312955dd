import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from neuralpom.data import filters
from neuralpom.errors import InputError


@pytest.fixture(params=["whole", "in bands"])
def banding(request, monkeypatch):
    if request.param == "in bands":
        monkeypatch.setattr(filters, "BAND_BYTES", 3000)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, dtype=np.float32)


def halve(image, axis):
    """Cut each texel into as many strips as there will be texels, and average the strips."""
    n = image.shape[axis]
    strips = np.moveaxis(image, axis, 0).astype(np.float64).repeat(max(n // 2, 1), axis=0)
    return np.moveaxis(strips.reshape(-1, n, *strips.shape[1:]).mean(axis=1), 0, axis)


def check_chain(device, image):
    levels = filters.mip_chain(device, image)
    assert len(levels) == max(image.shape[:2]).bit_length()
    expected = image
    for level in levels:
        assert (level.shape, level.dtype) == (expected.shape, np.float32)
        np.testing.assert_allclose(level, expected, rtol=0, atol=1e-6, equal_nan=False)
        expected = halve(halve(expected, 0), 1)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (70, 1, 2), (64, 96, 3), (67, 130, 9)])
def test_mip_levels_are_area_means(device, banding, shape):
    check_chain(device, noise(*shape))


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 4))
def test_mip_chain_takes_any_size(device, height, width, n_channels):
    check_chain(device, noise(height, width, n_channels))


def test_integer_images_read_as_fractions(device):
    levels = filters.mip_chain(device, np.array([[0, 255], [255, 255]], np.uint8))
    assert levels[-1].item() == pytest.approx(0.75)


def test_normals_match_an_analytic_surface(device, banding):
    v, u = np.meshgrid((np.arange(96) + 0.5) / 96, (np.arange(160) + 0.5) / 160, indexing="ij")
    depth = 0.5 + 0.3 * np.sin(2 * np.pi * u) + 0.2 * np.cos(2 * np.pi * v)
    # The surface is z = -0.1 * depth, so it faces where depth grows.
    slopes = [0.3 * np.cos(2 * np.pi * u), -0.2 * np.sin(2 * np.pi * v)]
    expected = np.dstack([*(0.1 * 2 * np.pi * slope for slope in slopes), np.ones_like(u)])
    expected /= np.linalg.norm(expected, axis=2, keepdims=True)

    normals = filters.normals_from_depth(device, depth, 0.1)

    # A central difference is short by (2 pi / 96)^2 / 6 of the slope.
    np.testing.assert_allclose(normals, expected, rtol=0, atol=2e-4, equal_nan=False)


def test_one_texel_is_flat(device):
    normal = filters.normals_from_depth(device, np.ones((1, 1), np.float32), 0.05)
    np.testing.assert_allclose(normal, [[[0, 0, 1]]], atol=1e-7)


def ssim_in_float64(a, b):
    bell = np.exp(-(np.arange(-5, 6) ** 2) / 4.5)
    window = np.outer(bell, bell) / bell.sum() ** 2

    def mean(image):
        return (sliding_window_view(image, (11, 11), (0, 1)) * window).sum(axis=(-2, -1))

    a, b = a.astype(np.float64), b.astype(np.float64)
    products, squares = mean(a) * mean(b), mean(a) ** 2 + mean(b) ** 2
    luminance = (2 * products + 1e-4) / (squares + 1e-4)
    structure = (2 * (mean(a * b) - products) + 9e-4) / (mean(a * a + b * b) - squares + 9e-4)
    return (luminance * structure).mean()


@pytest.mark.parametrize("shape", [(11, 11), (45, 70, 3)])
def test_ssim_matches_float64(device, banding, shape):
    a = 0.2 * noise(*shape)
    b = 0.7 * a + 0.1 * noise(*shape, seed=1)
    assert filters.ssim(device, a, b) == pytest.approx(ssim_in_float64(a, b), abs=1e-5)
    assert filters.ssim(device, a, a) == 1


def test_ssim_wraps_an_axis_shorter_than_its_window(device):
    a, b = noise(2, 20), noise(2, 20, seed=1)
    expected = ssim_in_float64(np.tile(a, (6, 1)), np.tile(b, (6, 1)))
    assert filters.ssim(device, a, b) == pytest.approx(expected, abs=1e-5)


def test_ssim_refuses_unequal_shapes(device):
    with pytest.raises(InputError, match="one shape"):
        filters.ssim(device, noise(12, 12), noise(12, 13))

import numpy as np
import pytest
from hypothesis import given, settings
from surface_reference import SEEDS, SIDES, bilinear, hills, surface_of, trace

from neuralpom.data.rays import DEPTH, FADE, LIGHT, OFFSET, SHADOW, UV, VIEW, draw_rays

SIZE, SCALE = 64, 0.1
CENTRES = (np.arange(SIZE) + 0.5) / SIZE


def facing(profile, side):
    """A map whose depth follows `profile` along `side`."""
    row = np.tile(profile[:: sum(side)], (SIZE, 1))
    return row if side[0] else row.T


def rays_along(side, positions, view_tangent=0.0, light_elevation=1.0):
    """Rays that travel towards `side`, lit from there."""
    side = np.array(side)
    rays = np.zeros((len(positions), 24), np.float32)
    rays[:, UV] = 0.3 * (side == 0) + positions[:, None] * side
    rays[:, VIEW] = np.r_[-view_tangent * side, 1] / np.hypot(view_tangent, 1)
    rays[:, LIGHT] = np.r_[np.cos(light_elevation) * side, np.sin(light_elevation)]
    return rays


def test_a_flat_map_has_no_parallax_and_no_shadow(device):
    hits = surface_of(device, np.zeros((1, 1))).trace(draw_rays(65, 0))
    np.testing.assert_array_equal(hits, np.tile([0, 0, 0, 1], (65, 1)))


@pytest.mark.parametrize("side", SIDES)
def test_a_plane_shifts_by_its_depth(device, side):
    profile = np.r_[0, 1, np.full(SIZE - 2, 0.6)]
    rays = rays_along(side, np.linspace(0.1, 0.6, 9), view_tangent=2)
    hits = surface_of(device, facing(profile, side), SCALE).trace(rays)
    expected = np.r_[0.6 * SCALE * 2 * np.array(side), 0.6]
    np.testing.assert_allclose(hits[:, :3], np.tile(expected, (9, 1)), atol=1e-5)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("tangent", [-1.5, 2])
def test_a_ramp_is_hit_where_the_lines_cross(device, side, tangent):
    entries, steepness = np.linspace(0.2, 0.7, 9), SIZE / (SIZE - 1)
    surface = surface_of(device, facing(np.linspace(0, 1, SIZE), side), SCALE)
    hits = surface.trace(rays_along(side, entries, tangent))
    expected = steepness * (entries - CENTRES[0]) / (1 - steepness * SCALE * tangent)
    np.testing.assert_allclose(hits[:, DEPTH], expected, atol=2e-5)


@pytest.mark.parametrize("side", SIDES)
def test_a_step_stops_rays_and_casts_a_shadow(device, side):
    surface = surface_of(device, facing(1.0 * (CENTRES < 0.5), side), SCALE)
    entries, top = np.linspace(0.1, 0.45, 30), CENTRES[SIZE // 2]
    hits = surface.trace(rays_along(side, entries, view_tangent=2))
    on_wall = (top - entries) * SIZE / (1 + 2 * SCALE * SIZE)
    np.testing.assert_allclose(hits[:, DEPTH], np.minimum(on_wall, 1), atol=2e-5)

    floor = np.linspace(0.12, 0.45, 30)
    hits = surface.trace(rays_along(side, floor, light_elevation=0.5))
    expected = np.clip((0.5 - np.arctan(SCALE / (top - floor))) / 0.2 + 0.5, 0, 1)
    assert expected.min() == 0 and expected.max() == 1
    np.testing.assert_allclose(hits[:, SHADOW], expected, atol=1e-3)


@settings(max_examples=3)
@given(SEEDS)
@pytest.mark.parametrize("shape", [(96, 96), (37, 150)])
def test_tracing_matches_float64(device, shape, seed):
    depth, rays = hills(*shape, seed), draw_rays(200, seed)
    rays[:, UV] = 5 * rays[:, UV] - 2
    rays[::2, FADE] = np.linspace(0, 1, 100)
    errors = np.abs(surface_of(device, depth, 0.15).trace(rays) - trace(depth, rays, 0.15, 0.2))
    # Either search can pass a corner that a ray only grazes.
    assert np.quantile(errors[:, :3].max(axis=1), 0.98) < 1e-3
    assert errors[:, :3].mean() < 2e-3
    assert errors[:, SHADOW].mean() < 0.005


@pytest.mark.parametrize("side", SIDES)
def test_the_tip_of_a_thin_ridge_stops_rays(device, side):
    surface = surface_of(device, facing(1.0 * (np.arange(SIZE) != 40), side), SCALE)
    depths = np.linspace(0.002, 0.1, 20)  # Where the rays reach the ridge's middle.
    hits = surface.trace(rays_along(side, CENTRES[40] - 2 * SCALE * depths, view_tangent=2))
    assert np.all(hits[:, DEPTH] < depths)


def test_a_ray_along_the_surface_finishes(device):
    rays = rays_along((1, 0), np.array([0.25]), view_tangent=1e6, light_elevation=0)
    hits = surface_of(device, facing(1.0 * (CENTRES < 0.5), (1, 0)), 1.0).trace(rays)
    assert 0.24 < hits[0, 0] < 0.27


def test_classical_marching_matches_float64(device):
    depth_map, rays, depths = hills(37, 50), draw_rays(500, 1), np.linspace(0, 1, 9)
    slope = -0.15 * rays[:, 2:4] / rays[:, 4:5]
    gaps = (
        bilinear(depth_map, rays[:, None, UV] + slope[:, None] * depths[:, None])[..., 0] - depths
    )
    inside = np.maximum(np.argmax(gaps <= 0, axis=1), 1)[:, None]
    above, below = (np.take_along_axis(gaps, index, 1) for index in (inside - 1, inside))
    expected = (inside - 1 + above / (above - below))[:, 0] / 8

    errors = np.abs(surface_of(device, depth_map, 0.15).march(rays, 8)[:, DEPTH] - expected)

    # Texture units round their weights, which now and then ends a march a step early or late.
    assert np.quantile(errors, 0.95) < 2e-3 and errors.mean() < 2e-3


def test_classical_marching_converges_on_the_truth(device):
    surface, rays = surface_of(device, hills(96, 96), 0.15), draw_rays(2000, 0)
    truth = surface.trace(rays)
    coarse, fine = (np.abs(surface.march(rays, n) - truth).mean(axis=0) for n in (8, 128))
    assert np.all(fine < coarse / 4)
    assert fine[DEPTH] < 2e-3 and fine[SHADOW] < 0.01


def test_sampled_records_hold_the_maps_at_the_hit(device):
    color = np.dstack([hills(16, 24, seed) for seed in range(3)]) * 0.2 + 0.4
    normal = np.dstack([color[..., 1], color[..., 0], np.ones((16, 24))])
    maps = {"color": color, "normal": normal, "ao": color[..., 2], "metalness": color[..., 1]}
    surface, n = surface_of(device, hills(48, 32), **maps), 4001
    buffer = device.buffer(96 * n)
    with device.commands() as commands:
        surface.sampler(0.5)(commands, buffer, n, 7)
    records = buffer.read(np.float32, (n, 24))

    for direction in (records[:, VIEW], records[:, LIGHT]):
        np.testing.assert_allclose(np.linalg.norm(direction, axis=1), 1, atol=1e-5)
        np.testing.assert_allclose(direction.mean(axis=0), [0, 0, 0.58], atol=0.03)
    assert 0.75 < np.mean(records[:, FADE] == 0) < 0.85 and records[:, FADE].max() > 0.99

    hits = surface.trace(records)
    at_hit = bilinear(color, records[:, UV] + hits[:, OFFSET])
    expected = np.c_[
        hits[:, OFFSET] * 0.16 / 0.05,
        hits[:, DEPTH],
        0.5 * (2 * at_hit[:, [1, 0]] - 1),
        at_hit[:, 2],
        hits[:, SHADOW],
        at_hit,
        0.04 + (at_hit - 0.04) * at_hit[:, 1:2],
        np.zeros((n, 2)),
    ]
    np.testing.assert_allclose(records[:, 9:], expected, atol=2e-3)  # Maps are half floats.


def test_shading_is_lambert_under_the_shadow(device):
    surface = surface_of(device, np.zeros((2, 2)), roughness=np.ones((1, 1)))
    rays = rays_along((1, 0), np.zeros(2), light_elevation=np.pi / 2)
    hits = np.array([[0, 0, 0, 0], [0, 0, 0, 1]], np.float32)
    albedo = 0.5**2.2
    expected = np.array([0.2 * albedo, 0.2 * albedo + 1.2 * (albedo + 0.04 / 4)]) ** (1 / 2.2)
    np.testing.assert_allclose(surface.shade(rays, hits), np.tile(expected, (3, 1)).T, atol=1e-3)

from dataclasses import replace
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest
import relief_reference
from hypothesis import given
from hypothesis import strategies as st
from surface_reference import SEEDS, bilinear, hills, surface_of

import neuralpom
from neuralpom.api.models import open_dataset
from neuralpom.data.images import write_image
from neuralpom.data.rays import FADE, FOOTPRINT, LIGHT, UV, VIEW, draw_rays
from neuralpom.data.surface import kernel_sampler
from neuralpom.models.parallax import hit_errors, hit_finder
from neuralpom.models.relief.packing import PackedDepth
from neuralpom.nn.field import Grid

# As deep, in texels, as a 256 x 256 map at the default depth_scale.
DATA = {"builtin": "shingles", "builtin_size": 128, "depth_scale": 0.1}
TRAIN = {"steps": 400, "batch_size": 2048}
STORED = Path(__file__).parent / "formats" / "relief-1.safetensors"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return neuralpom.train({"data": DATA, "train": TRAIN}, tmp_path_factory.mktemp("relief"))


@pytest.fixture(scope="module")
def surface(device, run):
    return open_dataset(run.model, None).surface(device, mips=True)


def train_on(heights, folder, *overrides, steps=150):
    (folder / "maps").mkdir()
    write_image(folder / "maps" / "it_height.png", heights)
    budget = [f"train.steps={steps}", "train.batch_size=2048"]
    return neuralpom.train(folder / "maps", folder / "run", overrides=[*budget, *overrides])


def test_it_learns_and_beats_marching_with_more_fetches(run, tmp_path):
    idle = {"steps": 1, "batch_size": 2048, "learning_rate": 0, "latent_learning_rate": 0}
    untrained = neuralpom.train({"data": DATA, "train": idle}, tmp_path).figures
    own, rival = run.figures, run.figures["methods"]["POM 16"]
    assert run.model.kind == "relief"
    assert own["hit_error"] < min(rival["hit_error"], untrained["hit_error"]) / 2
    assert own["shadow_error"] < min(rival["shadow_error"], untrained["shadow_error"]) / 1.5
    assert own["lit_psnr"] > rival["lit_psnr"] + 2
    assert f"as exact as POM with {own['equivalent_pom_steps']} steps" in own["summary"]
    assert neuralpom.evaluate(run.path)["methods"] == own["methods"]


def assert_matches_float64(model):
    rays = draw_rays(150, 3)
    rays[::2, FADE], rays[:, 9:] = np.linspace(0, 0.99, 75), np.nan
    depths, shadows, n_fetches = np.array([relief_reference.search(model, it) for it in rays]).T
    outputs = neuralpom.predict(model, rays)
    offsets = -0.16 * (depths * (1 - rays[:, FADE]) / rays[:, 4])[:, None] * rays[:, 2:4]
    errors = np.abs(np.hstack(list(outputs.values())) - np.c_[offsets, depths, shadows])
    # Texture units round their weights, which now and then flips a branch.
    assert np.all(np.quantile(errors, 0.95, axis=0) < [2e-3, 2e-3, 2e-3, 2e-2])
    assert np.all(errors.mean(axis=0) < [3e-3, 3e-3, 3e-3, 1e-2])
    return n_fetches.max()


def test_the_search_matches_float64_in_16_fetches(run):
    assert assert_matches_float64(neuralpom.load_model(run.path)) <= 16


def test_a_normalised_network_on_an_oblong_8_bit_map_matches_float64(tmp_path):
    heights = (hills(24, 70) * 147).astype(np.uint8)
    overrides = "model.norm=layer", "model.max_fetches=12", "data.depth_scale=0.15"
    run = train_on(heights, tmp_path, *overrides)
    assert run.model.arrays["relief_map"].shape == (24, 70, 4)
    assert run.figures["hit_error"] < run.figures["methods"]["POM 8"]["hit_error"]
    assert assert_matches_float64(run.model) == 12


def test_a_stored_model_still_opens():
    assert_matches_float64(neuralpom.load_model(STORED))


def test_a_model_from_a_newer_version_is_refused(run):
    newer = replace(run.model, details=run.model.details | {"version": 2})
    with pytest.raises(neuralpom.InputError, match="newer"):
        neuralpom.predict(newer, draw_rays(1, 0))


@pytest.mark.parametrize("shape", [(1, 1), (8, 8)])
def test_a_flat_map_is_exact(tmp_path, shape):
    run = train_on(np.full(shape, 90, np.uint8), tmp_path, steps=5)
    assert (run.figures["hit_error"], run.figures["shadow_error"]) == (0, 0)


def test_no_seam_shows_where_the_tile_wraps(device, run, surface):
    find_hits, rays = hit_finder(run.model, device), draw_rays(20_000, 4)
    for axis in (0, 1):
        before, after = rays.copy(), rays.copy()
        before[:, axis], after[:, axis] = 1 - 1e-6, -3
        jumps = hit_errors(surface, find_hits(before), find_hits(after))
        assert np.quantile(jumps, 0.99) < 0.01
        error = hit_errors(surface, find_hits(after), surface.trace(after)).mean()
        assert error < hit_errors(surface, surface.march(after, 16), surface.trace(after)).mean()


@pytest.mark.parametrize("fade", [0.5, 0.9, 1])
def test_fade_flattens_the_relief(device, run, surface, fade):
    rays = draw_rays(20_000, 5)
    rays[:, FADE] = fade
    hits, truth = hit_finder(run.model, device)(rays), surface.trace(rays)
    assert hit_errors(surface, hits, truth).mean() <= run.figures["hit_error"] * (1 - fade)
    depth_error, shadow_error = np.abs(hits - truth)[:, 2:].mean(axis=0)
    assert depth_error < 0.005 and shadow_error < run.figures["shadow_error"]


def test_a_far_surface_is_near_its_supersampled_truth_and_does_not_shimmer(device, run, surface):
    find_hits, footprint, rng = hit_finder(run.model, device), 8 / 128, np.random.default_rng(0)
    points = draw_rays(500, 6)
    points[:, VIEW], points[:, LIGHT] = (0.6, 0, 0.8), (0, -0.6, 0.8)
    samples = points.repeat(256, axis=0)
    samples[:, UV] += footprint * rng.uniform(-0.5, 0.5, (len(samples), 2))
    truth = surface.shade(samples, surface.trace(samples)).reshape(500, 256, 3).mean(axis=1)
    pixels = points.copy()
    pixels[:, FOOTPRINT] = footprint

    def colors(rays, shift=0.0):
        """The material's maps are filtered either way: only the model's mips are in question."""
        moved, shaded = rays.copy(), pixels.copy()
        moved[:, UV] = shaded[:, UV] = rays[:, UV] + shift
        return surface.shade(shaded, find_hits(moved))

    marched = surface.shade(pixels, surface.march(pixels, 64))
    error, marched_error = (np.sqrt(np.mean((it - truth) ** 2)) for it in (colors(pixels), marched))
    flicker, point_flicker = (
        np.std(colors(rays, footprint / 8) - colors(rays)) for rays in (pixels, points)
    )
    assert error < min(1.05 * marched_error, 0.08)  # Any search of a filtered map loses cracks.
    assert flicker < point_flicker / 2


def lessons(surface, name, n=3000):
    device = surface.device
    sampler = kernel_sampler(device.kernel(f"{name}_lessons"), surface.tracer, surface.geometry)
    buffer = device.buffer(32 * n)
    with device.commands() as commands:
        sampler(commands, buffer, n, 0)
    return np.hsplit(buffer.read(np.float32, (n, 8)).astype(np.float64), [4, 6, 7])


def test_a_step_lesson_ends_just_under_the_first_hit(device):
    depth_map = hills(64, 48)
    features, uv, root, divisor = lessons(surface_of(device, depth_map, 0.15), "step")
    start = bilinear(depth_map, uv) - features[:, 3:] ** 2
    lengths = root**2 * np.linspace(0, 1, 300)
    points = uv[:, None] + 0.15 * features[:, None, :2] * lengths[..., None]
    gaps = bilinear(depth_map, points)[..., 0] - start - features[:, 2:3] * lengths
    assert np.mean(gaps[:, -1] < 1e-3) > 0.99
    assert np.mean(np.all((gaps > -1e-3) | (lengths > root**2 - 0.026), axis=1)) > 0.97
    assert divisor.min() >= 1


def test_a_shadow_lesson_points_at_the_horizon(device):
    depth_map = hills(64, 64)
    features, uv, octave, divisor = lessons(surface_of(device, depth_map, 0.15), "shadow")
    reach = 2 / 64 * 2 ** np.c_[octave, np.tile(np.linspace(0, 6, 400), (len(uv), 1))]
    ahead = bilinear(depth_map, uv[:, None] + features[:, None, :2] * reach[..., None])[..., 0]
    elevations = np.arctan(0.15 * (bilinear(depth_map, uv) - ahead) / reach)[divisor[:, 0] < 100]
    assert len(elevations) > 500
    assert np.quantile(elevations.max(axis=1) - elevations[:, 0], 0.95) < 0.02


@given(SEEDS, st.integers(1, 255) | st.integers(256, 65535))
def test_packed_depth_is_exact_for_8_bits_and_nearly_so_for_16(seed, top):
    codes = np.r_[0, 1, top, np.random.default_rng(seed).integers(0, top + 1, 32)].reshape(5, 7)
    depth = (codes / top).astype(np.float32)
    packed = PackedDepth.of(depth)
    assert packed.n_free_channels == (3 if top < 256 else 2) or top > 60_000
    grid = Grid(width=3, height=2, channels=packed.n_free_channels, levels=256)
    latents = np.random.default_rng(seed).uniform(-1, 1, (2, 3, grid.channels)).astype(np.float32)
    texels = packed.beside(grid, latents) / 255
    np.testing.assert_allclose(texels @ packed.weights, depth, atol=1e-6 if top < 256 else 1e-5)
    centres = np.dstack(np.meshgrid((np.arange(7) + 0.5) / 7, (np.arange(5) + 0.5) / 5))
    stored = 2 * texels[..., : grid.channels] - 1
    np.testing.assert_allclose(stored, bilinear(latents, centres), atol=1.01 / 255)


def test_render_shows_the_model_close_to_the_truth(run):
    path = neuralpom.render(run.path.parent, width=64)
    assert path == run.path.parent / "render.png"
    panels = imageio.imread(path).astype(float).reshape(2, 48, 3, 64, 3)[:, 20:]  # No captions.
    truth, own, flat = panels[0, :, 0], panels[0, :, 1], panels[1, :, 0]
    assert np.abs(own - truth).mean() < np.abs(flat - truth).mean() / 4


def test_a_turntable_turns(run, tmp_path):
    frames = imageio.imread(
        neuralpom.render(run.model, tmp_path / "a.gif", turntable=True, width=32)
    )
    assert frames.shape[:3] == (48, 48, 96)
    assert np.abs(frames[0].astype(int) - frames[12]).mean() > 1


def test_a_texture_model_shades_the_model_panel_alone(run, tmp_path):
    data, train = {"builtin": "dunes", "builtin_size": 16}, {"steps": 30, "batch_size": 256}
    maps = neuralpom.train({"data": data, "model": {"kind": "texture"}, "train": train}, tmp_path)
    own, shaded = (
        imageio.imread(neuralpom.render(run.model, tmp_path / "a.png", width=32, maps=it))[:24]
        for it in (None, maps.path)
    )
    assert [np.any(it) for it in np.hsplit(own != shaded, 3)] == [False, True, False]
    assert imageio.imread(neuralpom.render(maps.path, width=32)).shape[1] >= 96


@pytest.mark.parametrize(
    "options, message",
    [
        ({"elevation": 5}, "--elevation is 5"),
        ({"distance": np.nan}, "--distance is nan"),
        ({"width": 0}, "--width is 0"),
        ({"pom_steps": 0}, "--pom-steps is 0"),
        ({"turntable": True, "output": "a.png"}, "gif"),
    ],
)
def test_render_refuses_bad_options(run, options, message):
    with pytest.raises(neuralpom.InputError, match=message):
        neuralpom.render(run.path, **options)


def test_render_leaves_source_maps_alone(tmp_path):
    run = train_on(np.zeros((2, 2), np.uint8), tmp_path, steps=1)
    with pytest.raises(neuralpom.InputError, match="one of the material's maps"):
        neuralpom.render(run.path, tmp_path / "maps" / "it_height.png")

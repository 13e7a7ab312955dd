"""The texture kind, from maps on disk to decoded images."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from packed_reference import PackedTexture

import neuralpom
from neuralpom.api.decode import decode_arrays
from neuralpom.config import DataConfig
from neuralpom.data.images import read_image, to_unit, write_image
from neuralpom.data.material import load_material
from neuralpom.errors import InputError
from neuralpom.models.texture import decoded_material, training
from neuralpom.models.texture.description import describe
from neuralpom.models.texture.packing import pack

SIZE = (40, 56)
y, x = np.indices(SIZE) / np.reshape(SIZE, (2, 1, 1)) * 2 * np.pi
WAVES = (np.dstack([np.sin(x + y), np.cos(2 * x), np.sin(x) * np.sin(2 * y)]) + 1) / 2
MAPS = {
    "wave_color.png": (WAVES * 255).astype(np.uint8),
    "wave_depth.png": (WAVES[..., 1:2] * 65535).astype(np.uint16),
    "wave_roughness.png": (WAVES[::2, ::2, :1] * 255).astype(np.uint8),
    "wave_metalness.png": np.full((*SIZE, 1), 77, np.uint8),
    "wave_emission.exr": np.expm1(7 * WAVES[..., ::-1]).astype(np.float16),
}


def write_maps(folder, maps):
    folder.mkdir()
    for name, pixels in maps.items():
        write_image(folder / name, pixels)
    return folder


def compress(material, output, steps=300, **model):
    config = {
        "data": {"material": str(material)},
        "model": {"kind": "texture", "bits_per_pixel": 20, "hidden": [16, 16], **model},
        "train": {"steps": steps, "batch_size": 1024},
    }
    return neuralpom.train(config, output)


@pytest.fixture(scope="module")
def material(tmp_path_factory):
    return write_maps(tmp_path_factory.mktemp("texture") / "wave", MAPS)


@pytest.fixture(scope="module")
def run(material):
    return compress(material, material.with_name("run"), steps=600, mips=True)


@pytest.fixture(scope="module")
def packed_file(run):
    (path,) = neuralpom.export(run.path, format="packed")
    return path


def test_figures_are_those_of_the_decoded_files(run, packed_file, tmp_path):
    neuralpom.decode(packed_file, tmp_path)

    errors = []
    for name, source in MAPS.items():
        result = read_image(tmp_path / name)
        assert (result.shape, result.dtype) == (source.shape, source.dtype)
        source, result = to_unit(source), to_unit(result)
        if name.endswith(".exr"):
            source, result = np.log1p([source, result]) / np.log1p(source.max())
        errors += list(np.square(source - result, dtype=float).mean(axis=(0, 1)))
    assert run.figures["psnr"] == pytest.approx(-10 * np.log10(np.mean(errors)), abs=0.01)
    color = run.figures["maps"]["wave_color"]
    assert color["psnr"] == pytest.approx(-10 * np.log10(np.mean(errors[:3])), abs=0.01)
    assert run.figures["bits_per_pixel"] == 8 * packed_file.stat().st_size / np.prod(SIZE) <= 20


def test_every_map_and_level_is_learned(run):
    for figures in run.figures["maps"].values():
        assert figures["psnr"] > 30
        assert 0.9 < figures["ssim"] <= 1
    assert [row["width"] for row in run.figures["mips"]] == [28, 14, 7, 3, 1]
    assert min(row["psnr"] for row in run.figures["mips"]) > 25


def test_a_constant_map_is_exact_and_costs_no_output(run):
    assert (decode_arrays(run.model)["wave_metalness"] == 77).all()
    assert describe(run.model).n_outputs == 8


def test_mip_levels_hold_the_means_of_their_texels(run, tmp_path):
    neuralpom.decode(run.model, tmp_path)

    means = MAPS["wave_color.png"].reshape(10, 4, 14, 4, 3).mean(axis=(1, 3))
    assert np.abs(read_image(tmp_path / "mip2" / "wave_color.png") - means).mean() < 8
    assert read_image(tmp_path / "mip2" / "wave_roughness.png").shape == (5, 7, 1)
    with pytest.raises(InputError, match="no mip level 6: the last is 5"):
        decode_arrays(run.model, 6)


def test_a_packed_file_is_judged_like_its_model(run, packed_file, material):
    assert neuralpom.evaluate(packed_file, data=material) == neuralpom.evaluate(run.path)
    with pytest.raises(InputError, match="--data"):
        neuralpom.evaluate(packed_file)


def test_another_material_is_not_compared(run, tmp_path):
    other = write_maps(tmp_path / "other", {"wave_color.png": MAPS["wave_color.png"][:8]})
    with pytest.raises(InputError, match="has no map like wave_color, which is 56 x 40"):
        neuralpom.evaluate(run.model, data=other)


def test_predict_gives_the_texel_under_each_uv(run):
    predictions = neuralpom.predict(run.model, np.array([[3.5 / 56, 1 + 9.5 / 40], [-1e-20, 0]]))

    expected = to_unit(decode_arrays(run.model)["wave_color"][[9, 0], [3, 0]])
    np.testing.assert_array_equal(predictions["wave_color"], expected)


def test_the_decoded_material_keeps_its_conventions(run, material, device):
    source, result = (
        load_material(DataConfig(material=material)),
        decoded_material(run.model, device),
    )

    assert np.abs(result.depth - source.depth).mean() < 0.03
    for role in ("color", "roughness", "metalness"):
        assert np.abs(result.values(role) - source.values(role)).mean() < 0.03


def test_the_preview_shows_source_result_and_error(run):
    picture = read_image(run.path.with_name("preview.png")).astype(int)

    source, result, error = (picture[24:182, left : left + 256] for left in (0, 260, 520))
    np.testing.assert_array_equal(source[-1, -1], MAPS["wave_color.png"][-1, -1])
    assert picture[:24, 520:].max() == 255  # The captions are above those rows.
    assert error.any()
    np.testing.assert_array_equal(error, np.minimum(8 * np.abs(source - result), 255))


def test_decode_replaces_only_its_own_images(run, packed_file, material, tmp_path):
    before = {path: path.read_bytes() for path in material.iterdir()}
    for model in (run.model, packed_file):
        with pytest.raises(InputError, match="source map"):
            neuralpom.decode(model, material)
    assert {path: path.read_bytes() for path in material.iterdir()} == before

    assert neuralpom.decode(packed_file, tmp_path) == neuralpom.decode(packed_file, tmp_path)
    for name in ("wave_color.jpg", "mip1/wave_color.png"):
        write_image(tmp_path / name, MAPS["wave_color.png"])
        with pytest.raises(InputError, match=f"{name}: is not from an earlier decode"):
            neuralpom.decode(packed_file, tmp_path)
        (tmp_path / name).unlink()


def test_only_texture_models_decode(run, tmp_path):
    with pytest.raises(InputError, match="This is a pom model"):
        neuralpom.decode(replace(run.model, kind="pom"), tmp_path)


def test_weights_move_quality_between_maps(material, tmp_path):
    def psnrs(name, weights):
        figures = compress(material, tmp_path / name, mips=True, weights=weights).figures["maps"]
        return np.array([figures[stem]["psnr"] for stem in ("wave_color", "wave_roughness")])

    gain = psnrs("color", {"wave_color": 1000}) - psnrs("roughness", {"roughness": 1000})
    assert gain[0] > 2
    assert gain[1] < -2


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"weights": {"colour": 2}}, "model.weights.colour names no map.*\nDid you mean color"),
        ({"weights": {"color": -1}}, "model.weights.color"),
        ({"bits_per_pixel": 21}, "model.bits_per_pixel"),
        ({"hidden": [256]}, "model.hidden"),
    ],
)
def test_bad_settings_are_refused(material, tmp_path, model, message):
    with pytest.raises(InputError, match=message):
        compress(material, tmp_path, **model)


@pytest.mark.parametrize(("height", "width"), [(1, 1), (94, 94), (1023, 1024)])
def test_awkward_sizes_round_trip(tmp_path, caplog, height, width):
    ramp = np.add.outer(np.linspace(40, 120, height), np.linspace(0, 100, width)).astype(np.uint8)
    material = write_maps(tmp_path / "ramp", {"ramp_height.png": ramp})
    config = {
        "data": {"material": str(material)},
        "model": {"kind": "texture", "bits_per_pixel": 2, "hidden": [8], "activation": "relu"},
        "train": {"steps": 100, "batch_size": 16 * height},
    }
    with caplog.at_level(logging.WARNING):
        run = neuralpom.train(config, tmp_path / "run")

    (result,) = decode_arrays(run.model).values()
    assert result.shape == (height, width, 1)
    assert np.abs(result[..., 0] - ramp.astype(int)).mean() <= ramp.std() / 2
    assert (len(pack(run.model)) > height * width / 4) == ("no room" in caplog.text) == (width == 1)
    if width < 100:
        assert (
            np.abs(PackedTexture(pack(run.model)).level()["ramp_height"] * 255 - result).max() <= 1
        )


def test_a_target_psnr_is_reached_with_fewer_bits(run, material, tmp_path):
    figures = compress(material, tmp_path, steps=200, mips=True, target_psnr=24).figures

    assert figures["psnr"] >= 24
    assert figures["packed_bytes"] < run.figures["packed_bytes"]


def test_a_target_out_of_reach_keeps_the_best_and_says_so(material, tmp_path, caplog):
    figures = compress(material, tmp_path, steps=8, mips=True, target_psnr=90).figures

    assert "target_psnr = 90 is out of reach" in caplog.text
    assert 18 < figures["bits_per_pixel"] <= 20


def test_the_layout_that_wins_its_trial_gets_the_full_run(material, tmp_path, monkeypatch):
    tried = []

    def second_is_best(self, model):
        tried.append(describe(model).grids)
        return 50 if len(tried) == 2 else 20

    monkeypatch.setattr(training, "_FEWEST_TRIAL_STEPS", 1)
    monkeypatch.setattr(training.Compressor, "psnr", second_is_best)
    run = compress(material, tmp_path, steps=40, mips=True)

    assert len(set(tried)) == 3
    assert describe(run.model).grids == tried[1]
    assert run.figures["samples"] == (3 + 40) * 1024


@pytest.mark.parametrize("size", [(1, 300), (3, 2)])
def test_sixteen_channels_of_a_thin_material_round_trip(tmp_path, size):
    rng = np.random.default_rng(0)
    counts = {"color": 4, "normal": 3, "emission": 3, "specular": 3, "arm": 3}
    maps = {f"a_{it}.png": rng.integers(0, 255, (*size, n), np.uint8) for it, n in counts.items()}
    model = compress(write_maps(tmp_path / "a", maps), tmp_path / "run", steps=5, mips=True).model

    reference = PackedTexture(pack(model))
    for level in (0, max(size).bit_length() - 1):
        for stem, result in decode_arrays(model, level).items():
            assert np.abs(reference.level(level)[stem] * 255 - result).max() <= 1
    assert describe(model).n_outputs == 16

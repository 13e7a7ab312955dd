"""Materials give the right values, however their maps were saved."""

import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from neuralpom.config import DataConfig, load_config
from neuralpom.data.images import read_image, write_image
from neuralpom.data.material import load_material
from neuralpom.data.orientation import decide
from neuralpom.data.procedural import BUILTINS, make_maps
from neuralpom.errors import InputError, RunError

GREY = np.random.default_rng(0).integers(3, 250, (6, 9), dtype=np.uint8)
RGB = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])


def load(folder, *overrides, **maps):
    folder.mkdir(exist_ok=True)
    for word, pixels in maps.items():
        write_image(folder / f"m_{word}{'.exr' if pixels.dtype.kind == 'f' else '.png'}", pixels)
    return load_material(load_config(folder, overrides).data)


def png(pixels, *extra_chunks, size=None):
    """A PNG file, made without the library under test."""
    pixels = np.atleast_3d(pixels)
    height, width, n_channels = pixels.shape
    color_type = (0, 4, 2, 6)[n_channels - 1]
    header = struct.pack(">IIBB3x", *(size or (width, height)), 8 * pixels.itemsize, color_type)
    rows = b"".join(b"\0" + row.astype(row.dtype.newbyteorder(">")).tobytes() for row in pixels)
    chunks = [b"IHDR" + header, *extra_chunks, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def with_alpha(pixels):
    return np.dstack([pixels, GREY[::-1, ::-1]])


def as_rgb(pixels):
    return np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels


def save_palette(path, pixels):
    colors, indices = np.unique(as_rgb(pixels).reshape(-1, 3), axis=0, return_inverse=True)
    image = Image.fromarray(indices.reshape(GREY.shape).astype(np.uint8))
    image.putpalette(colors.tobytes())
    image.save(path)


GAMMA = b"gAMA" + struct.pack(">I", 45455)
SAVERS = {
    "16.png": lambda path, pixels: path.write_bytes(png(pixels * np.uint16(257))),
    "rgb16.png": lambda path, pixels: path.write_bytes(png(as_rgb(pixels) * np.uint16(257))),
    "alpha.png": lambda path, pixels: path.write_bytes(png(with_alpha(pixels), GAMMA)),
    "rgba.png": lambda path, pixels: path.write_bytes(png(with_alpha(as_rgb(pixels)))),
    "gamma.png": lambda path, pixels: path.write_bytes(png(pixels, GAMMA)),
    "really_png.jpg": lambda path, pixels: path.write_bytes(png(pixels)),
    "palette.png": save_palette,
    "plain.tga": lambda path, pixels: Image.fromarray(pixels).save(path),
    "alpha.tga": lambda path, pixels: Image.fromarray(with_alpha(pixels)).save(path),
    "top_down.tga": lambda path, pixels: Image.fromarray(pixels).save(
        path, orientation=1, compression="tga_rle"
    ),
    "plain.bmp": lambda path, pixels: Image.fromarray(pixels).save(path),
    "lzw.tif": lambda path, pixels: Image.fromarray(pixels).save(path, compression="tiff_lzw"),
    "alpha.tiff": lambda path, pixels: Image.fromarray(with_alpha(pixels)).save(path),
    "lossless.webp": lambda path, pixels: Image.fromarray(pixels).save(path, lossless=True),
    "float.exr": lambda path, pixels: write_image(path, pixels / np.float32(255)),
}


@pytest.mark.parametrize("form", SAVERS)
def test_every_lossless_form_gives_the_same_values(tmp_path, form):
    maps = {"height": GREY, "color": RGB, "normal": RGB | np.uint8([0, 0, 192]), "roughness": GREY}
    conventions = ("data.normal_convention=directx", "data.height_convention=height")
    plain = load(tmp_path / "plain", *conventions, **maps)
    for word, pixels in maps.items():
        SAVERS[form](tmp_path / f"m_{word}.{form.split('.')[1]}", pixels)

    material = load(tmp_path, *conventions)

    np.testing.assert_array_equal(plain.values("color"), RGB / np.float32(255))
    np.testing.assert_allclose(plain.depth, (GREY.max() - GREY) / np.ptp(GREY), atol=1e-6)
    np.testing.assert_array_equal(material.depth, plain.depth, strict=True)
    for role in ("color", "normal", "roughness"):
        np.testing.assert_array_equal(material.values(role), plain.values(role), strict=True)


@pytest.mark.parametrize("n_channels", [1, 2, 3, 4])
def test_the_lowest_of_16_bits_makes_the_whole_relief(tmp_path, n_channels):
    steps = np.arange(6, dtype=np.uint16).reshape(2, 3)
    (tmp_path / "m_height.png").write_bytes(png(np.dstack([30000 + steps] * n_channels)))

    np.testing.assert_allclose(load(tmp_path).depth, 1 - steps / 5, atol=1e-3)


@pytest.mark.parametrize("n_channels", [1, 2, 3, 4])
@pytest.mark.parametrize("name, dtype", [("a.png", "u1"), ("a.png", "u2"), ("é.exr", "f2")])
def test_written_images_read_back_exactly(tmp_path, name, dtype, n_channels):
    pixels = np.random.default_rng(0).uniform(0, 255, (3, 5, n_channels)).astype(dtype)

    write_image(tmp_path / name, pixels)

    np.testing.assert_array_equal(read_image(tmp_path / name), pixels, strict=True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_an_image_that_cannot_be_written_is_reported(tmp_path):
    with pytest.raises(RunError, match="could not be written"):
        write_image(tmp_path / "gone" / "a.png", GREY)


def test_absent_maps_are_neutral_and_sizes_may_differ(tmp_path):
    material = load(tmp_path, height=np.full((4, 2), 9, np.uint8), color=GREY)

    assert (material.width, material.height) == (2, 4)
    assert material.values("normal").tolist() == [[[0, 0]]]
    assert material.depth.tolist() == [[0, 0]] * 4
    assert material.values("color").shape == (6, 9, 3)
    assert [material.values("occlusion").item(), material.values("metalness").item()] == [1, 0]
    assert "derived from the height" in material.decisions[-1]


def test_packed_maps_are_unpacked_and_gloss_is_inverted(tmp_path):
    arm = load(tmp_path / "arm", arm=RGB)
    unity = load(tmp_path / "unity", MaskMap=with_alpha(RGB))
    gloss = load(tmp_path / "gloss", gloss=255 - GREY, orm=RGB)

    unit = RGB / np.float32(255)
    np.testing.assert_array_equal(
        np.dstack([arm.values("occlusion"), arm.values("roughness"), arm.values("metalness")]), unit
    )
    np.testing.assert_array_equal(
        np.dstack([unity.values("metalness"), unity.values("occlusion")]), unit[..., :2]
    )
    np.testing.assert_allclose(
        unity.values("roughness"), 1 - GREY[::-1, ::-1, None] / 255, atol=1e-7
    )
    np.testing.assert_array_equal(gloss.values("roughness"), unit[..., :1])


def test_float_maps_are_clipped_for_shading_but_not_for_compression(tmp_path):
    values = np.float16([[-0.5, 0.25, 7]])
    signed = np.float32([[[-0.6, 0.48, 0.64]]])
    material = load(tmp_path, rough=values, height=values, nor_gl=signed)

    assert material.values("roughness").tolist() == [[[0], [0.25], [1]]]
    np.testing.assert_allclose(material.depth, [[1, 0.9, 0]])
    np.testing.assert_array_equal(material.values("normal"), signed[..., :2] * (1, -1))
    np.testing.assert_array_equal(material.images[-1].pixels[..., 0], values, strict=True)


def test_a_normal_map_needs_no_blue(tmp_path):
    normal = load(tmp_path, NormalDX=np.uint8([[[204, 51, 0]]])).values("normal")

    np.testing.assert_allclose(normal, [[[0.6, -0.6]]], atol=1e-6)


def test_images_keep_what_is_stored_and_nothing_more(tmp_path):
    opaque = np.dstack([RGB, np.full_like(GREY, 255)])
    write_image(tmp_path / "extra.png", with_alpha(RGB))
    material = load(
        tmp_path,
        "data.maps.flow=extra.png",
        color=opaque,
        nor_gl=opaque,
        gloss=with_alpha(as_rgb(GREY)),
        opacity=with_alpha(np.full_like(RGB, 255)),
    )

    assert [(image.stem, image.roles, image.pixels.tolist()) for image in material.images] == [
        ("m_color", ("color",) * 3, RGB.tolist()),
        ("m_nor_gl", ("normal",) * 3, RGB.tolist()),
        ("m_gloss", ("gloss",), GREY[..., None].tolist()),
        ("m_opacity", ("opacity",), GREY[::-1, ::-1, None].tolist()),
        ("extra", ("flow", "flow", "flow", "alpha"), with_alpha(RGB).tolist()),
    ]


def test_only_the_use_that_cannot_work_is_refused(tmp_path):
    maps = dict.fromkeys(["color", "normal", "arm", "emission", "specular", "sss"], RGB)
    material = load(tmp_path, **maps)

    assert material.values("color").shape == RGB.shape
    with pytest.raises(InputError, match=r"(?s)no height map.*m_color\.png.*data\.maps\.height"):
        _ = material.depth
    with pytest.raises(InputError, match=r"(?s)18 channels.*m_sss\.png \(3\).*=false"):
        _ = material.images
    assert len(load(tmp_path, "data.maps.emission=false").images) == 5


@pytest.mark.parametrize("is_depth", [False, True])
@pytest.mark.parametrize("is_opengl", [False, True])
@pytest.mark.parametrize("word", ["normal", "NormalDX", "NormalGL"])
def test_slopes_decide_the_conventions_whatever_the_names(tmp_path, is_depth, is_opengl, word):
    maps = make_maps("cobbles", 64)
    height, normal = maps["height"][::2, ::2], maps["normal"]
    expected = load(tmp_path / "plain", height=height, normal=normal)
    flipped = {word: normal ^ np.uint8([0, 255 * is_opengl, 0])}

    material = load(tmp_path, disp=~height if is_depth else height, **flipped)

    np.testing.assert_array_equal(material.depth, expected.depth)
    np.testing.assert_array_equal(material.values("normal"), expected.values("normal"))
    assert ("depth map" in material.decisions[0]) == is_depth
    assert ("OpenGL" in material.decisions[1]) == is_opengl
    # In the tangent frame, normals lean the way that depth grows.
    for axis, lean in (
        (1, material.values("normal")[::2, ::2, 0]),
        (0, material.values("normal")[::2, ::2, 1]),
    ):
        assert np.corrcoef(np.gradient(material.depth, axis=axis).flat, lean.flat)[0, 1] > 0.6


def test_planks_are_oriented_by_their_one_slope_and_the_normal_maps_name(tmp_path):
    phase = np.linspace(0, 8 * np.pi, 64, dtype=np.float32)[:, None].repeat(64, 1)
    green_up = np.dstack([0 * phase, 0.5 * np.cos(phase), 1 + 0 * phase]) / 2 + 0.5

    material = load(tmp_path, disp=-np.sin(phase), nor_gl=green_up)

    assert [verdict.convention for verdict in material.conventions.values()] == ["depth", "opengl"]


def test_unrelated_maps_fall_back_on_names_and_the_config_wins(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64), dtype=np.uint8)
    named = load(tmp_path, depth=noise, NormalDX=make_maps("bricks", 64)["normal"])
    forced = load(tmp_path, "data.height_convention=height", "data.normal_convention=opengl")

    assert all("its name says so" in sentence for sentence in named.decisions)
    np.testing.assert_allclose(named.depth, noise / 255, atol=1e-6)
    np.testing.assert_allclose(forced.depth, 1 - named.depth, atol=1e-6)
    np.testing.assert_allclose(forced.values("normal"), named.values("normal") * (1, -1), atol=1e-6)


def test_only_a_strong_correlation_overrules_a_name():
    weak, strong = (decide((0.9, y), ("auto", "auto"), (None, "opengl"))[1] for y in (0.3, 0.6))

    assert (weak.convention, strong.convention) == ("opengl", "directx")
    assert "despite its name" in strong.reason


def test_the_fingerprint_follows_content_and_decisions_but_not_place(tmp_path):
    fingerprint = load(tmp_path / "a", height=GREY).fingerprint

    assert load(tmp_path / "b", height=GREY).fingerprint == fingerprint
    assert load(tmp_path / "b", "data.height_convention=depth").fingerprint != fingerprint
    assert load(tmp_path / "c", height=GREY + 1).fingerprint != fingerprint
    assert load(tmp_path / "d", ao=GREY).fingerprint != fingerprint


@pytest.mark.parametrize(
    "content, message",
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (b"", "damaged"),
        (b"<html>Not found</html>", "not an image"),
        (png(GREY, size=(8193, 4)), "8193 x 4, but the limit is 8192"),
        (png(GREY, size=(16384, 16384)), "16384 x 16384, but the limit is 8192"),
    ],
    ids=range(5),
)
def test_a_bad_header_is_refused_before_any_decoding(tmp_path, content, message):
    (tmp_path / "m_color.jpg").write_bytes(content)

    with pytest.raises(InputError, match=rf"(?s)m_color\.jpg.*{message}"):
        load(tmp_path)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tga", ".tif", ".exr", ".bmp"])
def test_a_half_downloaded_map_is_refused(tmp_path, capfd, suffix):
    path = tmp_path / f"m_color{suffix}"
    write_image(path, make_maps("bricks", 64)["color"])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])

    with pytest.raises(InputError, match="cut short"):
        _ = load(tmp_path).values("color")
    assert not capfd.readouterr().err


def test_a_png_damaged_anywhere_gives_one_message_or_its_pixels(tmp_path, capfd):
    path, content = tmp_path / "a.png", png(GREY[:4, :4])
    for place in range(len(content)):
        for rest in (b"", bytes([content[place] ^ 16]) + content[place + 1 :]):
            path.write_bytes(content[:place] + rest)
            with suppress(InputError):
                np.testing.assert_array_equal(read_image(path)[..., 0], GREY[:4, :4])
    assert not capfd.readouterr().err


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_damaged_metadata_does_no_harm(tmp_path, suffix):
    flat = Image.fromarray(np.full((8, 8, 3), 51, np.uint8))
    flat.save(tmp_path / f"m_color{suffix}", icc_profile=b"no profile" * 20)

    np.testing.assert_allclose(load(tmp_path).values("color"), 0.2, atol=1e-6)


def test_a_normal_map_called_bump_is_not_taken_for_heights(tmp_path):
    with pytest.raises(InputError, match=r"data\.maps\.normal=.m_bump\.png"):
        _ = load(tmp_path, bump=make_maps("dunes", 64)["normal"]).depth

    assert load(tmp_path, "data.maps.normal=m_bump.png").values("normal").shape == (64, 64, 2)


def test_a_pixel_that_is_not_a_number_is_located(tmp_path):
    with pytest.raises(InputError, match="x = 1, y = 0"):
        _ = load(tmp_path, height=np.float32([[0, np.nan]])).depth


@settings(max_examples=60)
@given(suffix=st.sampled_from([".png", ".jpg", ".tga", ".tif", ".exr"]), data=st.data())
def test_a_corrupt_map_gives_a_valid_depth_or_a_message(tmp_path_factory, suffix, data):
    path = tmp_path_factory.mktemp("corrupt") / f"m_height{suffix}"
    write_image(path, GREY)
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)

    try:
        depth = load(path.parent).depth
    except InputError as error:
        assert path.name in str(error)
    else:
        assert depth.min() == 0 and depth.max() <= 1


@pytest.mark.parametrize("name", BUILTINS)
def test_builtins_are_seeded_and_tile(name):
    material, again = (load_material(DataConfig(builtin=name, builtin_size=128)) for _ in range(2))

    assert material.fingerprint == again.fingerprint
    assert (material.depth.min(), material.depth.max()) == (0, 1)
    assert sum(len(image.roles) for image in material.images) == 9
    for depth in (material.depth, material.depth.T):
        steps = np.abs(depth - np.roll(depth, 1, axis=0)).mean(axis=1)
        assert steps[0] <= 1.2 * steps[1:].max()  # The seam is like any other row.
    assert load_material(DataConfig(builtin=name, builtin_size=1)).depth.tolist() == [[0]]


def test_a_misspelt_builtin_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean bricks"):
        load_material(DataConfig(builtin="brick"))

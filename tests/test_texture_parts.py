"""The packed format, the layouts and the kernels of the texture kind, without training."""

import math
import re
import struct
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from packed_reference import PackedTexture

from neuralpom.data.images import to_unit
from neuralpom.data.material import material_from_arrays
from neuralpom.errors import InputError
from neuralpom.models.texture import decoding
from neuralpom.models.texture.budget import fitting
from neuralpom.models.texture.layout import Brief, Cells, arrange, propose_layouts
from neuralpom.models.texture.maps import describe_maps, enlarged, reduced
from neuralpom.models.texture.packing import (
    as_stored,
    load_packed,
    pack,
    pack_cells,
    packed_size,
    texture_model,
    unpack_cells,
)
from neuralpom.models.texture.sizing import FEWEST_BITS, search_bits
from neuralpom.models.texture.texels import Targets, source_levels
from neuralpom.nn.field import Grid, Norm
from neuralpom.nn.plan import Plan

FORMATS = Path(__file__).with_name("formats")
GRIDS = (Cells(3, 5, 7, shift=1), Cells(6, 4, 256, corners=False))
rng = np.random.default_rng(0)
BYTE_MAPS = {
    "color": rng.integers(0, 255, (21, 37, 4), np.uint8),
    "roughness": rng.integers(9, 99, (21, 37), np.uint8),
}
MIXED_MAPS = BYTE_MAPS | {
    "height": rng.integers(0, 65535, (21, 37), np.uint16),
    "emission": rng.uniform(-3, 40, (21, 37, 3)).astype(np.float32),
}


def brief_for(arrays, **changes):
    maps, _ = describe_maps(material_from_arrays("noise", arrays), {}, "test")
    return replace(Brief(maps, {}, True, None, "gelu", None), **changes)


def random_model(**changes):
    texture = arrange(brief_for(MIXED_MAPS, **changes), GRIDS, (16, 12))
    field, rng = texture.field(), np.random.default_rng(1)
    parameters = {
        name: rng.uniform(-1, 1, shape).astype(np.float32) / (3 if "weight" in name else 1)
        for name, shape in field.shapes.items()
    }
    return texture_model(texture, as_stored(field, field.rounded(parameters)))


def assert_decodes_as_documented(path, device):
    reference = PackedTexture(path.read_bytes())
    decoder = decoding.Decoder(load_packed(path), device)
    for level in range(len(decoder.texture.levels)):
        for expected, actual in zip(
            reference.level(level).values(), decoder.level(level), strict=True
        ):
            # Half a step is rounding. HDR values are as exact, relative to their size.
            np.testing.assert_allclose(
                to_unit(actual),
                expected,
                atol=1 / 255,
                rtol=1 / 255 * (actual.dtype.kind == "f"),
                equal_nan=False,
            )


def test_the_gpu_decodes_as_documented(device, path, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "choose_path", lambda device: path)
    monkeypatch.setattr(decoding, "_BAND_TEXELS", 200)
    (tmp_path / "a.ntex").write_bytes(pack(random_model()))
    assert_decodes_as_documented(tmp_path / "a.ntex", device)


def test_a_normalised_network_without_mips_decodes_as_documented(device, tmp_path):
    model = random_model(mips=False, activation="relu", norm=Norm(kind="layer"))
    (tmp_path / "a.ntex").write_bytes(pack(model))
    assert_decodes_as_documented(tmp_path / "a.ntex", device)


def test_a_file_of_version_1_still_opens(device):
    assert_decodes_as_documented(FORMATS / "texture-1.ntex", device)


def test_a_packed_file_holds_its_model_exactly(tmp_path):
    model = random_model()
    (tmp_path / "a.ntex").write_bytes(pack(model))

    loaded = load_packed(tmp_path / "a.ntex")
    assert (loaded.details, loaded.fields) == (model.details, model.fields)
    np.testing.assert_equal(loaded.parameters, model.parameters)


@given(st.integers(2, 256), st.integers(1, 32), st.integers(1, 19))
def test_cells_survive_packing(levels, channels, width):
    channels = min(channels, int(32 / math.log2(levels)))
    grid = Grid(width=width, height=3, channels=channels, levels=levels)
    codes = np.random.default_rng(0).integers(0, levels, (3, width, channels), np.uint8)
    codes[0, 0] = levels - 1

    np.testing.assert_array_equal(unpack_cells(grid, pack_cells(grid, codes)), codes)


def test_every_cut_and_flipped_bit_is_refused(tmp_path):
    content, path = pack(random_model()), tmp_path / "a.ntex"
    for place in [*range(30), *range(30, len(content), 97), len(content) - 1]:
        flipped = bytearray(content)
        flipped[place] ^= 1 << place % 8
        for damaged, message in ((content[:place], "cut short"), (flipped, "damaged")):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=message):
                load_packed(path)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"noise_color", b"../color"),
        (b'"channels":5', b'"channels":6'),
        (b'"output":1,', b'"output":99,'),
    ],
)
def test_a_wrong_description_is_refused_despite_its_checksum(tmp_path, old, new):
    content = pack(random_model())
    (n_described,) = struct.unpack_from("<I", content, 20)
    described = zlib.compress(zlib.decompress(content[24 : 24 + n_described]).replace(old, new))
    body = described + bytes(-len(described) % 4) + content[24 + n_described + -n_described % 4 :]
    checked = struct.pack("<2I", 24 + len(body), len(described)) + body
    (tmp_path / "a.ntex").write_bytes(
        content[:12] + struct.pack("<I", zlib.crc32(checked)) + checked
    )

    with pytest.raises(InputError, match=r"damaged.*(validation error|does not match its descr)"):
        load_packed(tmp_path / "a.ntex")


@pytest.mark.parametrize(("arrays", "sparse"), [(BYTE_MAPS, False), (MIXED_MAPS, True)])
def test_a_pass_gives_every_texel_with_its_inputs_and_targets(device, arrays, sparse):
    images = material_from_arrays("noise", arrays).images
    texture = arrange(brief_for(arrays), GRIDS, (8,))
    field, expected = texture.field(), []
    chains = [source_levels(device, texture, image) for image in images]
    for index, (level, size) in enumerate(zip(texture.levels, texture.level_sizes, strict=True)):
        texel = np.indices(size[::-1]).reshape(2, -1).T[:, ::-1]
        columns = [
            (texel * step + (x, y) + 0.5) / (grid.width, grid.height)
            for grid, (step, x, y) in zip(texture.grids, level.readings, strict=True)
        ]
        columns += [(2 * (texel % period) + 1) / period - 1 for period in texture.periods]
        columns.append(np.full(len(texel), level.code))
        for stored, chain in zip(texture.maps, chains, strict=True):
            values = to_unit(chain[index]).reshape(len(texel), -1).astype(float)
            values = np.sign(values) * np.log1p(np.abs(values)) if stored.logarithmic else values
            columns += [
                (v - it.offset) / it.scale for v, it in zip(values.T, stored.channels, strict=True)
            ]
        expected.append(np.column_stack(columns))

    plan = Plan(1, 448, skip_untouched=sparse)
    feed = Targets(device, texture, images).source(texture)(device, field, plan, 7)
    batches = []
    for step in range(4):
        with device.commands() as commands:
            batch = feed(commands, step)
        batches.append(batch.records.read(np.float32, (448, field.n_columns)))

    distances = np.array(
        [np.abs(np.vstack(batches) - row).max(axis=1) for row in np.vstack(expected)]
    )
    # Targets have 16 bits across a range of up to 6 deviations.
    assert distances.min(axis=0).max() < 2e-4
    assert distances.min(axis=1).max() < 2e-4


def sized(brief, width, height):
    maps = tuple(it.model_copy(update={"width": width, "height": height}) for it in brief.maps)
    return replace(brief, maps=maps)


@given(st.integers(128, 8192), st.integers(128, 8192), st.floats(1, 20), st.booleans())
def test_layouts_fill_their_cap_and_never_pass_it(width, height, bits, mips):
    layouts = propose_layouts(sized(brief_for(BYTE_MAPS, mips=mips), width, height), bits, 4)

    shares = [8 * packed_size(it) / (width * height) / bits for it in layouts]
    assert 0.85 < shares[0] <= max(shares) <= 1


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 20), st.integers(0, 20))
def test_a_smaller_map_returns_from_its_enlargement(width, height, wider, higher):
    pixels = MIXED_MAPS["height"][:height, :width, None]
    large = enlarged(pixels, width + wider, height + higher)

    assert large.shape == (height + higher, width + wider, 1)
    np.testing.assert_array_equal(reduced(large, width, height), pixels)


def test_a_map_without_weight_is_stored_as_its_mean():
    material = material_from_arrays("noise", BYTE_MAPS)
    (_, roughness), loss_weights = describe_maps(material, {"roughness": 0}, "test")

    mean = pytest.approx(BYTE_MAPS["roughness"].mean() / 255, abs=1e-3)
    assert (roughness.channels[0].low, roughness.channels[0].high) == (mean, mean)
    assert len(loss_weights) == 4


@given(st.floats(10, 70), st.floats(2, 9))
def test_the_search_comes_close_to_the_fewest_bits(target, slope):
    def psnr(bits):
        return 30 + slope * math.log2(bits) + bits / 3

    bits = search_bits(psnr, target, 5.0, 20.0, 8)
    assert psnr(bits) >= target or bits == 20
    assert psnr(bits * 0.9) < target or bits * 0.9 < FEWEST_BITS


@pytest.mark.parametrize(("max_buffer", "memory"), [(2**27, 2**35), (2**32, 2**31)])
def test_a_refusal_names_a_size_that_fits(device, max_buffer, memory):
    adapter = replace(device.adapter, max_buffer=max_buffer, memory=memory)

    def try_size(side):
        layouts = propose_layouts(sized(brief_for(BYTE_MAPS), side, side), 5)
        return fitting(adapter, layouts, "rock", deterministic=False)

    with pytest.raises(InputError, match=r"rock: is 8192 x 8192.* largest size") as refusal:
        try_size(8192)
    side = int(re.search(r"is (\d+) x \1\.", str(refusal.value))[1])
    assert try_size(side)
    with pytest.raises(InputError):
        try_size(side + 128)

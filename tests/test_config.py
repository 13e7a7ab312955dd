"""Configs give the settings that their author meant, or a message with the place and the fix."""

import json
import pickle
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field, PositiveInt

from neuralpom.config import DataConfig, Settings, TrainConfig, load_config
from neuralpom.errors import InputError

BRICKS = '[data]\nbuiltin = "bricks"\n'
seeded = settings(max_examples=150)


class Network(Settings):
    hidden: tuple[PositiveInt, ...] = (8,)
    latent_channels: int = Field(default=4, le=16)


def write(folder, text):
    path = folder / "wall.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def test_each_source_has_its_name_and_default_kind(tmp_path, monkeypatch):
    (tmp_path / "Rock.v2").mkdir()
    monkeypatch.chdir(tmp_path / "Rock.v2")
    sources = [".", "scan.NPY", write(tmp_path, BRICKS), {"data": {"builtin": "dunes"}}]

    configs = [load_config(source) for source in sources]

    assert [(config.name, config.kind) for config in configs] == [
        ("Rock.v2", "relief"),
        ("scan", "pom"),
        ("wall", "relief"),
        ("dunes", "relief"),
    ]
    assert configs[0].train.steps is None
    assert pickle.loads(pickle.dumps(configs)) == configs


@pytest.mark.parametrize(
    "text",
    [
        '[data]\nmaterial = "mes textures/pavé"\n',
        '\ufeff[data]\r\nmaterial = "./mes textures/pavé/"\r\n',
        "[data]\nmaterial = 'mes textures\\pavé'\n",
        'data.material = "..\\\\configs\\\\mes textures\\\\pavé"',
    ],
)
def test_paths_are_relative_to_the_file_however_it_was_saved(tmp_path, text):
    (tmp_path / "configs").mkdir()

    config = load_config(write(tmp_path / "configs", text))

    assert config.data.material == tmp_path / "configs" / "mes textures" / "pavé"


def test_a_map_is_sought_in_the_material_then_beside_the_config(tmp_path):
    (tmp_path / "rock").mkdir()
    for name in ("rock/a.png", "a.png", "b.png"):
        (tmp_path / name).touch()
    text = 'data = {material = "rock", maps = {height = "a.png", color = "b.png", ao = false}}'

    maps = load_config(write(tmp_path, text)).data.maps

    assert maps == {"height": tmp_path / "rock/a.png", "color": tmp_path / "b.png", "ao": False}


def test_overrides_are_toml_or_plain_text_and_may_replace_the_source(tmp_path):
    overrides = ["train.steps=1e3", "model.hidden=[4, 2]", "model.kind=pom", "data.material=2024"]

    config = load_config(write(tmp_path, BRICKS + "[train]\nseed = 5\nsteps = 2"), overrides)

    assert (config.train.steps, config.train.seed, config.kind) == (1000, 5, "pom")
    assert config.model_settings(Network) == Network(hidden=(4, 2))
    assert config.data == DataConfig(material=Path.cwd() / "2024")


def test_a_mapping_is_left_as_it_was():
    source = {"data": {"material": "rock"}}

    load_config(source, ["data.depth_scale=0.1"])

    assert source == {"data": {"material": "rock"}}


@pytest.mark.parametrize(
    "text, words",
    [
        ("", ["exactly one source", "none"]),
        (BRICKS + 'records = "a.npy"', ["data.records and data.builtin"]),
        (BRICKS + "depth_scale = nan", ["data.depth_scale = nan", "finite"]),
        (BRICKS + "depth_scale = 0,05", ["line 3", "depth_scale = 0,05", "0.5"]),
        (BRICKS + "steps = 5", ["data.steps", "belongs under [train]"]),
        (BRICKS + "[trian]", ["trian", "Did you mean train?"]),
        (BRICKS + "[train]\nStep = 5", ["train.Step", "Did you mean steps?"]),
        (BRICKS + "[train]\nsteps = true", ["train.steps = True", "a number"]),
        (BRICKS + "[train]\nbatch_size = 16777217", ["train.batch_size", "16777216"]),
        (BRICKS + '[train]\nprecision = "half"', ["train.precision", "'fp16'"]),
        (BRICKS + "[model]\nhidden = [4, 0]", ["model.hidden[1] = 0", "greater than 0"]),
        (BRICKS + "[model]\nlatent_chanels = 4", ["Did you mean latent_channels?"]),
        (BRICKS + '[model]\nknid = "pom"', ["Did you mean kind?"]),
        (BRICKS + '[data.maps]\nheight = "a.png"', ["maps but no material"]),
        ('data = {material = "a", maps.height = 3}', ["data.maps.height = 3", "a path"]),
        ('[data]\nmaterial = "C:\\Users\\rock"', ["line 2", "single quotes"]),
        ('[data]\nmaterial = "maps\\tiles"', ["data.material", "single quotes"]),
        ("train = 5", ["train is not a table"]),
        (BRICKS.encode("utf-16"), ["UTF-8"]),
        ("#" * 2**21, ["1 MiB"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_bad_config_names_the_place_and_the_fix(tmp_path, text, words):
    with pytest.raises(InputError) as error:
        load_config(write(tmp_path, text)).model_settings(Network)

    assert all(word in str(error.value) for word in ["wall.toml", *words]), error.value


values = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)
keys = st.sampled_from(
    ["data", "train", "model", "model.kind", "model.hidden", "data.maps.height", "train.seed.x"]
    + [f"data.{key}" for key in DataConfig.model_fields]
    + [f"train.{key}" for key in TrainConfig.model_fields]
)


@seeded
@given(changes=st.dictionaries(keys, values, max_size=2))
def test_any_override_gives_a_config_or_a_message(changes):
    overrides = [f"{key}={json.dumps(value)}" for key, value in changes.items()]
    try:
        config = load_config({"data": {"material": "rock"}}, overrides)
        config.model_settings(Network)
    except InputError as error:
        assert "\n" in str(error)  # The fix has a line of its own.
    else:
        assert 0 < config.data.depth_scale <= 1
        json.dumps(config.train.model_dump(), allow_nan=False)


@seeded
@given(start=st.integers(0, 50), n_cut=st.integers(0, 9), noise=st.binary(max_size=3))
def test_a_corrupt_file_gives_a_config_or_a_message(tmp_path_factory, start, n_cut, noise):
    content = bytearray(b'[data]\nmaterial = "rock"\n[train]\nsteps = 20\n')
    content[start : start + n_cut] = noise
    try:
        config = load_config(write(tmp_path_factory.getbasetemp(), bytes(content)))
    except InputError as error:
        assert "wall.toml" in str(error)
    else:
        assert config.data.material.is_absolute()

"""`inspect` reports what a path holds, and `init` writes a config that means the same."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from neuralpom.api.inspection import init, inspect
from neuralpom.cli import app
from neuralpom.config import load_config
from neuralpom.data.images import write_image
from neuralpom.data.material import load_material
from neuralpom.data.procedural import make_maps
from neuralpom.errors import InputError
from neuralpom.models.model import MODEL_FILE, Model, save_model
from neuralpom.nn.field import Field, Grid, Head, columns

FIELD = Field(
    n_columns=4,
    grids=(Grid(width=3, height=2, channels=2, levels=16),),
    inputs=columns(2, 1),
    hidden=(4,),
    heads=(Head(name="depth", target_column=3),),
)
MODEL = Model("relief", {"hit": FIELD}, {"hit": FIELD.initial_parameters(0)})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A depth map named disp, OpenGL normals, gloss, a packed map and a preview."""
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "pavé [red]"
    folder.mkdir()
    maps = make_maps("cobbles", 32)
    files = {
        "disp": ~maps["height"],
        "nor": maps["normal"] ^ np.uint8([0, 255, 0]),
        "gloss": maps["roughness"],
        "arm": maps["color"],
        "preview": maps["color"],
    }
    for word, pixels in files.items():
        write_image(folder / f"it's [bold]_{word}.png", pixels)
    return folder


def test_a_folder_is_described(folder):
    report = inspect(folder)

    assert [entry["roles"] for entry in report["files"]] == [
        ["normal"],
        ["height"],
        ["roughness"],
        ["occlusion", "metalness"],
        [],
    ]
    assert report["files"][1]["dtype"] == "uint16"
    assert report["conventions"] == {"height": "depth", "normal": "opengl"}
    assert report["files"][-1]["ignored"] == "a preview"


def test_the_commands_print_names_as_they_are(folder):
    config = CliRunner().invoke(app, ["init", str(folder)]).stdout.strip()
    text = CliRunner().invoke(app, ["inspect", str(folder)]).stdout
    as_json = CliRunner().invoke(app, ["inspect", config, "--json"]).stdout

    assert config == "pavé [red].toml"
    assert "it's [bold]_preview.png" in text
    assert "it's [bold]_disp.png is a depth map" in text
    assert json.loads(as_json)["files"] == inspect(folder)["files"]


def test_a_model_is_described_by_its_file_or_its_run(tmp_path):
    save_model(MODEL, tmp_path / MODEL_FILE)

    report = inspect(tmp_path)

    assert report == inspect(tmp_path / MODEL_FILE)
    assert report["fields"]["hit"] == {
        "layers": [3, 4, 1],
        "activation": "tanh",
        "grids": ["3x2x2 (16 levels)"],
        "outputs": ["depth"],
        "parameters": 12 + 16 + 5,
    }


@settings(max_examples=200)
@given(data=st.data())
def test_a_corrupt_model_gives_a_description_or_a_message(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "corrupt.safetensors"
    save_model(MODEL, path)
    content = bytearray(path.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place] = data.draw(st.sampled_from(b'019-.e"x}\xff\x7f'))
    path.write_bytes(content[: data.draw(st.none() | st.integers(0, len(content)))])

    try:
        report = inspect(path)
    except InputError as error:
        assert path.name in str(error)
    else:
        assert report["fields"]["hit"]["parameters"] == 33


def test_records_are_described_even_with_bad_values(tmp_path):
    records = np.arange(72, dtype=np.float32).reshape(3, 24)
    records[2, 8], records[:, 23] = np.inf, np.nan
    records.tofile(tmp_path / "r.bin")

    report = json.loads(json.dumps(inspect(tmp_path / "r.bin"), allow_nan=False))

    assert report["records"] == 3
    assert report["columns"][8] == {
        "column": 8,
        "name": "fade",
        "min": 8,
        "max": 32,
        "not_finite": 1,
    }
    assert report["columns"][23]["max"] is None


@pytest.mark.parametrize("output", [None, "configs/a.toml", "x/y/z/a.toml"])
def test_init_writes_a_config_that_gives_the_same_material(folder, output):
    overrides = ["data.maps.metalness=false", "data.maps.my map=it's [bold]_preview.png"]
    overrides += ["data.shadow_softness=0.5", "train.steps=7", "model.weights={a = [1, 2]}"]
    detected = load_material(load_config(folder, overrides).data)

    config = load_config(init(folder, output, overrides))

    pinned = load_material(config.data)
    np.testing.assert_array_equal(pinned.depth, detected.depth)
    for role in ("normal", "roughness", "occlusion", "metalness"):
        np.testing.assert_array_equal(pinned.values(role), detected.values(role))
    assert [image.roles for image in pinned.images] == [image.roles for image in detected.images]
    assert (config.data.height_convention, config.data.normal_convention) == ("depth", "opengl")
    assert (config.data.shadow_softness, config.train.steps) == (0.5, 7)
    assert config.model == {"kind": "relief", "weights": {"a": [1, 2]}}


def test_init_offers_compression_for_a_material_without_heights(folder):
    assert load_config(init(folder, overrides=["data.maps.height=false"])).kind == "texture"


def test_init_replaces_a_config_only_when_forced_and_never_a_map(folder):
    path = init(folder)
    path.write_text("edited")

    with pytest.raises(InputError, match="--force"):
        init(folder)
    with pytest.raises(InputError, match=r"\.toml"):
        init(folder, next(folder.iterdir()), force=True)

    assert path.read_text() == "edited"
    assert "[data.maps]" in init(folder, force=True).read_text(encoding="utf-8")

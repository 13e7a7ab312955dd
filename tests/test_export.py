"""The export command: its arrays, its defaults, and what it refuses."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from export_models import random_pom, trained, write_bump
from hypothesis import given
from hypothesis import strategies as st

import neuralpom
from neuralpom.api.export import FORMATS
from neuralpom.data.rays import draw_rays
from neuralpom.exporters.languages import number, to_hlsl
from neuralpom.models.model import Model, save_model
from neuralpom.nn import reference
from neuralpom.nn.field import Field

FORMAT_FILES = Path(__file__).parent / "formats"
WITHOUT_VULKAN = "import sys; sys.modules['vulkan'] = None; from neuralpom.cli import main; main()"


def read_raw(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    arrays = {}
    for it in manifest["tensors"]:
        flat = np.fromfile(folder / it["file"], "<f4", it["bytes"] // 4, offset=it["offset"])
        arrays[it["name"]] = flat.reshape(it["shape"])[tuple(map(slice, it["used_shape"]))]
    return manifest, arrays


def test_raw_pom_runs_from_the_fixed_layout_alone(tmp_path):
    model, rays = random_pom(), draw_rays(50, seed=0)
    rays[:, 8] = 0.3
    neuralpom.export(model, tmp_path)

    sizes = np.cumsum([128 * 32, 128, 128 * 128, 128, 16 * 128, 16])
    *parts, rest = np.split(np.fromfile(tmp_path / "weights.bin", "<f4"), sizes)
    w1, b1, w2, b2, w3, b3 = parts
    latent = np.fromfile(tmp_path / "latent.bin", "<f4").reshape(5, 5, 16)
    field = model.fields["pom"]
    features = sum(w * latent[y, x] for y, x, w in reference.taps(field.grids[0], rays))
    inputs = np.zeros((len(rays), 32))
    inputs[:, :14] = np.hstack([features[:, :6], rays[:, 2:8], np.tile([0.7, 0.3], (50, 1))])
    hidden = np.tanh(np.tanh(inputs @ w1.reshape(128, 32).T + b1) @ w2.reshape(128, 128).T + b2)
    sums = hidden @ w3.reshape(16, 128).T + b3

    expected = reference.forward(field, model.parameters["pom"], rays).sums[-1]
    np.testing.assert_allclose(sums, np.pad(expected, ((0, 0), (0, 3))), atol=1e-6, equal_nan=False)
    assert not len(rest) and not latent[..., 6:].any()


def test_raw_and_npz_hold_every_array(tmp_path, tmp_path_factory):
    model = trained("relief", tmp_path_factory.getbasetemp())
    expected = {f"arrays.{name}": it for name, it in model.arrays.items()}
    for field, parameters in model.parameters.items():
        expected |= {f"{field}.{name}": it for name, it in parameters.items()}
    for export_format in ("raw", "npz"):
        neuralpom.export(model, tmp_path, format=export_format)
    with np.load(tmp_path / "model.npz") as file:
        archived = {name: file[name] for name in file if name != "description"}
    np.testing.assert_equal(archived, expected)
    np.testing.assert_equal(read_raw(tmp_path)[1], expected)


def test_version_1_files_open_and_are_still_what_is_written(tmp_path):
    kept = FORMAT_FILES / "export-1"
    manifest, arrays = read_raw(kept)
    with np.load(kept / "model.npz") as file:
        assert json.loads(str(file["description"]))["version"] == manifest["version"] == 1
        np.testing.assert_equal({name: file[name] for name in arrays}, arrays)
    field = Field(**manifest["fields"]["table"])
    model = Model("regression", {"table": field}, {"table": arrays})
    for export_format in ("raw", "coopvec"):
        for path in neuralpom.export(model, tmp_path, format=export_format):
            if path.suffix == ".bin":
                assert path.read_bytes() == (kept / path.name).read_bytes()
            elif path.suffix == ".json":
                assert json.loads(path.read_text()) == json.loads((kept / path.name).read_text())


@pytest.mark.parametrize("export_format", FORMATS)
def test_exports_hold_no_local_path(tmp_path, tmp_path_factory, require, export_format):
    require(export_format != "web" or shutil.which("npm"), "npm")
    kind = "texture" if export_format == "packed" else "relief"
    model = trained(kind, tmp_path_factory.getbasetemp())
    local = tmp_path_factory.getbasetemp().name
    assert local in model.data["material"]
    for path in neuralpom.export(model, tmp_path, format=export_format):
        assert local.encode() not in path.read_bytes()
        assert local.encode("utf-32-le") not in path.read_bytes()


def test_with_no_model_it_takes_the_newest_run_and_needs_no_vulkan(tmp_path, tmp_path_factory):
    models = {"a": random_pom(), "new": trained("relief", tmp_path_factory.getbasetemp())}
    for age, (name, model) in enumerate((models | {"z": random_pom()}).items()):
        (tmp_path / "runs" / name).mkdir(parents=True)
        save_model(model, path := tmp_path / "runs" / name / "model.safetensors")
        if name != "new":
            os.utime(path, (age, age))
    env = os.environ | {"PYTHONPATH": str(Path(neuralpom.__file__).parent.parent)}
    command = [sys.executable, "-c", WITHOUT_VULKAN, "export"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert str(Path("runs/new/model.safetensors")) in done.stderr
    assert done.stdout.splitlines()[0] == str(Path("runs/new/export/glsl/neural_relief.glsl"))
    assert all((tmp_path / line).is_file() for line in done.stdout.splitlines())


@pytest.mark.parametrize(
    "options, message",
    [
        ({"format": "gsl"}, "Did you mean"),
        ({"format": "glsl", "name": "x(); //"}, "cannot name a shader"),
        ({"format": "glsl", "name": ""}, "cannot name a shader"),
        ({"format": "raw", "name": "wall"}, "does not apply"),
        ({"format": "web", "fp16": True}, "does not apply"),
        ({"format": "packed"}, "only a texture model"),
        ({"format": "godot"}, "no longer there"),
    ],
)
def test_bad_options_write_nothing(tmp_path, options, message):
    model = replace(random_pom(), data={"material": str(tmp_path / "moved")})
    with pytest.raises(neuralpom.InputError, match=message):
        neuralpom.export(model, tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_no_run_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(neuralpom.InputError, match="neuralpom train"):
        neuralpom.export()


def test_the_users_files_are_safe(tmp_path):
    material = write_bump(tmp_path / "bump")
    (tmp_path / "manifest.json").write_text("{}")
    (material / "weights.bin").write_text("records")
    before = {it: it.read_bytes() for it in tmp_path.rglob("*.*")}
    for data, folder, export_format in [
        ({}, tmp_path, "raw"),
        ({"records": str(material / "weights.bin")}, material, "raw"),
        ({"material": str(material)}, material, "glsl"),
    ]:
        with pytest.raises(neuralpom.InputError, match="another folder"):
            neuralpom.export(replace(random_pom(), data=data), folder, format=export_format)
    assert {it: it.read_bytes() for it in tmp_path.rglob("*.*")} == before
    assert neuralpom.export(random_pom(), tmp_path / "x") == neuralpom.export(
        random_pom(), tmp_path / "x"
    )


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_literals_are_exact_floats(value):
    assert "." in number(value)
    assert np.float32(number(value)) == np.float32(value)


def test_hlsl_leaves_comments_alone():
    code = "vec2 a = vec2(atan(y, x));  // mix( vec2, :)\n"
    assert to_hlsl(code) == "float2 a = ((float2)(atan2(y, x)));  // mix( vec2, :)\n"

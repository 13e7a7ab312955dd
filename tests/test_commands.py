"""Every command on a stored model of every kind, and on a packed file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from tiny_runs import finish, listing, start_cli, wait_until, write_material
from typer.testing import CliRunner

import neuralpom
from neuralpom.cli import app
from neuralpom.data import record_files
from neuralpom.data.record_files import POM_COLUMN_NAMES
from neuralpom.errors import InputError

FORMATS = Path(__file__).with_name("formats")
RECORD = np.float32([[0.3, 0.7, 0.6, 0, 0.8, 0, 0.6, 0.8, *[0] * 16]])
# What each file gave for RECORD when it was written.
ANSWERS = {
    "pom-1.safetensors": ("color", [0.604, 0.315, 0.219]),
    "relief-1.safetensors": ("depth", [0.221]),
    "texture-1.safetensors": ("bricks_color", [0.631, 0.616, 0.584]),
    "regression-1.safetensors": ("column_2", [0.192]),
}
ANSWERS["bricks.ntex"] = ANSWERS["texture-1.safetensors"]


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in FORMATS.glob("*.safetensors"):
        shutil.copy(path, tmp_path)
    np.save("table.npy", RECORD)
    Path("bricks.toml").write_text('[data]\nbuiltin = "bricks"\nbuiltin_size = 32')
    neuralpom.export("texture-1.safetensors", ".", name="bricks")


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("model", ANSWERS)
def test_every_command_takes_every_model(model):
    kind, (output, answer) = run("inspect", model)["kind"], ANSWERS[model]
    options = ["--device", "0"]
    data = ["--data", "bricks.toml"] * model.endswith(".ntex")

    (predictions,) = run("predict", model, "table.npy", "-o", "out.npz", *options)["files"]
    np.testing.assert_allclose(np.load(predictions)[output][0], answer, atol=0.01)
    assert run("eval", model, *data, *options)["summary"]
    files = run("export", model, *options)["files"]
    if kind != "regression":
        files += run("render", model, "--width", 32, *data, *options)["files"]
    # These models share a folder, so none may take the plain names.
    assert all(it.startswith(f"{Path(model).stem}-") and Path(it).is_file() for it in files)


def test_a_packed_file_lists_the_maps_that_it_decodes_to():
    stems = [Path(it).stem for it in run("decode", "bricks.ntex")["files"]]

    assert list(run("inspect", "bricks.ntex")["maps"]) == stems


def test_bench_takes_a_model(require):
    require(shutil.which("glslang") or shutil.which("glslangValidator"), "glslang")

    assert run("bench", "bricks.ntex", "--data", "bricks.toml")["ns_per_pixel"] > 0
    with pytest.raises(InputError, match="for the training kernels"):
        run("bench", "bricks.ntex", "--untuned")


@pytest.mark.parametrize("model", ["pom-1.safetensors", "relief-1.safetensors"])
def test_predict_needs_no_targets(model):
    header = ",".join(POM_COLUMN_NAMES[8::-1])
    np.savetxt("rays.csv", RECORD[:, 8::-1], delimiter=",", header=header)
    np.save("rays.npy", RECORD[:, :9])

    for rays in ("rays.csv", "rays.npy"):
        np.testing.assert_equal(neuralpom.predict(model, rays), neuralpom.predict(model, RECORD))


def test_the_ground_truth_keeps_the_models_depth():
    Path("deep.toml").write_text(Path("bricks.toml").read_text() + "\ndepth_scale = 0.3")

    assert run("eval", "pom-1.safetensors", "--data", "deep.toml") == run(
        "eval", "pom-1.safetensors"
    )


def test_a_stopped_sample_leaves_nothing():
    process = start_cli("sample", "bricks.toml", "-n", 10**9, "-o", "out/a.bin")
    try:
        wait_until(lambda: list(Path().glob("out/*.partial.bin")))
    finally:
        process.terminate()

    assert finish(process).returncode == 143
    assert not list(Path("out").iterdir())


def test_pom_is_judged_on_every_row_of_other_records():
    (records,) = run("sample", "bricks.toml", "-n", 100, "-o", "new.npy")["files"]
    errors = neuralpom.predict("pom-1.safetensors", records)["offset"] - np.load(records)[:, 9:11]

    figures = run("eval", "pom-1.safetensors", "--data", records)

    assert figures["records"] == 100
    assert figures["outputs"]["offset"]["rms_error"] == pytest.approx((errors**2).mean() ** 0.5)


@pytest.mark.parametrize("command", ["inspect", "eval", "export"])
def test_an_unfinished_run_is_called_that(command):
    Path("checkpoint-1.safetensors").rename("checkpoint.safetensors")

    with pytest.raises(InputError, match="--resume"):
        run(command, ".")


@pytest.mark.parametrize(
    "file, command",
    [
        ("latent.bin", "export pom-1.safetensors -o ."),
        ("model.npz", "export pom-1.safetensors -o . --format npz"),
        ("stone/preview.png", "render pom-1.safetensors --data stone -o stone/preview.png"),
    ],
)
def test_no_output_replaces_a_file_of_the_users(tmp_path, file, command):
    write_material(tmp_path / "stone")
    Path(file).write_text("mine")
    before = listing(tmp_path)

    with pytest.raises(InputError, match="Choose another"):
        run(*command.split())
    assert listing(tmp_path) == before


def test_an_export_replaces_an_earlier_one_and_says_so(caplog):
    for export_format in ("raw", "npz") * 2:
        run("export", "pom-1.safetensors", "-o", ".", "--format", export_format)

    assert caplog.text.count("Replacing the earlier export") == 2


@pytest.mark.parametrize("model", ANSWERS)
def test_predictions_do_not_depend_on_the_chunks(model, monkeypatch):
    np.save("many.npy", np.random.default_rng(0).random((101, 24), np.float32))
    whole = neuralpom.predict(model, "many.npy")
    monkeypatch.setattr(record_files, "_CHUNK_BYTES", 1000)

    np.testing.assert_equal(neuralpom.predict(model, "many.npy", "out.npz"), whole)
    np.testing.assert_equal(dict(np.load("out.npz")), whole)

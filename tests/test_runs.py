"""A run's folder, messages and refusals."""

import gc
import json
import os
import pty
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from tiny_runs import finish, listing, run_cli, start_cli, tiny_config, write_material

import neuralpom
from neuralpom import InputError
from neuralpom.data.images import read_image
from neuralpom.nn.field import Field
from neuralpom.runs.checkpoint import load_checkpoint
from neuralpom.runs.curves import add_losses, draw_curves, empty_curve
from neuralpom.runs.folder import Record

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tiny_config(tmp_path)


def test_a_short_run_leaves_its_files_and_never_writes_a_checkpoint(config, monkeypatch):
    monkeypatch.setattr("neuralpom.runs.job.save_checkpoint", None)
    reports = []
    run = neuralpom.train(config, on_progress=reports.append)

    assert run.path == Path("runs/pom/model.safetensors")
    names = {path.name for path in run.path.parent.iterdir()}
    assert names == {"model.safetensors", "run.json", "loss.png", "preview.png"}
    assert read_image(run.path.with_name("loss.png")).std() > 0
    assert reports[-1].n_samples == reports[-1].n_expected == run.figures["samples"] == 12 * 64
    assert reports[0].seconds_left > reports[-1].seconds_left == 0


def test_the_same_command_takes_a_new_folder_and_resume_finds_the_newest(config):
    Path("runs/pom-9").mkdir(parents=True)
    first, second = (neuralpom.train(config) for _ in range(2))
    again = neuralpom.train(config, resume=True)

    assert [run.path.parent.name for run in (first, second, again)] == ["pom-10", *["pom-11"] * 2]
    assert first.path.read_bytes() == second.path.read_bytes()
    assert (again.outcome, again.figures) == ("unchanged", second.figures)


def test_a_finished_run_is_replaced_only_by_a_good_one_that_asks(config):
    path = neuralpom.train(config, "out").path
    before, other = listing(path.parent), ["train.seed=1"]

    with pytest.raises(InputError, match=r"already holds a finished run(.|\n)*--overwrite"):
        neuralpom.train(config, "out")
    with pytest.raises(InputError, match=r"train\.seed was 0 and is now 1"):
        neuralpom.train(config, "out", overrides=other, resume=True)
    with pytest.raises(InputError, match="hiden"):
        neuralpom.train(config, "out", overrides=["model.hiden=1"], overwrite=True)
    assert listing(path.parent) == before

    neuralpom.train(config, "out", overrides=other, overwrite=True)
    assert path.read_bytes() != before[str(path)]


@pytest.mark.parametrize("resume", [False, True])
def test_a_picture_of_the_users_is_not_replaced(config, resume):
    Path("preview.png").write_text("mine")
    with pytest.raises(InputError, match=r"preview\.png"):
        neuralpom.train(config, ".", resume=resume)
    assert Path("preview.png").read_text() == "mine"


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("a/b", {"overrides": ["model.kind=pum"]}, "Did you mean pom"),
        (None, {"overrides": ["model.hidden=[999, 1]"]}, r"model\.hidden"),
        (None, {"overrides": ["data.records=missing.npy"]}, r"missing\.npy"),
        ("a/b", {"overrides": ["data.material=."], "resume": True}, "no (image|map)"),
        ("a/b", {"device": "no such GPU"}, "matches no device"),
        ("a/b", {"resume": True, "overwrite": True}, "only one"),
        ("pom.toml/run", {}, "cannot write"),
        ("a/" + "b" * 300, {}, "cannot write"),
    ],
)
def test_bad_input_leaves_nothing(config, tmp_path, output, options, message):
    before = listing(tmp_path)
    with pytest.raises(InputError, match=message):
        neuralpom.train(config, output, **options)
    assert listing(tmp_path) == before


def test_two_runs_cannot_share_a_folder(config):
    rivals = []

    def start_a_rival(progress):
        if not rivals:
            rivals.append(run_cli("train", config, "-o", "out", "--overwrite"))

    neuralpom.train(config, "out", on_progress=start_a_rival)
    assert rivals[0].returncode == 2
    assert "another run is writing" in rivals[0].stderr


def test_a_log_gets_decisions_and_plain_progress_apart_from_the_result(config, tmp_path):
    material = write_material(tmp_path / "stone")
    result = run_cli("train", config, "--set", f"data.material={material}", "--json")

    assert json.loads(result.stdout)["samples"] == 12 * 64
    assert "normals are derived from the height" in result.stderr
    assert result.stderr.splitlines()[-1].startswith("pom: 100%, loss ")
    assert "\x1b" not in result.stderr


def test_a_terminal_gets_a_live_bar(config):
    ours, theirs = pty.openpty()
    process = start_cli("train", config, stderr=theirs, env={"TERM": "xterm", "COLUMNS": "100"})
    os.close(theirs)
    shown = b""
    with suppress(OSError), os.fdopen(ours, "rb", 0) as screen:
        while chunk := screen.read(4096):
            shown += chunk

    assert finish(process).returncode == 0
    assert all(part in shown for part in (b"\x1b[", b"100%", b"samples/s", b"left"))


def test_a_curve_holds_the_means_of_its_steps_however_they_arrive():
    losses, curve = np.linspace(2, 0, 1020, dtype=np.float32), empty_curve()
    for first, end in ((0, 1), (1, 700), (700, 1020)):
        add_losses(curve, losses[first:end], first, 1020)
    expected = [2, *(losses[first : first + 4].mean() for first in range(1, 1020, 4))]
    np.testing.assert_allclose(curve[2] / curve[0], expected, atol=1e-6)

    one_perfect_step = empty_curve()
    add_losses(one_perfect_step, np.zeros(1, np.float32), 0, 1)
    assert draw_curves({"a": curve, "b": one_perfect_step}).shape == (260, 840, 3)


def test_version_1_files_open(tmp_path):
    recipe, checkpoint = load_checkpoint(FORMATS / "checkpoint-1.safetensors")
    assert recipe.settings["model.kind"] == "pom"
    assert checkpoint.fits["pom"].step == checkpoint.n_samples // 64 > 0
    assert Record.model_validate_json((FORMATS / "run-1.json").read_text()).recipe == recipe

    cut = Path(shutil.copy(FORMATS / "checkpoint-1.safetensors", tmp_path))
    os.truncate(cut, cut.stat().st_size - 1)
    with pytest.raises(InputError, match="damaged"):
        load_checkpoint(cut)


def test_a_grid_too_large_for_the_device_is_refused_before_it_is_made(config, device, monkeypatch):
    monkeypatch.setattr(device, "adapter", replace(device.adapter, memory=2**30))
    monkeypatch.delattr(Field, "initial_parameters")
    huge = ["model.latent_resolution=4096", "model.latent_channels=16"]

    with pytest.raises(InputError, match="268,435,456 numbers"):
        neuralpom.train(config, "out", overrides=huge, device=device)


def test_a_runs_textures_leave_the_gpu_with_it(tmp_path, device):
    config = tiny_config(tmp_path, "relief")
    neuralpom.train(config, tmp_path / "first", device=device)
    gc.collect()
    before = device.memory_in_use
    gc.disable()
    try:
        neuralpom.train(config, tmp_path / "second", device=device)
        assert device.memory_in_use == before
    finally:
        gc.enable()

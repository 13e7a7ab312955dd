"""Runs that are interrupted in every way, and go on."""

import resource
import signal
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from tiny_runs import (
    MODELS,
    finish,
    listing,
    run_cli,
    start_cli,
    start_python,
    tiny_config,
    wait_until,
    write_material,
)

import neuralpom
from neuralpom import InputError, RunError
from neuralpom.config import load_config
from neuralpom.data import dataset
from neuralpom.data.sources import shuffled
from neuralpom.gpu.binding import vk
from neuralpom.models.pom import PomSettings, pom_field
from neuralpom.nn.plan import Plan
from neuralpom.runs.checkpoint import load_checkpoint, save_checkpoint
from neuralpom.runs.job import TrainingJob
from neuralpom.runs.stopping import Stop

CHECKPOINT = Path("out/checkpoint.safetensors")
MODEL = Path("out/model.safetensors")
EVERY_SUBMISSION = "train.checkpoint_seconds=0"


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tiny_config(tmp_path)


def press_ctrl_c(progress):
    signal.raise_signal(signal.SIGINT)


def interrupt(config, *overrides):
    with pytest.raises(KeyboardInterrupt):
        neuralpom.train(config, "out", overrides=overrides, on_progress=press_ctrl_c)


def saved_step():
    return load_checkpoint(CHECKPOINT)[1].fits["pom"].step


def assert_resumes_exactly(config):
    run = neuralpom.train(config, "out", resume=True)
    assert run.outcome == "resumed"
    assert run.path.read_bytes() == neuralpom.train(config, "straight").path.read_bytes()
    assert not [*Path("out").glob(".*"), *Path("out").glob(CHECKPOINT.name)]


@pytest.mark.parametrize("kind", MODELS)
def test_a_run_stopped_at_every_chance_gives_the_same_bytes(config, tmp_path, path, kind):
    config = tiny_config(tmp_path, kind)
    options = {"overrides": [f"train.precision={'fp16' if path.is_matrix else 'fp32'}"]}
    straight = neuralpom.train(config, "straight", **options)

    for n_stops in range(100):  # noqa: B007
        with suppress(KeyboardInterrupt):
            run = neuralpom.train(config, "out", resume=True, on_progress=press_ctrl_c, **options)
            break

    assert n_stops >= 6
    assert run.path.read_bytes() == straight.path.read_bytes()
    assert run.figures["samples"] == straight.figures["samples"]
    assert Path("out/loss.png").read_bytes() == Path("straight/loss.png").read_bytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_exits(config, number):
    process = start_cli("train", config, "--set", "train.steps=100000000", "-o", "out")
    assert "samples/s" in process.stderr.readline()
    process.send_signal(number)
    process.send_signal(number)  # As `timeout` does.
    result = finish(process)

    assert result.returncode == 128 + number
    assert "--resume" in result.stderr
    assert "Traceback" not in result.stderr
    assert [path.name for path in Path("out").iterdir()] == [CHECKPOINT.name]
    n_steps = saved_step() + 3
    run = neuralpom.train(config, "out", overrides=[f"train.steps={n_steps}"], resume=True)
    assert (run.outcome, run.figures["samples"]) == ("resumed", n_steps * 64)


@pytest.mark.parametrize("n_writes", [2, 7])
def test_kill_9_in_the_middle_of_a_write(config, n_writes):
    """The second write is a checkpoint, and the seventh is the model or what follows it."""
    code = (
        "import itertools, os, types, neuralpom.gpu.kernels, neuralpom.files as files\n"
        "count = itertools.count(1)\n"
        f"die = lambda _: next(count) == {n_writes} and os.kill(os.getpid(), 9)\n"
        "files.os = types.SimpleNamespace(fsync=die, getpid=os.getpid)\n"
        "neuralpom.gpu.kernels.write_cached = lambda *_: None\n"
        f"neuralpom.train({str(config)!r}, 'out', overrides=[{EVERY_SUBMISSION!r}])"
    )
    assert finish(start_python("-c", code)).returncode == -signal.SIGKILL
    assert list(Path("out").glob(".*.partial.*"))
    assert_resumes_exactly(config)


def test_a_full_disk_keeps_the_last_checkpoint(config):
    endless = ("--set", "train.steps=100000000", "--set", EVERY_SUBMISSION)
    process = start_cli("train", config, *endless, "-o", "out")
    wait_until(CHECKPOINT.exists)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1000, 1000))
    result = finish(process)

    assert result.returncode == 1
    assert "checkpoint.safetensors: could not be written" in result.stderr
    assert [path.name for path in Path("out").iterdir()] == [CHECKPOINT.name]
    assert neuralpom.train(config, "out", resume=True).outcome == "resumed"


def test_a_lost_device_keeps_the_last_checkpoint(config, monkeypatch):
    def lose(*arguments):
        raise vk.VkErrorDeviceLost

    with monkeypatch.context() as patch, pytest.raises(RunError, match="was lost"):
        neuralpom.train(
            config,
            "out",
            overrides=[EVERY_SUBMISSION],
            on_progress=lambda _: CHECKPOINT.exists() and patch.setattr(vk, "vkQueueSubmit", lose),
        )
    assert_resumes_exactly(config)


def test_huge_weights_stop_the_run_and_keep_the_checkpoint(config, tmp_path):
    config = tiny_config(tmp_path, "texture")
    interrupt(config)
    recipe, checkpoint = load_checkpoint(CHECKPOINT)
    for array in checkpoint.fits["texture"].parameters.values():
        array[:] = 1e30
    save_checkpoint(CHECKPOINT, recipe, checkpoint)
    before = listing(tmp_path)

    result = run_cli("train", config, "-o", "out", "--resume", "--set", EVERY_SUBMISSION)

    assert result.returncode == 1
    assert "loss of texture is not finite at step 3" in result.stderr
    assert listing(tmp_path) == before


@pytest.mark.parametrize("kind", MODELS)
def test_a_huge_rate_fails_and_leaves_no_model(config, tmp_path, kind):
    rates = ["train.learning_rate=1e300", "train.latent_learning_rate=1e300"]
    with pytest.raises(RunError, match=r"not finite|rose at train\.learning_rate"):
        neuralpom.train(tiny_config(tmp_path, kind), "out", overrides=rates)
    assert not MODEL.exists()


def test_huge_targets_stop_the_run_and_leave_nothing(config):
    np.save("huge.npy", np.full((100, 24), 1e30, np.float32))
    with pytest.raises(RunError, match="not finite at step 1,"):
        neuralpom.train(config, "out", overrides=["data.records=huge.npy"])
    assert not Path("out").exists()


def test_resuming_needs_the_same_data_and_model_wherever_they_lie(config, tmp_path):
    write_material(tmp_path / "stone")
    write_material(tmp_path / "other", seed=1)
    interrupt(config, "data.material=stone")
    Path("stone").rename("moved")
    before = listing(tmp_path)

    for change, message in {
        "data.material=other": "the data is different",
        "data.depth_scale=0.1": r"data\.depth_scale was 0\.05 and is now 0\.1",
        "model.hidden=[8, 8]": r"model\.hidden was \[16, 16\] and is now \[8, 8\]",
        "model.normal_strength=0.5": r"model\.normal_strength was left out",
    }.items():
        with pytest.raises(InputError, match=message):
            neuralpom.train(config, "out", overrides=["data.material=moved", change], resume=True)
    with pytest.raises(InputError, match="an interrupted run"):
        neuralpom.train(config, "out")
    assert listing(tmp_path) == before
    assert neuralpom.train(config, "out", overrides=["data.material=moved"], resume=True)


def test_resuming_needs_the_same_records(config):
    records = np.random.default_rng(0).random((100, 24), np.float32)
    np.save("records.npy", records)
    interrupt(config, "data.records=records.npy")
    records[50, 10] = 0
    np.save("records.npy", records)
    with pytest.raises(InputError, match="the data is different"):
        neuralpom.train(config, "out", overrides=["data.records=records.npy"], resume=True)


def test_decisions_and_finished_fits_are_recalled_but_trials_are_not_kept(config):
    settings = load_config(config)
    field, plan = pom_field(settings.model_settings(PomSettings)), Plan(4, 64)
    source = shuffled(np.random.default_rng(0).random((99, 24), np.float32), np.zeros(0, int))
    Path("out").mkdir()

    with pytest.raises(RunError), TrainingJob(settings, Path("out"), Stop()) as job:
        choice = job.decide("width", lambda: (len(job.fit("trial", field, source, plan)), 2))
        first = job.fit("first", field, source, plan)
        raise RunError

    with TrainingJob(settings, Path("out"), Stop()) as job:
        job.resume_from(load_checkpoint(CHECKPOINT)[1])
        assert list(job.state.fits) == ["first"]
        assert job.decide("width", None) == choice == [7, 2]
        np.testing.assert_equal(job.fit("first", field, None, replace(plan, steps=99)), first)
        with pytest.raises(InputError, match="not the one"):
            job.fit("first", field.model_copy(update={"activation": "relu"}), source, plan)


def test_resuming_hashes_the_records_once_and_still_checks_them(config, monkeypatch):
    records = np.random.default_rng(0).random((100, 24), np.float32)
    np.save("records.npy", records)
    interrupt(config, "data.records=records.npy")
    hashing = Mock(wraps=dataset.records_fingerprint)
    checking = Mock(wraps=dataset.check_finite)
    monkeypatch.setattr(dataset, "records_fingerprint", hashing)
    monkeypatch.setattr(dataset, "check_finite", checking)

    neuralpom.train(config, "out", overrides=["data.records=records.npy"], resume=True)

    assert hashing.call_count == 1
    assert [call.args[2] for call in checking.call_args_list if call.args[2]] == [slice(0, 22)]

"""Whole libraries, on local workers and on a real Dask cluster."""

import csv
import gc
import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from tiny_runs import (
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
from neuralpom import InputError
from neuralpom.config import load_config
from neuralpom.gpu import open_device
from neuralpom.runs.library import Task, find_materials, train_material
from neuralpom.runs.sharing import wait_for_turn

LONG = ("--set", "train.steps=3000", "--set", "train.checkpoint_seconds=0")
BATCH = ("batch", "library", "-o", "out", "--config", "pom.toml", "--json")


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_config(tmp_path)
    for seed, name in enumerate(("a", "b/textures")):
        write_material(Path("library", name), seed)


def statuses(rows):
    return {row["material"]: row["status"] for row in rows}


def batch(**options):
    return statuses(neuralpom.batch("library", "out", config="pom.toml", **options))


def holder_of_a_checkpoint(processes):
    """Freeze the process that is in the middle of a run, so that it cannot finish first."""
    for process in processes:
        if any(
            "out/" in file.path and ".neuralpom.lock" in file.path for file in process.open_files()
        ):
            process.suspend()
            folders = {Path(file.path).parent for file in process.open_files()}
            if any((folder / "checkpoint.safetensors").exists() for folder in folders):
                return process
            process.resume()
    return None


def test_a_bad_material_fails_alone_and_a_second_run_does_only_what_changed():
    bad = write_material(Path("library/=1+[bold]"))
    (bad / "stone_height.png").write_text("not a picture")
    result = run_cli(*BATCH[:-1])

    assert result.returncode == 1
    assert "=1+[bold]" in result.stdout
    assert "1 of 3 materials failed" in result.stderr
    with Path("out/summary.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert statuses(rows) == {"'=1+[bold]": "failed", "a": "trained", "b/textures": "trained"}
    assert "stone_height.png" in rows[0]["summary"]
    assert float(rows[1]["hit_error"]) > 0
    assert "derived from the height" in rows[1]["decisions"]
    assert {path.name for path in Path("out").iterdir()} == {"a", "b", "summary.csv"}
    alone = neuralpom.train("pom.toml", "alone", overrides=["data.material=library/a"])
    assert alone.path.read_bytes() == Path("out/a/model.safetensors").read_bytes()

    write_material(bad)
    write_material(Path("library/b/textures"), seed=9)
    before = listing(Path("out/a"))
    assert batch() == {"=1+[bold]": "trained", "a": "unchanged", "b/textures": "retrained"}
    assert listing(Path("out/a")) == before
    assert set(batch(overrides=["train.seed=1"]).values()) == {"retrained"}


def test_materials_are_found_through_links_but_not_in_the_output():
    write_material(Path("library/out/stray"))
    write_material(Path("library/.git/stray"))
    Path("library/linked").symlink_to(write_material(Path("elsewhere")).absolute())
    Path("library/a/loop").symlink_to("..")

    assert list(find_materials(Path("library"), Path("library/out"))) == [
        "a",
        "b/textures",
        "linked",
    ]
    assert list(find_materials(Path("elsewhere"), Path("out"))) == ["elsewhere"]


@pytest.mark.parametrize(
    ("root", "output", "options", "message"),
    [
        ("library", "out", {"overrides": ["model.hiden=8"]}, "Did you mean hidden"),
        ("library", "out", {"devices": ["no such GPU"]}, "matches no device"),
        ("library", "out", {"scheduler": "tcp://127.0.0.1:1"}, "needs Dask"),
        ("library", "out", {"overrides": ["model.kind=regression"]}, "fitted to a table"),
        ("library", "library", {}, "among the maps"),
        ("library", "mine", {}, "not a batch's summary"),
        ("mine", "out", {}, "holds no material"),
        ("missing", "out", {}, "not a folder"),
    ],
)
def test_bad_input_leaves_nothing(tmp_path, monkeypatch, root, output, options, message):
    monkeypatch.setitem(sys.modules, "distributed", None)
    Path("mine").mkdir()
    Path("mine/summary.csv").write_text("costs")
    before = listing(tmp_path)
    with pytest.raises(InputError, match=message):
        neuralpom.batch(root, output, **options)
    assert listing(tmp_path) == before


def test_a_worker_keeps_its_pipelines_and_frees_each_materials_memory(tmp_path, monkeypatch):
    def train(name):
        config = load_config("pom.toml", [f"data.material=library/{name}"])
        assert train_material(Task(name, config, tmp_path / "out"))["status"] == "trained"
        return open_device().memory_in_use

    gc.collect()
    in_use = train("a")
    monkeypatch.setattr("neuralpom.gpu.device.Kernel", None)
    assert train("b/textures") == in_use


def test_one_process_at_a_time_has_the_turn_on_a_device(tmp_path, device):
    code = (
        "import pathlib, neuralpom.gpu as gpu, neuralpom.runs.sharing as sharing\n"
        "device = gpu.open_device()\n"
        "print('waiting', flush=True)\n"
        "sharing.wait_for_turn(pathlib.Path(), device)"
    )
    with wait_for_turn(tmp_path, device):
        rival = start_python("-c", code)
        rival.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            rival.wait(0.5)
    assert finish(rival).returncode == 0


def test_a_local_worker_that_is_killed_is_replaced():
    process = start_cli(*BATCH, *LONG)
    wait_until(lambda: holder_of_a_checkpoint(psutil.Process(process.pid).children())).kill()
    result = finish(process)

    assert result.returncode == 0, result.stderr
    assert sorted(statuses(json.loads(result.stdout)).values()) == ["resumed", "trained"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_workers_save_and_exit_with_their_parent(number):
    process = start_cli(*BATCH, "--set", "train.steps=100000000")
    wait_until(lambda: any(Path("out").glob(".gpu-*")))
    time.sleep(0.5)  # From taking the turn to the first step.
    process.send_signal(number)
    result = finish(process)  # The workers share its stderr, so this waits for them too.

    assert result.returncode in (128 + number, -signal.SIGKILL)
    assert "Traceback" not in result.stderr
    assert list(Path("out").rglob("checkpoint.safetensors"))
    assert not list(Path("out").rglob("*/.neuralpom.lock"))


def test_a_cluster_survives_the_death_of_a_worker(tmp_path):
    with ExitStack() as stack:

        def start(program, *arguments):
            process = start_python(
                *("-m", f"distributed.cli.dask_{program}", "--scheduler-file", "scheduler.json"),
                *("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"),
                *arguments,
                env={"DASK_TEMPORARY_DIRECTORY": str(tmp_path)},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return psutil.Process(process.pid)

        start("scheduler", "--port", "0")
        workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        file = Path("scheduler.json")
        address = json.loads(wait_until(lambda: file.exists() and file.read_text()))["address"]
        process = start_cli(*BATCH, *LONG, "--scheduler", address)
        stack.callback(process.kill)
        wait_until(lambda: holder_of_a_checkpoint(workers)).kill()
        result = finish(process)

    assert result.returncode == 0, result.stderr
    rows = json.loads(result.stdout)
    assert sorted(statuses(rows).values()) == ["resumed", "trained"]
    assert [row["samples"] for row in rows] == [3000 * 64] * 2

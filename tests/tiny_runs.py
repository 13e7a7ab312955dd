"""The smallest run of each kind, and the command line as a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from neuralpom.data.images import write_image

ROOT = Path(__file__).resolve().parent.parent

MODELS = {
    "pom": "hidden = [16, 16]\nlatent_channels = 4\nlatent_resolution = 8",
    "relief": "",
    "texture": "bits_per_pixel = 20\nhidden = [16]",
    "regression": "hidden = [16]",
}


def tiny_config(folder, kind="pom", steps=12):
    data = 'builtin = "bricks"\nbuiltin_size = 32'
    if kind == "regression":
        inputs = np.random.default_rng(0).random((200, 2), np.float32)
        np.save(folder / "table.npy", np.c_[inputs, inputs.prod(axis=1)])
        data = 'records = "table.npy"'
    path = folder / f"{kind}.toml"
    path.write_text(
        f'[data]\n{data}\n[model]\nkind = "{kind}"\n{MODELS[kind]}\n'
        f"[train]\nsteps = {steps}\nbatch_size = 64\ndeterministic = true\n"
    )
    return path


def start_python(*arguments, env=None, **options):
    folders = (ROOT, ROOT / "tests", *filter(None, [os.environ.get("PYTHONPATH")]))
    paths = {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | paths | (env or {}),
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )


def finish(process):
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def start_cli(*arguments, **options):
    return start_python("-m", "neuralpom", *arguments, **options)


def run_cli(*arguments, **options):
    return finish(start_cli(*arguments, **options))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def write_material(folder, seed=0):
    """Bumps in a height map and a colour map."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    for word, n_channels in (("height", 1), ("color", 3)):
        pixels = rng.integers(0, 256, (4, 4, n_channels), np.uint8).repeat(8, 0).repeat(8, 1)
        write_image(folder / f"stone_{word}.png", pixels)
    return folder


def listing(folder):
    return {str(path): path.is_file() and path.read_bytes() for path in folder.rglob("*")}

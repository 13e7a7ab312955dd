"""Time whole commands, from the shell and from Python, on inputs of several sizes.

The first pass over the smallest inputs starts with empty pipeline caches. Python's bytecode is
always compiled, as after `pip install`. Inputs are the built-in cobbles, saved as PNG files, and
records sampled from them. Nothing runs beside a timed command. Needs a POSIX system, for the peak
memory.
"""

import argparse
import importlib
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import neuralpom

TEXTURE = ["model.kind=texture", "model.preset=fast"]
CACHES = [
    "NEURALPOM_CACHE",
    "__GL_SHADER_DISK_CACHE_PATH",
    "MESA_SHADER_CACHE_DIR",
    "PYTHONPYCACHEPREFIX",
]
LATE_IMPORTS = [
    "filelock",
    "numpy.ma",
    "numpy.random",
    "OpenImageIO",
    "PIL.ImageDraw",
    "rich.table",
    "vulkan",
]

# A label, a command line, and the same as a function's name, arguments and options.
Command = tuple[str, list[object], str, list[object], dict[str, object]]


def write_material(folder: Path, size: int) -> None:
    from neuralpom.arrays import in_threads
    from neuralpom.data.images import write_image
    from neuralpom.data.procedural import make_maps

    folder.mkdir()
    maps = make_maps("cobbles", size)
    in_threads(write_image, [folder / f"cobbles_{role}.png" for role in maps], maps.values())


def import_everything() -> None:
    own = [it.name for it in pkgutil.walk_packages(neuralpom.__path__, "neuralpom.")]
    for name in (*own, *LATE_IMPORTS):
        if name != "neuralpom.__main__":
            importlib.import_module(name)


def train(label: str, source: Path, run: Path, settings: list[str]) -> Command:
    line = ["train", source, "-o", run, "--overwrite", *(f"--set={it}" for it in settings)]
    return label, line, "train", [source, run], {"overrides": settings, "overwrite": True}


def material_commands(work: Path, size: int, settings: list[str]) -> list[Command]:
    maps, relief, texture, decoded = (work / f"{it}{size}" for it in ("maps", "r", "t", "decoded"))
    commands = [
        train("train relief", maps, relief, settings),
        ("export", ["export", relief], "export", [relief], {}),
        ("eval", ["eval", relief], "evaluate", [relief], {}),
        ("render", ["render", relief], "render", [relief], {}),
        train("train texture", maps, texture, TEXTURE + settings),
        ("decode", ["decode", texture, "-o", decoded], "decode", [texture, decoded], {}),
    ]
    return [(f"{label}, {size}²", *rest) for label, *rest in commands]


def record_commands(work: Path, maps: Path, count: int, settings: list[str]) -> list[Command]:
    records, run, outputs = work / f"{count}.npy", work / f"pom{count}", work / "outputs.npz"
    commands = [
        (
            "sample",
            ["sample", maps, "-n", count, "-o", records],
            "sample",
            [maps, count, records],
            {},
        ),
        train("train pom", records, run, settings),
        (
            "predict",
            ["predict", run, records, "-o", outputs],
            "predict",
            [run, records, outputs],
            {},
        ),
    ]
    return [(f"{label}, {count:,} records", *rest) for label, *rest in commands]


def time_in_shell(what: str, commands: list[Command]) -> None:
    for label, line, *_ in commands:
        with tempfile.TemporaryFile() as log:
            start = time.perf_counter()
            process = subprocess.Popen(
                [sys.executable, "-m", "neuralpom", *map(str, line)], stdout=log, stderr=log
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            if status:
                log.seek(0)
                sys.exit(f"{label} failed:\n{log.read().decode()}")
        print(f"{what:7} {label:34} {seconds:6.2f} s {usage.ru_maxrss >> 10:6} MiB", flush=True)


def time_in_python(commands: list[Command]) -> None:
    """With the modules imported and the device open, as from the second call on."""
    from neuralpom.gpu import open_device

    import_everything()
    open_device()
    for label, _, name, arguments, options in commands:
        function, start = getattr(neuralpom, name), time.perf_counter()
        function(*arguments, **options)
        print(f"python  {label:34} {time.perf_counter() - start:6.2f} s", flush=True)


def run_apart(*tasks: Callable[[], None]) -> None:
    """In new processes that end with them, so that no open device helps the shell's commands."""
    with ProcessPoolExecutor(len(tasks), multiprocessing.get_context("spawn")) as pool:
        for future in [pool.submit(task) for task in tasks]:
            future.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[256, 1024, 4096])
    parser.add_argument("--records", type=int, nargs="+", default=[1000, 5_000_000, 50_000_000])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.environ |= dict.fromkeys(CACHES, folder)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        writing = [partial(write_material, work / f"maps{it}", it) for it in options.sizes]
        run_apart(import_everything, *writing)
        smallest = work / f"maps{options.sizes[0]}"
        by_size = [
            material_commands(work, size, options.set)
            + record_commands(work, smallest, count, options.set)
            for size, count in zip(options.sizes, options.records, strict=True)
        ]
        commands = [command for group in by_size for command in group]
        time_in_shell("cold", by_size[0])
        time_in_shell("shell", commands)
        run_apart(partial(time_in_python, commands))


if __name__ == "__main__":
    main()

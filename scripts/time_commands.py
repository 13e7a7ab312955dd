"""Time whole commands, from the shell and from Python, on inputs of several sizes.

The first pass over the smallest inputs starts with empty caches. Inputs are the built-in cobbles,
saved as PNG files, and records sampled from them. Needs a POSIX system, for the peak memory.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import neuralpom

TEXTURE = ["model.kind=texture", "model.preset=fast"]

# A label, a command line, and the same as a function's name, arguments and options.
Command = tuple[str, list[object], str, list[object], dict[str, object]]


def write_material(folder: Path, size: int) -> None:
    from neuralpom.config import DataConfig
    from neuralpom.data.images import write_image
    from neuralpom.data.material import load_material

    folder.mkdir()
    for image in load_material(DataConfig(builtin="cobbles", builtin_size=size)).images:
        write_image(folder / f"cobbles_{image.roles[0]}.png", image.pixels)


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

    open_device()
    for label, _, name, arguments, options in commands:
        function, start = getattr(neuralpom, name), time.perf_counter()
        function(*arguments, **options)
        print(f"python  {label:34} {time.perf_counter() - start:6.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[256, 1024, 4096])
    parser.add_argument("--records", type=int, nargs="+", default=[1000, 5_000_000, 50_000_000])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    # Each task gets a new process, so that no open device makes the shell's commands start faster.
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(len(options.sizes), spawn, max_tasks_per_child=1) as pool,
    ):
        work = Path(folder)
        for cache in ("NEURALPOM_CACHE", "__GL_SHADER_DISK_CACHE_PATH", "MESA_SHADER_CACHE_DIR"):
            os.environ[cache] = folder
        written = [pool.submit(write_material, work / f"maps{it}", it) for it in options.sizes]
        for index, (size, count) in enumerate(zip(options.sizes, options.records, strict=True)):
            written[index].result()
            commands = material_commands(work, size, options.set)
            commands += record_commands(work, work / f"maps{options.sizes[0]}", count, options.set)
            if index == 0:
                time_in_shell("cold", commands)
            time_in_shell("shell", commands)
            pool.submit(time_in_python, commands).result()


if __name__ == "__main__":
    main()

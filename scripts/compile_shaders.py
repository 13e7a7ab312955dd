"""Compile shaders/ to the SPIR-V that the package ships; with --check, fail if that is stale.

A shader builds once, unless it has lines such as `// variant matrix: MATRIX FLOAT_ATOMICS`.
Each of those builds NAME.matrix.spv with the given defines.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "shaders"
COMPILED = ROOT / "neuralpom" / "gpu" / "spirv"
VARIANT = re.compile(r"^// variant (\w+):(.*)$", re.MULTILINE)


def builds() -> Iterator[tuple[str, Path, list[str]]]:
    for source in sorted(SOURCES.rglob("*.comp")):
        variants = VARIANT.findall(source.read_text(encoding="utf-8"))
        for variant, defines in variants:
            yield f"{source.stem}.{variant}.spv", source, defines.split()
        if not variants:
            yield f"{source.stem}.spv", source, []


def compile_shader(glslang: str, source: Path, defines: list[str]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "shader.spv"
        command = [glslang, "--quiet", "--target-env", "vulkan1.1", f"-I{SOURCES}", "-o", output]
        if subprocess.run([*command, *(f"-D{name}" for name in defines), source]).returncode:
            sys.exit(f"{source.relative_to(ROOT)} {' '.join(defines)} does not compile.")
        return output.read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if stale")
    check = parser.parse_args().check
    glslang = shutil.which("glslang", path=ROOT / ".tools" / "bin") or shutil.which("glslang")
    if glslang is None:
        sys.exit("glslang was not found. Install version 16 from conda-forge or the Vulkan SDK.")

    with ThreadPoolExecutor() as pool:
        jobs = {name: pool.submit(compile_shader, glslang, *how) for name, *how in builds()}
    fresh = {name: job.result() for name, job in jobs.items()}
    shipped = {path.name: path.read_bytes() for path in COMPILED.glob("*.spv")}
    stale = sorted(name for name in fresh | shipped if fresh.get(name) != shipped.get(name))
    if check and stale:
        sys.exit(f"Stale SPIR-V: {', '.join(stale)}. Run python scripts/compile_shaders.py.")
    COMPILED.mkdir(exist_ok=True, parents=True)
    for name in stale:
        if name in fresh:
            (COMPILED / name).write_bytes(fresh[name])
        else:
            (COMPILED / name).unlink()
    print(f"{len(fresh)} shaders, {len(stale)} updated")


if __name__ == "__main__":
    main()

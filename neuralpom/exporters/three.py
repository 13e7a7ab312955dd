"""three.js as one script for the offline page: taken from npm once, then kept in the cache."""

import logging
import shutil
import subprocess
import tempfile
import zlib
from pathlib import Path

from neuralpom.cache import read_cached, write_cached
from neuralpom.errors import InputError, RunError

PACKAGES = ("three@0.188.0", "esbuild@0.28.2")

# Only what material.js and viewer.js use.
_ENTRY = """
export {
  DataTexture, FloatType, HalfFloatType, LinearFilter, LinearMipmapLinearFilter, Mesh,
  NearestFilter, PerspectiveCamera, PlaneGeometry, RedFormat, RepeatWrapping, RGBAFormat, RGFormat,
  Scene, ShaderMaterial, UnsignedByteType, Vector2, Vector3, WebGLRenderer,
} from "three";
export { OrbitControls } from "three/addons/controls/OrbitControls.js";
"""
_BUNDLE = ("entry.js", "--bundle", "--minify", "--global-name=THREE", "--legal-comments=none")


def three_script() -> str:
    """A script that starts with three.js's licence, and defines THREE."""
    name = f"{PACKAGES[0]}-{zlib.crc32(_ENTRY.encode()):08x}.js"
    script = read_cached(name)
    if script is None:
        script = _build()
        write_cached(name, script)
    return script.decode()


def _build() -> bytes:
    npm = shutil.which("npm")
    if npm is None:
        raise InputError(
            "The first web export takes three.js from npm, which was not found.\n"
            "Install Node.js, and export again. Other formats do not need it."
        )
    logging.getLogger("neuralpom").info("Taking %s from npm, once.", " and ".join(PACKAGES))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "package.json").write_text("{}")
        (folder / "entry.js").write_text(_ENTRY)
        _run(folder, npm, "install", "--ignore-scripts", "--no-audit", "--no-fund", *PACKAGES)
        script = _run(folder, npm, "exec", "--no", "--", "esbuild", *_BUNDLE)
        licence = (folder / "node_modules" / "three" / "LICENSE").read_bytes()
    return b"/* three.js\n" + licence + b"*/\n" + script


def _run(folder: Path, *command: str) -> bytes:
    done = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise RunError(
            f"npm could not provide three.js:\n{done.stderr.decode(errors='replace')[-1000:]}\n"
            "The first web export needs the network. Check it, and export again."
        )
    return done.stdout

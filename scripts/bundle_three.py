"""Rebuild the three.js bundle that `export --format web` puts in its page. It needs npm."""

import shutil
import subprocess
import tempfile
from pathlib import Path

PACKAGES = ("three@0.188.0", "esbuild@0.28.2")
TEMPLATES = Path(__file__).resolve().parent.parent / "neuralpom" / "exporters" / "templates"

# Only what material.js and viewer.js use.
ENTRY = """
export {
  DataTexture, FloatType, HalfFloatType, LinearFilter, LinearMipmapLinearFilter, Mesh,
  NearestFilter, PerspectiveCamera, PlaneGeometry, RedFormat, RepeatWrapping, RGBAFormat, RGFormat,
  Scene, ShaderMaterial, UnsignedByteType, Vector2, Vector3, WebGLRenderer,
} from "three";
export { OrbitControls } from "three/addons/controls/OrbitControls.js";
"""


def main() -> None:
    npm = shutil.which("npm")
    if npm is None:
        raise SystemExit("npm was not found. Install Node.js.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "package.json").write_text("{}")
        (folder / "entry.js").write_text(ENTRY)
        subprocess.run(
            [npm, "install", "--no-audit", "--no-fund", *PACKAGES], cwd=folder, check=True
        )
        options = ["--bundle", "--minify", "--global-name=THREE", "--legal-comments=none"]
        options += [f"--banner:js=// {PACKAGES[0]}, built by scripts/bundle_three.py"]
        options += [f"--outfile={TEMPLATES / 'three.min.js'}"]
        subprocess.run([npm, "exec", "--", "esbuild", "entry.js", *options], cwd=folder, check=True)
        shutil.copy(folder / "node_modules" / "three" / "LICENSE", TEMPLATES / "three.LICENSE")


if __name__ == "__main__":
    main()

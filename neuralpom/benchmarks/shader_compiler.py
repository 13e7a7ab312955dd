"""Compiling an exported shader and giving it its textures, as an engine would."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from neuralpom.data.filters import stored_mip_chain
from neuralpom.errors import InputError, RunError
from neuralpom.exporters.languages import shader_folder
from neuralpom.exporters.program import Image, Program
from neuralpom.gpu import Buffer, Device, Texture
from neuralpom.gpu.cooperative_vector import MATRIX_ALIGNMENT, to_optimal
from neuralpom.models.relief.runtime import engine_texture


def find_glslang() -> str | None:
    """On the PATH, or where a checkout's set-up puts it."""
    tools = shader_folder().parent / ".tools" / "bin"
    places = (("glslang", tools), ("glslang", None), ("glslangValidator", None))
    return next(filter(None, (shutil.which(name, path=path) for name, path in places)), None)


def compile_shader(source: str, *flags: str, stage: str = "comp") -> bytes:
    """SPIR-V from source that may include files from `shaders/`."""
    if (glslang := find_glslang()) is None:
        raise InputError(
            "Timing an exported shader needs the compiler glslang, which is not on the PATH.\n"
            "Install it from the Vulkan SDK, from conda-forge, or as Debian's glslang-tools."
        )
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "shader.spv")
        options = ["--target-env", "vulkan1.1", f"-I{shader_folder()}", "-o", str(output)]
        command = [glslang, *options, *flags, "--stdin", "-S", stage]
        done = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise RunError(
                f"{glslang} could not compile the shader:\n{(done.stdout + done.stderr)[:2000]}\n"
                "Install glslang 16 or later."
            )
        return output.read_bytes()


def upload_image(device: Device, image: Image) -> Texture:
    texels = image.padded
    if not image.mips:
        return device.texture(texels)
    levels = stored_mip_chain(device, texels)
    return engine_texture(device, levels) if texels.dtype == np.uint8 else device.texture(levels)


def upload_matrices(device: Device, program: Program) -> tuple[dict[str, Buffer], dict[str, int]]:
    """The buffer of a cooperative-vector program, and its specialization constants."""
    if not program.matrices:
        return {}, {}
    data, offsets = bytearray(program.biases), {}
    for index, matrix in enumerate(program.matrices):
        data += bytes(-len(data) % MATRIX_ALIGNMENT)
        offsets[f"{program.name}_matrix{index}"] = len(data)
        data += to_optimal(device, matrix).tobytes()
    return {f"{program.name}_weights": device.upload(np.frombuffer(data, np.uint8))}, offsets

"""The `glsl`, `hlsl` and `coopvec` formats: one include, its textures, and their description."""

from typing import Any

from neuralpom.data.images import Pixels
from neuralpom.exporters.bundle import EXPORT_VERSION, Bundle, as_json, describe
from neuralpom.exporters.languages import fill, template, to_glsl, to_hlsl
from neuralpom.exporters.program import Image, Program, with_channels
from neuralpom.models.model import Model

_FP16_EXTENSION = "#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require"
FIRST_CONSTANT_ID = 900


def shader_files(model: Model, program: Program, export_format: str) -> Bundle:
    is_hlsl = export_format == "hlsl"
    shader = f"{program.name}.{'hlsl' if is_hlsl else 'glsl'}"
    files: Bundle = {shader: hlsl_source(program) if is_hlsl else glsl_source(program)}
    textures = []
    for name, image in program.images.items():
        file = image_file(program.name, name, image)
        files[file] = stored_texels(image)
        textures.append(
            {"name": name, "file": file, "format": image.gpu_format, "mips": image.mips}
        )
    description = describe(model, export_format) | {
        "shader": shader,
        "function": program.name,
        "arithmetic": program.arithmetic,
        "textures": textures,
    }
    if program.matrices:
        file = f"{program.name}_weights.bin"
        files[file], layout = _weights(program)
        description["weights"] = {"file": file, **layout}
    return files | {f"{program.name}.json": as_json(description)}


def glsl_source(program: Program) -> str:
    parts = [_FP16_EXTENSION] if program.fp16 else []
    if program.matrices:
        parts.append(_cooperative_declarations(program))
    return _guarded(program, [*parts, to_glsl(program.code, fp16=program.fp16)])


def hlsl_source(program: Program) -> str:
    return _guarded(program, [template("fetches.hlsl"), to_hlsl(program.code, fp16=program.fp16)])


def image_file(prefix: str, name: str, image: Image) -> str:
    return f"{prefix}_{name}.{'exr' if image.texels.dtype.kind == 'f' else 'png'}"


def stored_texels(image: Image) -> Pixels:
    """Two channels are saved as RGB, because importers take two for grey and alpha."""
    return with_channels(image.texels, 3) if image.texels.shape[2] == 2 else image.texels


def banner() -> str:
    return f"// Exported by neuralpom, format version {EXPORT_VERSION}."


def _guarded(program: Program, parts: list[str]) -> str:
    guard, width = f"{program.name.upper()}_INCLUDED", max(map(len, program.images), default=0)
    notes = [
        f"//   {name:<{width}}  {image_file(program.name, name, image)}, as {image.gpu_format}, "
        f"{'with' if image.mips else 'without'} mipmaps"
        for name, image in program.images.items()
    ]
    if notes:
        notes[:0] = [
            "// Its textures hold numbers, not colours. Load them top row first, uncompressed,",
            "// with no sRGB or alpha processing. Sample them with linear filtering and repeat.",
        ]
    head = "\n".join(
        [
            f"{banner()} Call {program.name}(), at the end of this file.",
            *notes,
            f"#ifndef {guard}",
            f"#define {guard}",
        ]
    )
    return "\n\n".join([head, *(part.strip() for part in parts), "#endif\n"])


def _cooperative_declarations(program: Program) -> str:
    name, macro = program.name, program.name.upper()
    offsets = [
        f"layout(constant_id = {macro}_FIRST_CONSTANT + {i}) const uint {name}_matrix{i} = 0;"
        for i in range(len(program.matrices))
    ]
    return fill(
        "cooperative.glsl",
        name=name,
        macro=macro,
        n_bias_bytes=len(program.biases),
        first_constant=FIRST_CONSTANT_ID,
        offsets="\n".join(offsets),
    )


def _weights(program: Program) -> tuple[bytes, dict[str, Any]]:
    data, matrices = bytearray(program.biases), []
    for index, matrix in enumerate(program.matrices):
        rows, columns = matrix.shape
        place = {"offset": len(data), "constant_id": FIRST_CONSTANT_ID + index}
        matrices.append({"rows": rows, "columns": columns, **place})
        data += matrix.tobytes()
    layout = {"numbers": "row-major float16", "bias_bytes": len(program.biases)}
    return bytes(data), layout | {"matrices": matrices}

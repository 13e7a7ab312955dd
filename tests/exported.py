"""Running an export as an engine would: from its files alone, through SPIR-V."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import neuralpom
from neuralpom.benchmarks.shader_compiler import compile_shader, upload_image
from neuralpom.data.images import read_image
from neuralpom.exporters.languages import to_hlsl
from neuralpom.exporters.program import Image
from neuralpom.gpu import Kernel

_GLSL = """#version 450
{include}
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Rows {{ float rows[]; }};
layout(binding = 1) writeonly buffer Results {{ float results[]; }};
{textures}
void main() {{
    int at = int(gl_GlobalInvocationID.x);
    {body}
}}
"""
_HLSL = """{include}
[[vk::binding(0)]] StructuredBuffer<float> rows;
[[vk::binding(1)]] RWStructuredBuffer<float> results;
[[vk::binding(30)]] SamplerState any_sampler;
{textures}
[numthreads(64, 1, 1)] void main(uint3 id : SV_DispatchThreadID) {{
    int at = int(id.x);
    {body}
}}
"""


@dataclass
class Exported:
    folder: Path
    description: dict
    source: str
    is_upside_down: bool = False

    @classmethod
    def of(cls, model, folder, **options):
        paths = neuralpom.export(model, folder, **options)
        description = json.loads(next(it for it in paths if it.suffix == ".json").read_text())
        return cls(folder, description, (folder / description["shader"]).read_text())

    def as_in_unity(self):
        return replace(self, source=f"#define NEURAL_V_RUNS_UP\n{self.source}", is_upside_down=True)

    def textures(self, device):
        return {
            it["name"]: upload_image(
                device,
                Image(
                    read_image(self.folder / it["file"])[
                        :: -1 if self.is_upside_down else 1
                    ].copy(),
                    it["mips"],
                ),
            )
            for it in self.description["textures"]
        }

    def run(self, device, rows, statements, results, buffers=(), constants=()):
        """`statements` read each row as `row(i)`, with TEXTURES for the function's first arguments.

        Returns the float expressions `results` for each row.
        """
        textures, is_hlsl = self.textures(device), self.description["shader"].endswith(".hlsl")
        arguments = ["any_sampler"] * (is_hlsl and bool(textures)) + list(textures)
        stores = [f"results[at * {len(results)} + {i}] = {it};" for i, it in enumerate(results)]
        body = "\n".join([statements, *stores]).replace("row(", "ROW(")
        body = body.replace("TEXTURES, ", "".join(f"{it}, " for it in arguments))
        declare = (
            "[[vk::binding({})]] Texture2D {};"
            if is_hlsl
            else "layout(binding = {}) uniform sampler2D {};"
        )
        source = (_HLSL if is_hlsl else _GLSL).format(
            include=f"{self.source}\n#define ROW(i) rows[at * {rows.shape[1]} + i]",
            textures="\n".join(declare.format(2 + i, name) for i, name in enumerate(textures)),
            body=to_hlsl(body) if is_hlsl else body,
        )
        flags = ("-D", "-e", "main", "--auto-sampled-textures") if is_hlsl else ()
        spirv, resources = compile_shader(source, *flags), textures | dict(buffers)
        return run_kernel(device, spirv, resources, rows, len(results), constants)


def run_kernel(device, spirv, resources, rows, n_results, constants=()):
    n_groups = -(-len(rows) // 64)
    padded = np.resize(rows.astype(np.float32), (64 * n_groups, rows.shape[1]))
    results = device.buffer(4 * len(padded) * n_results)
    kernel = Kernel(device, spirv, dict(constants))
    bound = kernel.bind(rows=device.upload(padded), results=results, **resources)
    with device.commands() as commands:
        commands.dispatch(bound, n_groups)
    return results.read(np.float32, (len(rows), n_results))


def row_vector(first, size):
    return f"vec{size}({', '.join(f'row({first + i})' for i in range(size))})"


def run_parallax(exported, device, rays, more=()):
    """Each ray's shift in uv, depth and shadow, then the members `more`."""
    name = exported.description["function"]
    derivatives = "vec2(row(22), 0.0), vec2(0.0, row(22))"
    ray = f"uv, {derivatives}, {row_vector(2, 3)}, {row_vector(5, 3)}, row(8)"
    statements = f"vec2 uv = {row_vector(0, 2)}; {name}_Hit hit = {name}(TEXTURES, {ray});"
    members = ["uv.x - uv.x", "uv.y - uv.y", "depth", "shadow", *more]
    return exported.run(device, rays, statements, [f"hit.{it}" for it in members])

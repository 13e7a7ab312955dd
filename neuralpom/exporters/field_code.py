"""A field as one shader function: its grids become textures, and its MLP becomes code."""

import math
from collections.abc import Mapping

import numpy as np

from neuralpom.exporters.cell_code import Features, packed_features
from neuralpom.exporters.languages import float_type, number
from neuralpom.exporters.mlp_code import activation_function, lane, mlp_statements
from neuralpom.exporters.program import Image, Program, call, function, samplers
from neuralpom.nn.field import Field, Parameters

Sizes = Mapping[str, int]
"""Names for a row of floats, from its start: each takes the next one to four."""


def add_field(
    program: Program,
    name: str,
    description: Field,
    parameters: Parameters,
    columns: Sizes,
    outputs: Sizes,
) -> list[str]:
    """Define `run_NAME(textures, columns, out outputs)`, and return statements that call it.

    Those expect a variable for each texture and column, and declare one for each output.
    A lone output is the function's result instead. Filtered grids add the parameter `level`,
    which is log2 of a pixel's width in uv units.
    """
    n_earlier, record = len(program.images), components(columns)
    uvs = [_gather(record[grid.uv_column :][:2]) for grid in description.grids]
    read_grids = packed_features if description.quantized else _filtered_features
    preparation, quads = read_grids(program, description, parameters, uvs)
    lanes = [4 * index + axis for index, (_, size) in enumerate(quads) for axis in range(size)]
    values = [code for code, _ in quads]

    inputs = [it for it in description.inputs if it.scale]
    lanes += range(4 * len(values), 4 * len(values) + len(inputs))
    scalars = [affine(record[it.column], it.scale, it.offset) for it in inputs]
    scalars += ["0.0"] * (-len(scalars) % 4)
    values += [", ".join(scalars[first : first + 4]) for first in range(0, len(scalars), 4)]

    body = [
        *preparation,
        f"real4 x[{len(values)}];",
        *(f"x[{index}] = real4({code});" for index, code in enumerate(values)),
        *mlp_statements(program, description, _fold_constants(description, parameters), lanes),
        "",
        *_heads(program, description, outputs),
    ]
    textures = list(program.images)[n_earlier:]
    level = ["level"] if description.grids and not description.quantized else []
    signature = [*samplers(textures), *(f"float {it}" for it in level), *declarations(columns)]
    result = "void" if len(outputs) > 1 else float_type(*outputs.values())
    if len(outputs) > 1:
        signature += [f"out {it}" for it in declarations(outputs)]
    shape = "-".join(map(str, description.widths))
    program.add(function(f"{result} run_{name}", signature, body, f"The {name} network, {shape}."))
    arguments = [*textures, *level, *columns]
    if len(outputs) == 1:
        return [f"{declarations(outputs)[0]} = {call(f'run_{name}', arguments)};"]
    statements = [*declarations(outputs), call(f"run_{name}", [*arguments, *outputs])]
    return [f"{it};" for it in statements]


def declarations(sizes: Sizes) -> list[str]:
    return [f"{float_type(size)} {name}" for name, size in sizes.items()]


def in_quads(name: str, n_floats: int) -> dict[str, int]:
    """Sizes that take a row four floats at a time."""
    return {f"{name}{first // 4}": min(4, n_floats - first) for first in range(0, n_floats, 4)}


def _filtered_features(
    program: Program, description: Field, parameters: Parameters, uvs: list[str]
) -> Features:
    """Half-float textures of up to four channels, which the hardware blends."""
    quads: list[tuple[str, int]] = []
    for index, (grid, uv) in enumerate(zip(description.grids, uvs, strict=True)):
        assert not grid.corners, "no kind has unquantised corners"
        level = f"level + {number(math.log2(max(grid.width, grid.height)))}"
        for first in range(0, grid.channels, 4):
            texels = parameters[f"grid{index}"][..., first : first + 4].astype(np.float16)
            texture = f"latents{len(quads)}"
            program.images[texture] = Image(texels, mips=True)
            quads.append((f"textureLod({texture}, {uv}, {level})", texels.shape[2]))
    return [], quads


def _fold_constants(description: Field, parameters: Parameters) -> Parameters:
    """An input that never changes is part of the first layer's bias."""
    constants = [(description.n_features + i, it) for i, it in enumerate(description.inputs)]
    offsets = {column: it.offset for column, it in constants if not it.scale}
    weight, values = parameters["weight0"], np.array([*offsets.values()], np.float32)
    return parameters | {
        "weight0": np.delete(weight, list(offsets), axis=1),
        "bias0": parameters["bias0"] + weight[:, list(offsets)] @ values,
    }


def _heads(program: Program, description: Field, outputs: Sizes) -> list[str]:
    heads = [head for head in description.heads for _ in range(head.size)]
    lines, values = [], []
    for index, head in enumerate(heads):
        value = lane("z", index)
        if head.activation != "linear":
            quad = f"{head.activation}{index // 4}"
            apply = activation_function(program, head.activation)
            lines.append(f"real4 {quad} = {apply}(z[{index // 4}]);")
            value = f"{quad}.{value[-1]}"
        values.append(affine(f"float({value})" if program.fp16 else value, head.scale, head.offset))
    remaining = iter(values)
    for name, size in outputs.items():
        value = _gather([next(remaining) for _ in range(size)])
        lines.append(f"{name} = {value};" if len(outputs) > 1 else f"return {value};")
    return list(dict.fromkeys(lines))


def affine(value: str, scale: float, offset: float) -> str:
    scaled = value if scale == 1 else f"{value} * {number(scale)}"
    return f"{scaled} {'+' if offset > 0 else '-'} {number(abs(offset))}" if offset else scaled


def components(sizes: Sizes) -> list[str]:
    return [
        name if size == 1 else f"{name}.{axis}"
        for name, size in sizes.items()
        for axis in "xyzw"[:size]
    ]


def _gather(values: list[str]) -> str:
    return values[0] if len(values) == 1 else f"vec{len(values)}({', '.join(values)})"

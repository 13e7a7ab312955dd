"""An MLP as shader statements, from the array `x` of its inputs to `z`, its last layer's sums.

Values travel in fours. Weights are constants in the code while that compiles quickly, then rows
of a texture, or else matrices for cooperative vectors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralpom.exporters.languages import number, vector
from neuralpom.exporters.program import Image, Program, call, function
from neuralpom.nn.field import Field, Parameters

MAX_INLINE_WEIGHTS = 16_000
BIAS_ALIGNMENT = 64

_TANH_FP32 = """
// The built-in tanh is slower, and on some drivers gives NaN for large arguments.
real4 safe_tanh(real4 z) {
    return 1.0 - 2.0 / (exp2(min(2.88539 * z, 60.0)) + 1.0);
}"""
_TANH_FP16 = "tanh(clamp({}, T(-5.0r), T(5.0r)))"  # Beyond 5 it rounds to 1; beyond 11, to NaN.


@dataclass(frozen=True)
class Layer:
    """`weight @ v[lanes] + bias`, where `v` is the previous array, flattened."""

    weight: NDArray[Any]
    bias: NDArray[Any]
    lanes: Sequence[int]
    source: str
    target: str

    @property
    def n_quads(self) -> int:
        return len(self.bias) // 4


def lane(array: str, index: int) -> str:
    return f"{array}[{index // 4}].{'xyzw'[index % 4]}"


def mlp_statements(
    program: Program, field: Field, parameters: Parameters, lanes: Sequence[int]
) -> list[str]:
    """`lanes` says where in `x` each of the first layer's inputs lies."""
    layers = list(_layers(field, parameters, lanes))
    if program.arithmetic == "cooperative_vector":
        return list(_cooperative(program, field, parameters, layers))
    if sum(layer.weight.size for layer in layers) <= MAX_INLINE_WEIGHTS:
        products = [list(_inline(layer)) for layer in layers]
    else:
        products = list(_from_texture(program, "weight_rows", layers))
    lines = []
    for index, (layer, product) in enumerate(zip(layers, products, strict=True)):
        lines += ["", f"real4 {layer.target}[{layer.n_quads}];", *product]
        if index < len(field.hidden):
            quads = [f"{layer.target}[{quad}]" for quad in range(layer.n_quads)]
            squares = [f"dot(vec4({quad}), vec4({quad}))" for quad in quads]
            lines += _activate(program, field, parameters, index, "real4", quads, squares)
    return lines


def _layers(field: Field, parameters: Parameters, lanes: Sequence[int]) -> Iterator[Layer]:
    source = "x"
    for index, width in enumerate(field.widths[1:]):
        weight, bias = parameters[f"weight{index}"], parameters[f"bias{index}"]
        is_hidden = index < len(field.hidden)
        if is_hidden and field.norm:
            weight, bias = field.norm.as_rms(weight, bias)
        target = f"h{index}" if is_hidden else "z"
        yield Layer(_in_fours(weight), _in_fours(bias), lanes, source, target)
        source, lanes = target, range(width)


def _in_fours(rows: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([rows, np.zeros((-len(rows) % 4, *rows.shape[1:]), rows.dtype)])


def _inline(layer: Layer) -> Iterator[str]:
    for quad in range(layer.n_quads):
        rows = slice(4 * quad, 4 * quad + 4)
        terms = [
            f"{lane(layer.source, index)} * {vector('real4', column)}"
            for index, column in zip(layer.lanes, layer.weight[rows].T, strict=True)
            if column.any()
        ]
        # Compilers recurse into an expression, so a wide layer's sum is several statements.
        yield f"{layer.target}[{quad}] = {vector('real4', layer.bias[rows])};"
        yield from (f"{layer.target}[{quad}] += {term};" for term in terms)


def _from_texture(program: Program, name: str, layers: list[Layer]) -> Iterator[list[str]]:
    """A row for each four outputs: their bias, then their weights for each input."""
    n_input_quads = [max(layer.lanes) // 4 + 1 for layer in layers]
    shape = (sum(layer.n_quads for layer in layers), 1 + 4 * max(n_input_quads), 4)
    texels, top = np.zeros(shape, np.float16 if program.fp16 else np.float32), 0
    program.images[name] = Image(texels, mips=False)
    for layer, n_inputs in zip(layers, n_input_quads, strict=True):
        rows = texels[top : top + layer.n_quads]
        rows[:, 0] = layer.bias.reshape(-1, 4)
        rows[:, 1 + np.array(layer.lanes)] = layer.weight.reshape(len(rows), 4, -1).swapaxes(1, 2)
        texel = f"real4(texelFetch({name}, ivec2({{}}, {top} + row), 0))"
        yield [
            f"for (int row = 0; row < {layer.n_quads}; row++) {{",
            f"    real4 sum = {texel.format(0)};",
            f"    for (int i = 0; i < {n_inputs}; i++) {{",
            *(
                f"        sum += {layer.source}[i].{axis} * {texel.format(f'4 * i + {1 + k}')};"
                for k, axis in enumerate("xyzw")
            ),
            "    }",
            f"    {layer.target}[row] = sum;",
            "}",
        ]
        top += layer.n_quads


def _cooperative(
    program: Program, field: Field, parameters: Parameters, layers: list[Layer]
) -> Iterator[str]:
    inputs = [lane("x", index) for index in layers[0].lanes]
    value, value_type = "inputs", f"coopvecNV<real, {len(inputs)}>"
    yield from ("", f"{value_type} {value} = {call(value_type, inputs)};")
    for index, layer in enumerate(layers):
        n_outputs, n_inputs = len(layer.bias), len(layers[index - 1].bias) if index else len(inputs)
        matrix = np.pad(layer.weight, ((0, 0), (0, n_inputs - len(layer.lanes))))
        target, value_type = f"sums{index}", f"coopvecNV<real, {n_outputs}>"
        half = "gl_ComponentTypeFloat16NV"
        arguments = [
            *(target, value, half),
            *(f"{program.name}_weights", f"{program.name}_matrix{len(program.matrices)}", half),
            *(f"{program.name}_weights", str(len(program.biases)), half),
            *(str(n_outputs), str(n_inputs)),
            *("gl_CooperativeVectorMatrixLayoutInferencingOptimalNV", "false", "0"),
        ]
        program.matrices.append(matrix.astype("<f2"))
        program.biases += layer.bias.astype("<f2").tobytes()
        program.biases += bytes(-len(program.biases) % BIAS_ALIGNMENT)
        yield from ("", f"{value_type} {target};", f"{call('coopVecMatMulAddNV', arguments)};")
        if index < len(field.hidden):
            squares = [f"float({target}[{i}]) * float({target}[{i}])" for i in range(n_outputs)]
            yield from _activate(program, field, parameters, index, value_type, [target], squares)
        value = target
    yield f"real4 z[{layers[-1].n_quads}];"
    for quad in range(layers[-1].n_quads):
        yield f"z[{quad}] = real4({', '.join(f'{value}[{4 * quad + k}]' for k in range(4))});"


def _activate(
    program: Program,
    field: Field,
    parameters: Parameters,
    index: int,
    value_type: str,
    parts: list[str],
    squares: list[str],
) -> Iterator[str]:
    """Normalise and activate a hidden layer, whose sums lie in `parts`."""
    values = parts
    if field.norm:
        total, width = f"squares{index}", number(field.hidden[index])
        yield from (f"float {total} = 0.0;", *(f"{total} += {square};" for square in squares))
        epsilon = number(field.norm.epsilon)
        yield f"real gain{index} = real(inversesqrt({total} / {width} + {epsilon}));"
        values = [f"{part} * gain{index}" for part in parts]
        if field.norm.affine:
            scales, shifts = (
                np.split(_in_fours(parameters[f"norm_{name}{index}"]), len(parts))
                for name in ("scale", "shift")
            )
            values = [
                f"{value} * {vector(value_type, scale)} + {vector(value_type, shift)}"
                for value, scale, shift in zip(values, scales, shifts, strict=True)
            ]
    name = activation_function(program, field.activation, value_type)
    yield from (f"{part} = {name}({value});" for part, value in zip(parts, values, strict=True))


def activation_function(program: Program, activation: str, value_type: str = "real4") -> str:
    """Define the activation for one type, and return its name."""
    tanh = _TANH_FP16 if program.fp16 else "safe_tanh({})"
    if not program.fp16 and activation != "relu":
        program.add(_TANH_FP32)
        if activation == "tanh":
            return "safe_tanh"
    gate = tanh.format("held * (T(0.7978846r) + T(0.03567741r) * held * held)")
    body = {
        "relu": "return max(z, T(0.0r));",
        "tanh": f"return {tanh.format('z')};",
        "sigmoid": f"return T(0.5r) + {tanh.format('z * 0.5r')} * 0.5r;",
        "gelu": f"T held = clamp(z, T(-6.0r), T(6.0r));\nreturn z * (T(0.5r) + {gate} * 0.5r);",
    }[activation]
    name = f"apply_{activation}"
    program.add(function(f"T {name}", ["T z"], [body]).replace("T", value_type))
    return name

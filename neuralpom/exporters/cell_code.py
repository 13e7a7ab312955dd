"""Quantised grids as the packed file's bit stream, so that they are as small on the GPU."""

import numpy as np

from neuralpom.exporters.languages import number, vector
from neuralpom.exporters.program import Image, Program
from neuralpom.models.texture.description import cell_bits
from neuralpom.models.texture.packing import pack_cells
from neuralpom.nn.field import Field, Grid, Parameters

Features = tuple[list[str], list[tuple[str, int]]]
"""Statements, then vec4 expressions that follow them, each with how many of its floats count."""

_MAX_ROW_WORDS = 4096

_READ_CELLS = """
uint read_word(sampler2D cells, uint index) {
    vec4 texel = texelFetch(cells, ivec2(int(index % ROW_WORDS), int(index / ROW_WORDS)), 0);
    uvec4 bytes = uvec4(texel * 255.0 + 0.5);
    return bytes.x | (bytes.y << 8u) | (bytes.z << 16u) | (bytes.w << 24u);
}

// A cell's channels are the digits of one number, which may straddle two words.
uint read_cell(sampler2D cells, uint first_word, uint n_bits, uint index) {
    uint bit = index * n_bits;
    uint word = first_word + (bit >> 5u);
    uint shift = bit & 31u;
    uint high = (read_word(cells, word + 1u) << 1u) << (31u - shift);
    uint spare = 32u - n_bits;
    return (((read_word(cells, word) >> shift) | high) << spare) >> spare;
}

// The bilinear weights of the four cells around uv, row by row, and their indices.
vec4 find_corners(vec2 uv, vec2 size, out uvec4 indices) {
    vec2 position = fract(uv) * size - 0.5;
    vec2 corner = floor(position);
    vec2 after = position - corner;
    vec2 before = 1.0 - after;
    vec4 sides = vec4(corner, corner + 1.0);
    uvec4 wrapped = uvec4(sides - size.xyxy * floor((sides + 0.5) / size.xyxy));
    indices = wrapped.yyww * uint(size.x) + wrapped.xzxz;
    return vec4(before.x * before.y, after.x * before.y, before.x * after.y, after.x * after.y);
}"""


def packed_features(
    program: Program, description: Field, parameters: Parameters, uvs: list[str]
) -> Features:
    stream = bytearray()
    lines: list[str] = []
    quads: list[tuple[str, int]] = []
    for index, (grid, uv) in enumerate(zip(description.grids, uvs, strict=True)):
        size = vector("vec2", (grid.width, grid.height))
        place = f"{len(stream) // 4}u, {cell_bits(grid)}u"
        lines += [
            f"uvec4 indices{index};",
            f"vec4 shares{index} = find_corners({uv}, {size}, indices{index});",
            f"uvec4 cells{index};",
            *(
                f"cells{index}.{at} = read_cell(cells, {place}, indices{index}.{at});"
                for at in "xyzw"
            ),
        ]
        quads += _features(grid, index)
        stream += pack_cells(grid, grid.to_codes(parameters[f"grid{index}"]))
        stream += bytes(-len(stream) % 4)

    n_words = len(stream) // 4 + 1  # read_cell looks one word ahead.
    row_words = min(_MAX_ROW_WORDS, 1 << (n_words.bit_length() + 1) // 2)
    stream += bytes(4 * (n_words + -n_words % row_words) - len(stream))
    texels = np.frombuffer(stream, np.uint8).reshape(-1, row_words, 4)
    program.images["cells"] = Image(texels, mips=False)
    program.add(f"const uint ROW_WORDS = {row_words}u;")
    program.add(_READ_CELLS)
    return lines, quads


def _features(grid: Grid, index: int) -> list[tuple[str, int]]:
    def weighted(corner: str, first: int) -> str:
        powers = [(grid.levels or 1) ** min(first + k, grid.channels - 1) for k in range(4)]
        digits = f"cells{index}.{corner} / uvec4({', '.join(f'{it}u' for it in powers)})"
        latents = f"vec4({digits} % {grid.levels}u) * {number(grid.level_step)} - 1.0"
        return f"shares{index}.{corner} * ({latents})"

    sizes = {first: min(4, grid.channels - first) for first in range(0, grid.channels, 4)}
    if grid.corners:
        return [(weighted(at, first), size) for at in "xyzw" for first, size in sizes.items()]
    return [
        ("\n    + ".join(weighted(at, first) for at in "xyzw"), size)
        for first, size in sizes.items()
    ]

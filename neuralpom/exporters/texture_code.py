"""The public functions of the `texture` kind."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from neuralpom.data.material import SIGNED_NORMALS_BELOW
from neuralpom.data.naming import MAP_WORDS
from neuralpom.exporters.field_code import add_field, affine, components, declarations, in_quads
from neuralpom.exporters.languages import float_type, number, vector
from neuralpom.exporters.parallax_code import PIXEL_LEVEL
from neuralpom.exporters.program import (
    ENTRY,
    Program,
    constant_array,
    function,
    samplers,
)
from neuralpom.models.model import Model
from neuralpom.models.texture.description import FIELD, Channel, StoredMap, Texture, describe

# A file from anyone may hold any role, and only these are known to be safe as identifiers.
_ROLES = {role for kind in MAP_WORDS.values() for role in kind.channels} | {"alpha"}

_USAGE = (
    "The maps at `uv`, for the price of one texel. `uv_dx` and `uv_dy` are the screen derivatives "
    "of `uv`. A `jitter` of 0.5 takes the nearest texel of the nearest mip level. Fresh uniform "
    "numbers in [0, 1) for each pixel and frame average to trilinear filtering."
)
_CHOOSE_LEVEL = """
int choose_level(vec2 uv_dx, vec2 uv_dy, float jitter) {
    float level = pixel_level(uv_dx * SIZES[0], uv_dy * SIZES[0]);
    return int(clamp(level + jitter, 0.0, float(N_LEVELS - 1)));
}

// `position` is in texels of `level`, and wraps.
ivec2 wrap_texel(vec2 position, int level) {
    vec2 whole = floor(position);
    return ivec2(whole - SIZES[level] * floor((whole + 0.5) / SIZES[level]));
}"""


@dataclass(frozen=True)
class Member:
    """The neighbouring channels of one map that share a role."""

    name: str
    image: StoredMap
    channels: tuple[Channel, ...]

    @property
    def declaration(self) -> str:
        return f"{float_type(len(self.channels))} {self.name}"


def members(texture: Texture) -> list[Member]:
    """Named for their roles. Where two share one, the map that shading uses has the plain name."""
    found = [
        (role, image, tuple(channels))
        for image in texture.maps
        for role, channels in groupby(image.channels, key=lambda it: it.role)
    ]
    found.sort(key=lambda it: it[0] not in it[1].supplies)
    named: dict[str, Member] = {}
    for role, image, channels in found:
        name = role if role in _ROLES else "other"
        name += str(len(named)) * (name in named)
        named[name] = Member(name, image, channels)
    return list(named.values())


def add_texture(program: Program, model: Model) -> None:
    texture = describe(model)
    fields = "".join(f"    {member.declaration};\n" for member in members(texture))
    program.add(
        "// Each value is as its source file stored it: colours are still sRGB, and the normal is\n"
        f"// undecoded, with {texture.normal_convention} green.\nstruct Maps {{\n{fields}}};"
    )
    program.add(f"const int N_LEVELS = {len(texture.levels)};")
    program.add(constant_array("vec2", "SIZES", [vector("vec2", it) for it in texture.level_sizes]))
    program.add(PIXEL_LEVEL)
    program.add(_CHOOSE_LEVEL)
    _add_decoder(program, model, texture)

    parameters = [*samplers(program.images), "vec2 uv", "vec2 uv_dx", "vec2 uv_dy"]
    decode = f"decode_texel({', '.join(program.images)}, wrap_texel({{}}, level), level)"
    names = [member.name for member in members(texture)]
    bilinear = [
        "int level = choose_level(uv_dx, uv_dy, 0.5);",
        "vec2 position = fract(uv) * SIZES[level] - 0.5;",
        "Maps sum;",
        *(f"sum.{it.name} = {float_type(len(it.channels))}(0.0);" for it in members(texture)),
        "for (int i = 0; i < 4; i++) {",
        "    vec2 corner = floor(position) + vec2(float(i % 2), float(i / 2));",
        "    vec2 share = 1.0 - abs(position - corner);",
        f"    Maps maps = {decode.format('corner')};",
        *(f"    sum.{name} += share.x * share.y * maps.{name};" for name in names),
        "}",
        "return sum;",
    ]
    comment = "The maps at `uv`, blended from four texels of the nearest mip level."
    program.add(function("Maps bilinear", parameters, bilinear, comment))
    body = [
        "int level = choose_level(uv_dx, uv_dy, jitter.z);",
        "vec2 position = fract(uv) * SIZES[level] + (jitter.xy - 0.5);",
        f"return {decode.format('position')};",
    ]
    program.add(function(f"Maps {ENTRY}", [*parameters, "vec3 jitter"], body, _USAGE))


def _add_decoder(program: Program, model: Model, texture: Texture) -> None:
    """The record is that of shaders/texture/texel_record.glsl."""
    record = dict(_record(program, texture))
    columns = {name: 1 if name == "code" else 2 for name in record}
    outputs = in_quads("outputs", texture.n_outputs)
    run = add_field(program, FIELD, texture.field(), model.parameters[FIELD], columns, outputs)
    body = [
        *(
            f"{it} = {code};"
            for it, code in zip(declarations(columns), record.values(), strict=True)
        ),
        *run,
        "Maps maps;",
        *(line for member in members(texture) for line in _restore(member, components(outputs))),
        "return maps;",
    ]
    parameters = [*samplers(program.images), "ivec2 texel", "int level"]
    program.add(function("Maps decode_texel", parameters, body, "One texel of one mip level."))


def _record(program: Program, texture: Texture) -> Iterator[tuple[str, str]]:
    for index, grid in enumerate(texture.grids):
        name, size = f"READINGS{index}", vector("vec2", (grid.width, grid.height))
        readings = [vector("vec3", level.readings[index]) for level in texture.levels]
        program.add(constant_array("vec3", name, readings))
        yield f"uv{index}", f"(vec2(texel) * {name}[level].x + {name}[level].yz + 0.5) / {size}"
    for index, period in enumerate(texture.periods):
        yield (
            f"phase{index}",
            f"vec2(2u * (uvec2(texel) % {period}u) + 1u) / {number(period)} - 1.0",
        )
    if len(texture.levels) > 1:
        program.add(constant_array("float", "CODES", [number(it.code) for it in texture.levels]))
        yield "code", "CODES[level]"


def _restore(member: Member, outputs: list[str]) -> Iterator[str]:
    target = f"maps.{member.name}"
    for axis, it in zip("xyzw", member.channels, strict=False):
        value = affine(outputs[it.output], it.scale, it.offset)
        place = f"{target}.{axis}" if len(member.channels) > 1 else target
        yield f"{place} = clamp({value}, {number(it.low)}, {number(it.high)});"
    if member.image.logarithmic:
        yield f"{target} = sign({target}) * (exp(abs({target})) - 1.0);"


def shading_inputs(model: Model) -> dict[str, str]:
    """Expressions in `maps` for the members of lighting.glsl's `Texel`, in its order."""
    texture = describe(model)
    found = {member.name: member for member in members(texture)}
    inputs = {
        "color": "vec3(maps.color)" if "color" in found else "vec3(0.5)",
        "normal": "vec2(0.0)",
        "occlusion": "1.0",
        "roughness": "1.0 - maps.gloss" if "gloss" in found else "0.5",
        "metalness": "0.0",
    }
    inputs |= {it: f"maps.{it}" for it in ("occlusion", "roughness", "metalness") if it in found}
    if normal := found.get("normal"):
        is_signed = min(channel.low for channel in normal.channels) < SIGNED_NORMALS_BELOW
        decoded = "maps.normal.xy" if is_signed else "(2.0 * maps.normal.xy - 1.0)"
        inputs["normal"] = decoded + " * vec2(1.0, -1.0)" * (texture.normal_convention == "opengl")
    return inputs

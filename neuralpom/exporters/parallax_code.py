"""The public functions of the `pom` and `relief` kinds."""

import math

import numpy as np
from numpy.typing import ArrayLike

from neuralpom.exporters.field_code import add_field
from neuralpom.exporters.languages import number, shared_code, vector
from neuralpom.exporters.program import (
    ENTRY,
    Image,
    Program,
    constant_array,
    function,
    samplers,
)
from neuralpom.models import pom
from neuralpom.models.model import Model
from neuralpom.models.relief.description import Perceptron, Relief
from neuralpom.nn.field import Field, Head, columns

_RAY = ("vec2 uv", "vec2 uv_dx", "vec2 uv_dy", "vec3 view", "vec3 light", "float fade")
_USAGE = (
    "Where the view ray meets the relief. `view` and `light` are unit vectors that point away "
    "from the surface, in the frame x = +u, y = +v (down the image), z = out. `uv_dx` and `uv_dy` "
    "are the screen derivatives of `uv`: sample your maps at the hit with these, not with those "
    "of the shifted uv. `fade` flattens the relief, from 0 nearby to 1 far away."
)
_HIT_MEMBERS = """
    vec2 uv;  // Shifted.
    float depth;  // 0 at the top of the relief, 1 at the bottom.
    float shadow;  // 1 in full light."""
_POM_MEMBERS = """
    vec2 normal;  // x and y, in the frame of `view`.
    float occlusion;
    vec3 color;  // sRGB, as the colour map was stored.
    vec3 specular;"""

PIXEL_LEVEL = """
// log2 of a pixel's width in uv units, along its narrower side.
float pixel_level(vec2 uv_dx, vec2 uv_dy) {
    return 0.5 * log2(max(min(dot(uv_dx, uv_dx), dot(uv_dy, uv_dy)), 1e-20));
}"""

INTO_FRAME = """
// `direction` as a unit vector in the model's frame, for a mesh with no tangents. It follows
// mirrored uv. `direction`, `normal` and the position's screen derivatives share any one space.
vec3 into_frame(
    vec3 direction, vec3 normal, vec3 position_dx, vec3 position_dy, vec2 uv_dx, vec2 uv_dy
) {
    float winding = uv_dx.x * uv_dy.y < uv_dx.y * uv_dy.x ? -1.0 : 1.0;
    vec3 along_u = winding * (position_dx * uv_dy.y - position_dy * uv_dx.y);
    vec3 along_v = winding * (position_dy * uv_dx.x - position_dx * uv_dy.x);
    along_u = normalize(along_u - normal * dot(normal, along_u));
    along_v = normalize(along_v - normal * dot(normal, along_v));
    vec2 lean = vec2(dot(direction, along_u), dot(direction, along_v));
    return normalize(vec3(lean, dot(direction, normal)));
}"""

_RELIEF_MEMBERS = """
    int n_fetches;  // Spent on the hit. The shadow gets the rest of the budget."""
_RELIEF_SHADOW = """
// The shadow at `hit`, for each light after the first.
float shadow_at(
    sampler2D relief_map, sampler2D shadow_map, Hit hit, vec2 uv_dx, vec2 uv_dy, vec3 light,
    float fade
) {
    float level = pixel_level(uv_dx, uv_dy);
    return search_shadow(
        relief_map, level + MAP_OCTAVES.x, shadow_map, level + MAP_OCTAVES.y,
        fract(hit.uv), hit.depth, light, DEPTH_SCALE * (1.0 - fade), SOFTNESS, hit.n_fetches
    );
}"""
_RELIEF_BODY = """
float level = pixel_level(uv_dx, uv_dy) + MAP_OCTAVES.x;
vec2 slope = -DEPTH_SCALE * (1.0 - fade) * view.xy / max(view.z, 0.001);
int n_fetches;
float depth = search_depth(relief_map, level, fract(uv), slope, DEPTH_SCALE, n_fetches);

Hit hit;
hit.uv = uv + slope * depth;
hit.depth = depth;
hit.n_fetches = n_fetches;
hit.shadow = shadow_at(relief_map, shadow_map, hit, uv_dx, uv_dy, light, fade);
return hit;"""


def add_pom(program: Program, model: Model) -> None:
    field, details = model.fields[pom.FIELD], pom.PomDetails(**model.details)
    _begin(program, details.depth_scale, _POM_MEMBERS)
    ray = {"uv": 2, "view": 3, "light": 3, "fade": 1}
    heads = {head.name: head.size for head in field.heads}
    run = add_field(program, "pom", field, model.parameters[pom.FIELD], ray, heads)
    body = [
        "float level = pixel_level(uv_dx, uv_dy);",
        *run,
        "Hit hit;",
        f"hit.uv = uv + offset * {number(details.offset_unit)};",
        *(f"hit.{name} = {name};" for name in heads if name != "offset"),
        "return hit;",
    ]
    program.add(function(f"Hit {ENTRY}", [*samplers(program.images), *_RAY], body, _USAGE))


def add_relief(program: Program, model: Model) -> None:
    """The search itself is the trainer's own shader source."""
    relief = Relief.of(model)
    _begin(program, relief.details.depth_scale, _RELIEF_MEMBERS)
    program.images["relief_map"] = Image(relief.relief_map, mips=True)
    program.images["shadow_map"] = Image(relief.shadow_map, mips=True)
    program.add(_relief_constants(relief))
    _add_perceptron(program, "step", relief.step, 0)
    _add_perceptron(program, "shadow", relief.shadow, relief.details.search.octave_shifts)
    program.add(shared_code("relief/search.glsl"))
    program.add(_RELIEF_SHADOW)
    parameters = [*samplers(program.images), *_RAY]
    program.add(function(f"Hit {ENTRY}", parameters, [_RELIEF_BODY], _USAGE))


def _relief_constants(relief: Relief) -> str:
    """What shaders/relief/stored_model.glsl reads from buffers."""
    details, search = relief.details, relief.details.search
    numbers = {"n_steps": len(search.boldness), "softness": details.shadow_softness} | dict(search)
    levels = [math.log2(max(it.shape[:2])) for it in (relief.relief_map, relief.shadow_map)]
    lines = [
        *(f"const int {key.upper()} = {it};" for key, it in numbers.items() if type(it) is int),
        *(
            f"const float {key.upper()} = {number(it)};"
            for key, it in numbers.items()
            if type(it) is float
        ),
        f"const vec2 RELIEF_SIZE = {vector('vec2', relief.relief_map.shape[1::-1])};",
        f"const vec2 MAP_OCTAVES = {vector('vec2', levels)};  // log2 of each map's size.",
        f"const vec4 DEPTH_WEIGHTS = {vector('vec4', details.depth_weights)};",
        constant_array("float", "BOLDNESS", [number(it) for it in search.boldness]),
    ]
    return "\n".join(lines)


def _add_perceptron(program: Program, name: str, network: Perceptron, shifts: ArrayLike) -> None:
    """Features come first, so that compilers lift a ray's unchanging terms out of its loop."""
    n_outputs, n_hidden = network.output_weights.shape
    head = Head(name=name, size=n_outputs, target_column=0)
    field = Field(
        n_columns=8,
        inputs=columns(0, 8),
        hidden=(n_hidden,),
        activation="relu",
        norm=network.norm,
        heads=(head,),
    )
    parameters = {
        "weight0": np.hstack([network.feature_weights, network.texel_weights]),
        "bias0": network.biases,
        "norm_scale0": network.norm_scales,
        "norm_shift0": network.norm_shifts,
        "weight1": network.output_weights,
        "bias1": network.output_biases + np.asarray(shifts, np.float32),
    }
    add_field(program, name, field, parameters, {"features": 4, "texel": 4}, {name: n_outputs})


def _begin(program: Program, depth_scale: float, more_members: str) -> None:
    program.add(f"const float DEPTH_SCALE = {number(depth_scale)};  // In uv units.")
    program.add(f"struct Hit {{{_HIT_MEMBERS}{more_members}\n}};")
    program.add(INTO_FRAME)
    program.add(PIXEL_LEVEL)

"""What the web page and the Godot material share: a whole surface, with its maps."""

import textwrap

import numpy as np

from neuralpom.arrays import Floats, by_bands
from neuralpom.data.dataset import Dataset
from neuralpom.data.filters import normals_from_depth
from neuralpom.data.images import Pixels
from neuralpom.data.material import SHADING_ROLES
from neuralpom.exporters.program import Image, Program, call
from neuralpom.exporters.texture_code import shading_inputs
from neuralpom.gpu import DeviceChoice, open_device
from neuralpom.models.model import Model

MAPS_AT = """\
// Give it the derivatives of the unshifted uv: those of the shifted one jump at every edge.
Texel maps_at(vec2 uv, vec2 uv_dx, vec2 uv_dy) {
    return Texel(
        textureGrad(u_color, uv, uv_dx, uv_dy).rgb,
        textureGrad(u_normal, uv, uv_dx, uv_dy).xy * 2.0 - 1.0,
        textureGrad(u_occlusion, uv, uv_dx, uv_dy).r,
        textureGrad(u_roughness, uv, uv_dx, uv_dy).r,
        textureGrad(u_metalness, uv, uv_dx, uv_dy).r
    );
}"""
RAY = ("uv", "uv_dx", "uv_dy", "view", "light", "fade")


def material_maps(dataset: Dataset, device: DeviceChoice) -> dict[str, Image]:
    """The maps that `MAPS_AT` reads, in 8 bits. The normal's y points down the image."""
    material = dataset.material

    def texels(role: str) -> Pixels:
        if role != "normal":
            return material.values(role, _to_8_bits)
        if material.has("normal") or not material.has("height"):
            return material.values(role, _normal_colors)
        gpu, scale = open_device(device), dataset.config.depth_scale
        return by_bands(_normal_colors, normals_from_depth(gpu, material.depth, scale)[..., :2])

    return {role: Image(texels(role), mips=True) for role in SHADING_ROLES}


def _to_8_bits(unit: Floats) -> Pixels:
    return (255 * unit + 0.5).astype(np.uint8)


def _normal_colors(normal: Floats) -> Pixels:
    return _to_8_bits(0.5 + 0.5 * normal)


def uniforms_of(program: Program) -> list[str]:
    """Their prefix keeps them apart from the functions' parameters, which Godot demands."""
    return [f"u_{name}" for name in program.images]


def neural_statements(model: Model, program: Program, *, has_maps: bool) -> list[str]:
    """They declare `Texel texel` and may set `shadow`, given a variable for each name in `RAY`."""
    name, textures = program.name, uniforms_of(program)
    if model.kind == "texture":
        return [
            f"{name}_Maps maps = {call(f'{name}_bilinear', [*textures, *RAY[:3]])};",
            f"Texel texel = {call('Texel', shading_inputs(model).values())};",
        ]
    # A model of records has no maps, but it has learnt their values.
    predicted = "Texel(hit.color, hit.normal, hit.occlusion, 0.5, 0.0)"
    return [
        f"{name}_Hit hit = {call(name, [*textures, *RAY])};",
        "shadow = hit.shadow;",
        f"Texel texel = {'maps_at(hit.uv, uv_dx, uv_dy)' if has_maps else predicted};",
    ]


def indented(statements: list[str]) -> str:
    return textwrap.indent("\n".join(statements), "    ")

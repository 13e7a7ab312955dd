"""The `godot` format: a Godot 4 shader and material, and how to import their textures."""

from neuralpom.data.dataset import Dataset
from neuralpom.exporters import surface
from neuralpom.exporters.bundle import Bundle
from neuralpom.exporters.languages import fill, rename, shared_code, to_glsl
from neuralpom.exporters.program import Image, Program, call
from neuralpom.exporters.shaders import banner, image_file, stored_texels
from neuralpom.gpu import DeviceChoice
from neuralpom.models.model import Model

# Left alone, Godot would bleed colour into "transparent" texels and block-compress what 3D uses.
_IMPORT = """[remap]

importer="texture"
type="CompressedTexture2D"

[params]

compress/mode=0
compress/normal_map=2
mipmaps/generate={mips}
roughness/mode=1
process/fix_alpha_border=false
process/premult_alpha=false
process/normal_map_invert_y=false
process/hdr_as_srgb=false
process/hdr_clamp_exposure=false
process/size_limit=0
detect_3d/compress_to=0
"""

# name: (type, what fragment() gives it), for light()
_VARYINGS = {
    "surface_u": ("vec3", "along_u"),
    "surface_v": ("vec3", "along_v"),
    "surface_up": ("vec3", "up"),
    "surface_view": ("vec3", "view"),
    "surface_uv": ("vec2", "uv"),
    "surface_uv_derivatives": ("vec4", "vec4(uv_dx, uv_dy)"),
}
_RELIEF_VARYING = {"surface_hit": ("vec4", "vec4(hit.uv, hit.depth, float(hit.n_fetches))")}


def godot_files(
    model: Model, program: Program, dataset: Dataset | None, device: DeviceChoice
) -> Bundle:
    maps = surface.material_maps(dataset, device) if dataset else {}
    images, shader = program.images | maps, f"{program.name}.gdshader"
    files: Bundle = {shader: _shader(model, program, maps)}
    resources = [f'[ext_resource type="Shader" path="{shader}" id="shader"]']
    for name, image in images.items():
        file = image_file(program.name, name, image)
        files[file] = stored_texels(image)
        files[f"{file}.import"] = _IMPORT.format(mips=str(image.mips).lower())
        resources.append(f'[ext_resource type="Texture2D" path="{file}" id="{name}"]')
    lines = [
        f'[gd_resource type="ShaderMaterial" load_steps={len(resources) + 1} format=3]\n',
        *resources,
        '\n[resource]\nshader = ExtResource("shader")',
        *(f'shader_parameter/u_{name} = ExtResource("{name}")' for name in images),
    ]
    return {f"{program.name}.tres": "\n".join(lines) + "\n"} | files


def _shader(model: Model, program: Program, maps: dict[str, Image]) -> str:
    """Each light runs the shadow alone if it can, and otherwise the whole model."""
    name, textures = program.name, surface.uniforms_of(program)
    varyings, shadow = {}, []
    if model.kind == "relief":
        varyings = _VARYINGS | _RELIEF_VARYING
        members = ["surface_hit.xy", "surface_hit.z", "1.0", "int(surface_hit.w)"]
        arguments = [*textures, "hit", "uv_dx", "uv_dy", "light", "fade"]
        shadow = [
            f"{name}_Hit hit = {call(f'{name}_Hit', members)};",
            f"float shadow = {call(f'{name}_shadow_at', arguments)};",
        ]
    elif model.kind == "pom":
        varyings = _VARYINGS
        shadow = [
            f"{name}_Hit hit = {call(name, [*textures, *surface.RAY])};",
            "float shadow = hit.shadow;",
        ]

    def declare(key: str, image: Image) -> str:
        sampling = "linear_mipmap" + "_anisotropic" * (key in maps) if image.mips else "nearest"
        return f"uniform sampler2D u_{key} : filter_{sampling}, repeat_enable;"

    def apart(code: str) -> str:
        """In Godot, `light` is the name of a stage."""
        return rename(code, {"light": "to_light"})

    neural = surface.neural_statements(model, program, has_maps=bool(maps))
    return fill(
        "surface.gdshader",
        banner=banner(),
        code=apart(f"{to_glsl(program.code)}\n{shared_code('surface/lighting.glsl')}"),
        textures="\n".join(declare(*it) for it in (program.images | maps).items()),
        maps_at=surface.MAPS_AT if maps else "",
        varyings="".join(f"\nvarying {kind} {key};" for key, (kind, _) in varyings.items()) + "\n",
        neural=apart(surface.indented(neural)),
        handover="".join(f"    {key} = {value};\n" for key, (_, value) in varyings.items()),
        light=fill("light.gdshader", shadow=apart(surface.indented(shadow))) if shadow else "",
    )

"""The Godot shader's body, run as GLSL with Godot's built-ins stood in for."""

import configparser
import re
from dataclasses import replace

import numpy as np
import pytest
from export_models import random_pom, trained
from exported import row_vector, run_kernel

import neuralpom
from neuralpom.api.models import open_dataset
from neuralpom.benchmarks.shader_compiler import compile_shader, find_glslang, upload_image
from neuralpom.data.images import read_image
from neuralpom.data.rays import LIGHT, SHADOW, UV, VIEW, draw_rays
from neuralpom.exporters.languages import definitions
from neuralpom.exporters.program import Image
from neuralpom.models import parallax
from neuralpom.models.texture import decoded_material

BUILT_INS = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Rows { float rows[]; };
layout(binding = 1) writeonly buffer Results { float results[]; };
#define row(i) rows[17 * gl_GlobalInvocationID.x + i]
#define dFdx(uv) vec2(0.0)
#define dFdy(uv) vec2(0.0)
const float PI = 3.14159265, ATTENUATION = 1.0;
const vec3 LIGHT_COLOR = vec3(1.2 * PI);
vec2 UV;
vec3 VIEW, LIGHT, TANGENT, BINORMAL, NORMAL, ALBEDO;
vec3 DIFFUSE_LIGHT = vec3(0.0), SPECULAR_LIGHT = vec3(0.0);
float ROUGHNESS, METALLIC, AO;
"""
INPUTS = ["VIEW", "LIGHT", "TANGENT", "BINORMAL", "NORMAL"]
MAIN = """
void main() {{
    UV = vec2(row(0), row(1));
    {inputs}
    fragment();
    {light};
    vec3 radiance = ALBEDO * (DIFFUSE_LIGHT * (1.0 - METALLIC) + 0.2 * AO) + SPECULAR_LIGHT;
    for (int i = 0; i < 3; i++) results[3 * gl_GlobalInvocationID.x + i] = radiance[i];
}}"""
# Godot's own lighting, for a shader without light().
DEFAULT_LIGHT = """float sun = 1.2 * max(dot(NORMAL, LIGHT), 0.0);
    DIFFUSE_LIGHT += sun;
    float gloss = highlight(NORMAL, VIEW, LIGHT, ROUGHNESS);
    SPECULAR_LIGHT += sun * specular_of(ALBEDO, METALLIC) * gloss"""


def load_material(folder, device):
    """The shader's source and its textures, found through the .tres file and their import files."""
    resource = next(folder.glob("*.tres")).read_text()
    paths = {key: folder / path for path, key in re.findall(r'path="(.+)" id="(.+)"', resource)}
    textures = {}
    for uniform, key in re.findall(r'shader_parameter/(\w+) = ExtResource\("(.+)"\)', resource):
        settings = configparser.ConfigParser()
        settings.read_string(paths[key].with_name(f"{paths[key].name}.import").read_text())
        params = settings["params"]
        assert params["compress/mode"] == params["detect_3d/compress_to"] == "0"
        assert params["process/fix_alpha_border"] == params["process/premult_alpha"] == "false"
        image = Image(read_image(paths[key]), params.getboolean("mipmaps/generate"))
        textures[uniform] = upload_image(device, image)
    return paths["shader"].read_text(), textures


def as_glsl(shader, textures):
    assert "source_color" not in shader
    for binding, name in enumerate(textures, 2):
        declared = f"layout(binding = {binding}) uniform sampler2D {name};"
        shader = re.sub(rf"uniform sampler2D {name} : .*repeat_enable;", declared, shader)
    shader = re.sub(
        r"^(shader_type spatial;|varying |uniform )| : hint_range\(.*?\)", "", shader, flags=re.M
    )
    inputs = "".join(f"{name} = {row_vector(2 + 3 * i, 3)};" for i, name in enumerate(INPUTS))
    light = "light()" if "void light()" in shader else DEFAULT_LIGHT
    return BUILT_INS + shader + MAIN.format(inputs=inputs, light=light)


def assert_nothing_is_shadowed(shader):
    """Godot refuses a variable that has the name of a global, which GLSL allows."""
    code = re.sub(r"//.*|^struct [^}]*", "", shader, flags=re.M)
    outer = {*definitions(code), *re.findall(r"^(?:uniform|varying) \w+ (\w+)", code, re.M)}
    inner = re.findall(r"(?:^ +|[(,] ?)(?:out )?(?!return)\w+ (\w+)", code, re.M)
    assert {"uv", "fade", "texel"} <= set(inner)
    assert not outer.intersection(inner)


def in_view_space(rays):
    """Each ray on a surface of its own orientation. About half have mirrored uv."""
    frames = np.linalg.qr(np.random.default_rng(0).normal(size=(len(rays), 3, 3))).Q
    frames[::2, 0] *= -1
    along_u, along_v, out = frames.swapaxes(0, 1)
    view, light = (np.einsum("ni,nij->nj", rays[:, it], frames) for it in (VIEW, LIGHT))
    return np.hstack([rays[:, UV], view, light, along_u, -along_v, out])


@pytest.mark.parametrize("kind", ["relief", "pom", "texture"])
def test_the_shader_lights_like_render(device, require, tmp_path, tmp_path_factory, kind):
    require(find_glslang(), "glslang")
    model = trained("texture" if kind == "texture" else "relief", tmp_path_factory.getbasetemp())
    dataset = open_dataset(model, None)
    if kind == "pom":
        model = replace(random_pom(), data=model.data, data_fingerprint=model.data_fingerprint)
    neuralpom.export(model, tmp_path, format="godot")
    shader, textures = load_material(tmp_path, device)
    assert_nothing_is_shadowed(shader)
    rays = draw_rays(2000, seed=0)
    spirv = compile_shader(as_glsl(shader, textures))
    radiance = run_kernel(device, spirv, textures, in_view_space(rays), 3).clip(0, 1)

    if kind == "texture":
        surface = dataset.surface(device, maps=decoded_material(model, device))
        hits = np.tile(np.float32([0, 0, 0, 1]), (len(rays), 1))
    else:
        surface = dataset.surface(device)
        # The hit is found before any light is known, as if under one straight above.
        find_hits, overhead = parallax.hit_finder(model, device), rays.copy()
        overhead[:, LIGHT] = (0, 0, 1)
        hits = np.hstack([find_hits(overhead)[:, :SHADOW], find_hits(rays)[:, SHADOW:]])
    # Godot decodes true sRGB, where `render` takes a gamma of 2.2: they differ by up to 0.009.
    errors = np.abs(radiance - surface.shade(rays, hits) ** 2.2).max(axis=1)
    assert np.quantile(errors, 0.97) < 0.02
    assert errors.mean() < 0.01
    assert radiance.std() > 0.05

"""Exported GLSL and HLSL, compiled and run against `predict` and the float64 reference."""

import re
import subprocess

import numpy as np
import pytest
from export_models import random_parameters, random_pom, trained
from exported import Exported, row_vector, run_parallax

import neuralpom
from neuralpom.benchmarks.shader_compiler import compile_shader, find_glslang, upload_matrices
from neuralpom.data.images import to_unit
from neuralpom.data.rays import FADE, FOOTPRINT, UV, draw_rays
from neuralpom.exporters import mlp_code
from neuralpom.exporters.program import Program
from neuralpom.exporters.texture_code import members
from neuralpom.models.model import Model
from neuralpom.models.parallax import hit_finder
from neuralpom.models.texture.decoding import Decoder
from neuralpom.nn import reference
from neuralpom.nn.field import Field, Grid, Head, Input, Norm

LANGUAGES = ["glsl", "hlsl"]
POM_MEMBERS = ["normal.x", "normal.y", "occlusion"]
POM_MEMBERS += [f"{name}.{axis}" for name in ("color", "specular") for axis in "xyz"]


@pytest.fixture(autouse=True)
def glslang(require):
    return require(find_glslang(), "glslang")


@pytest.fixture
def fp16(request, device, require):
    return request.param and require("shaderFloat16" in device.adapter.features, "fp16")


@pytest.fixture(scope="module")
def rays():
    rays = draw_rays(2000, seed=0)
    rays[:, UV] = 4 * rays[:, UV] - 2
    rays[0, UV] = 0
    rays[::3, FADE] = np.linspace(0, 1, len(rays[::3]))
    return rays


def check_pom(model, exported, device, rays, atol):
    field = model.fields["pom"]
    expected = field.split_heads(reference.predict(field, model.parameters["pom"], rays))
    order = ("offset", "depth", "shadow", "normal", "occlusion", "color", "specular")
    actual = run_parallax(exported, device, rays, POM_MEMBERS)
    actual[:, :2] /= 0.05 / 0.16
    expected = np.hstack([expected[name] for name in order])
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol, equal_nan=False)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("fp16", [False, True], indirect=True)
def test_pom_matches_float64(device, tmp_path, rays, language, fp16):
    model = random_pom()
    exported = Exported.of(model, tmp_path, format=language, fp16=fp16)
    # Texture units round their weights to 1/256, and neighbouring latents differ by up to 1.8.
    check_pom(model, exported, device, rays, atol=2e-2 if fp16 else 1e-2)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_widest_pom_reads_its_weights_from_a_texture(device, tmp_path, rays, language):
    model = random_pom(hidden=(128, 128), latent_channels=16)
    exported = Exported.of(model, tmp_path, format=language)
    assert len(exported.source) < 20_000
    check_pom(model, exported, device, rays[:128], atol=1e-2)


def test_hlsl_reads_images_that_are_stored_bottom_row_first(device, tmp_path, rays, monkeypatch):
    monkeypatch.setattr(mlp_code, "MAX_INLINE_WEIGHTS", 0)
    model = random_pom()
    exported = Exported.of(model, tmp_path, format="hlsl").as_in_unity()
    check_pom(model, exported, device, rays, atol=1e-2)


def table_model(activation, norm, hidden=(9, 6)):
    heads = (
        Head(name="a", size=2, target_column=5, scale=30, offset=-7),
        Head(name="b", size=2, target_column=7, activation="sigmoid"),
    )
    inputs = (Input(column=1, scale=1e-5, offset=-1), Input(scale=0, offset=0.4))
    inputs += tuple(Input(column=column) for column in (0, 2, 4))
    field = Field(
        n_columns=10, inputs=inputs, hidden=hidden, activation=activation, norm=norm, heads=heads
    )
    return Model("regression", {"regression": field}, {"regression": random_parameters(field)})


def check_table(model, exported, device, atol, **bindings):
    rows = np.random.default_rng(0).normal(size=(200, 5)) * [1, 1e5, 1, 1, 1]
    rows[:20, 2] *= 100  # Saturates every activation.
    loads = "".join(f"record[{i}] = row({i});" for i in range(5))
    run = f"float record[5]; float y[4]; {loads} neural_regression(TEXTURES, record, y);"
    actual = exported.run(device, rows, run, [f"y[{i}]" for i in range(4)], **bindings)
    expected = reference.predict(model.fields["regression"], model.parameters["regression"], rows)
    largest = np.abs(expected).max(axis=1, keepdims=True).clip(min=30)
    np.testing.assert_allclose(actual / largest, expected / largest, 0, atol, equal_nan=False)


@pytest.mark.parametrize(
    "activation, norm, language, fp16, from_texture",
    [
        ("sigmoid", None, "glsl", False, False),
        ("gelu", None, "hlsl", False, True),
        ("gelu", Norm(kind="rms"), "glsl", True, False),
        ("relu", Norm(kind="layer"), "hlsl", False, False),
        ("tanh", Norm(kind="rms", affine=False, epsilon=0.1), "hlsl", False, False),
        ("sigmoid", Norm(kind="layer"), "glsl", True, True),
    ],
    indirect=["fp16"],
)
def test_activations_and_norms_match_float64(
    device, tmp_path, monkeypatch, activation, norm, language, fp16, from_texture
):
    if from_texture:
        monkeypatch.setattr(mlp_code, "MAX_INLINE_WEIGHTS", 0)
    model = table_model(activation, norm)
    exported = Exported.of(model, tmp_path, format=language, fp16=fp16)
    check_table(model, exported, device, atol=1e-2 if fp16 else 1e-5)


@pytest.mark.parametrize(
    "language, fp16", [("glsl", False), ("hlsl", False), ("glsl", True)], indirect=["fp16"]
)
def test_relief_matches_predict(device, tmp_path, tmp_path_factory, rays, language, fp16):
    model = trained("relief", tmp_path_factory.getbasetemp())
    exported = Exported.of(model, tmp_path, format=language, fp16=fp16)
    minified = rays.copy()
    minified[:, FOOTPRINT] = np.geomspace(1e-3, 0.2, len(rays))
    actual, blurred = np.split(run_parallax(exported, device, np.vstack([rays, minified])), 2)

    predicted = neuralpom.predict(model, rays, device=device)
    expected = np.hstack(
        [predicted["offset"] * 0.1 / 0.16, predicted["depth"], predicted["shadow"]]
    )
    assert expected[:, 2:].std(axis=0).min() > 0.1
    for found, wanted in (actual, expected), (blurred, hit_finder(model, device)(minified)):
        # Rounding can tip a grazing ray to the other side of an edge.
        errors = np.abs(found - wanted).max(axis=1)
        assert np.quantile(errors, 0.97) < (2e-2 if fp16 else 2e-3)
        assert errors.mean() < (1e-2 if fp16 else 3e-3)


@pytest.mark.parametrize("language", LANGUAGES)
def test_texture_matches_decoding_at_every_level(device, tmp_path, tmp_path_factory, language):
    model = trained("texture", tmp_path_factory.getbasetemp())
    exported, decoder = Exported.of(model, tmp_path, format=language), Decoder(model, device)
    texture, rng = decoder.texture, np.random.default_rng(0)
    channels = [
        (member, f"{member.name}.{'xyz'[i]}" if len(member.channels) > 1 else member.name, channel)
        for member in members(texture)
        for i, channel in enumerate(member.channels)
    ]
    order = [[id(it) for it in texture.channels].index(id(channel)) for *_, channel in channels]
    rows, nearest, blended = [], [], []
    for level, size in enumerate(texture.level_sizes):
        pixels = np.dstack([to_unit(it) for it in decoder.level(level)])[..., order]
        position = rng.integers(-99, 99, (100, 2)) + rng.uniform(0.01, 0.99, (100, 2))
        rows.append(np.column_stack([position / size, np.full(100, 2**level / 48)]))
        x, y = (np.floor(position).astype(int) % size).T
        nearest.append(pixels[y, x])
        grid = Grid(width=size[0], height=size[1], channels=1)
        blended.append(sum(w * pixels[y, x] for y, x, w in reference.taps(grid, rows[-1])))

    place = f"TEXTURES, {row_vector(0, 2)}, vec2(row(2), 0.0), vec2(0.0, row(2))"
    run = f"""neural_texture_Maps one = neural_texture({place}, vec3(0.5));
        neural_texture_Maps four = neural_texture_bilinear({place});"""
    results = [f"{maps}.{name}" for maps in ("one", "four") for _, name, _ in channels]
    actual = exported.run(device, np.vstack(rows), run, results)
    # Decoding rounds to 8 bits, and may use fp16.
    expected = np.hstack([np.vstack(nearest), np.vstack(blended)])
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1.5 / 255, equal_nan=False)
    assert len(texture.levels) > 3


def test_exports_share_a_fragment_shader_in_glsl_es(glslang, tmp_path, tmp_path_factory):
    models = [trained(kind, tmp_path_factory.getbasetemp()) for kind in ("relief", "texture")]
    sources = [Exported.of(it, tmp_path, format="glsl").source for it in [*models, random_pom()]]
    sources.append(Exported.of(models[0], tmp_path, format="glsl", name="2nd_wall").source)
    shader = "\n".join(["#version 300 es\nprecision highp float;", *sources * 2, "void main() {}"])
    done = subprocess.run(
        [glslang, "--stdin", "-S", "frag"], input=shader, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stdout
    assert not re.search(r"^#extension", shader, re.MULTILINE)


# Four-wide cooperative vectors as plain ones, with the matrices left row-major.
EMULATION = """
f16vec4 load_quad(uint at) {
    return f16vec4(unpackHalf2x16(WEIGHTS[at / 4]), unpackHalf2x16(WEIGHTS[at / 4 + 1]));
}
#define coopVecMatMulAddNV(y, x, t0, b0, matrix, t1, b1, bias, t2, m, k, order, flip, stride) \\
    y = load_quad(bias); for (int i = 0; i < m; i++) y[i] += dot(x, load_quad(matrix + 2 * k * i))
""".replace("WEIGHTS", "neural_regression_weights")


@pytest.mark.parametrize("fp16", [True], indirect=True)
@pytest.mark.parametrize("activation, norm", [("relu", None), ("gelu", Norm(kind="layer"))])
def test_cooperative_vectors_match_float64(device, tmp_path, fp16, activation, norm):
    """On the real extension where the device has it. Otherwise it is compiled, then emulated."""
    is_real = "cooperativeVector" in device.adapter.features
    model = table_model(activation, norm, hidden=(37, 6) if is_real else (3, 4))
    exported = Exported.of(model, tmp_path, format="coopvec")
    use = "float r[5]; float y[4]; neural_regression(r, y); color = vec4(y[0]);"
    main = f"layout(location = 0) out vec4 color; void main() {{ {use} }}"
    compile_shader(f"#version 450\n{exported.source}\n{main}", stage="frag")

    layout = exported.description["weights"]
    data = np.fromfile(tmp_path / layout["file"], "<f2")
    if is_real:
        program = Program("neural_regression", biases=bytearray(data[: layout["bias_bytes"] // 2]))
        for it in layout["matrices"]:
            numbers = data[it["offset"] // 2 :][: it["rows"] * it["columns"]]
            program.matrices.append(numbers.reshape(it["rows"], -1))
        buffers, constants = upload_matrices(device, program)
    else:
        source = re.sub(r"#extension GL_NV.*", "", exported.source)
        source = re.sub(r"(?<=_weights\[\]; };)", lambda _: EMULATION, source)
        exported.source = source.replace("coopvecNV<float16_t, 4>", "f16vec4")
        buffers = {"neural_regression_weights": device.upload(data)}
        matrices = enumerate(layout["matrices"])
        constants = {f"neural_regression_matrix{i}": it["offset"] for i, it in matrices}
    check_table(model, exported, device, atol=2e-2, buffers=buffers, constants=constants)

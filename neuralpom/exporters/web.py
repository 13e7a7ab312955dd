"""The `web` format: a three.js material, and one page that shows it offline."""

import base64
import html
import json
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from neuralpom.arrays import in_threads
from neuralpom.data.dataset import Dataset
from neuralpom.exporters import surface
from neuralpom.exporters.bundle import Bundle
from neuralpom.exporters.languages import fill, number, shared_code, template, to_glsl
from neuralpom.exporters.parallax_code import INTO_FRAME, PIXEL_LEVEL
from neuralpom.exporters.program import Image, Program
from neuralpom.exporters.shaders import banner
from neuralpom.exporters.three import three_script
from neuralpom.gpu import DeviceChoice
from neuralpom.models.model import Model
from neuralpom.models.texture.maps import reduced
from neuralpom.rendering.view import FIELD_OF_VIEW, View

MAX_MAP_SIDE = 2048
"""Larger shading maps are scaled down, to keep the page quick to open. The model's never are."""


def web_files(
    model: Model, program: Program, dataset: Dataset | None, device: DeviceChoice
) -> Bundle:
    three = three_script()
    material, view = _material(model, program, dataset, device), View(width=640)
    camera = {name: getattr(view, name) for name in ("elevation", "azimuth", "distance")}
    title = dataset.material.name if dataset else program.name
    page = fill(
        "page.html",
        banner=banner().removeprefix("// "),
        title=html.escape(title.encode(errors="replace").decode()),
        light_azimuth=view.light_azimuth,
        light_elevation=view.light_elevation,
        three=three,
        material=material,
        view=json.dumps(camera | {"fieldOfView": np.degrees(FIELD_OF_VIEW)}),
        viewer=template("viewer.js"),
    )
    return {f"{program.name}.html": page, f"{program.name}.js": material}


def _material(model: Model, program: Program, dataset: Dataset | None, device: DeviceChoice) -> str:
    maps, modes = {}, ["neural"]
    if dataset:
        maps = {name: _capped(it) for name, it in surface.material_maps(dataset, device).items()}
        modes.append("flat")
    images = program.images | maps
    if dataset and dataset.material.has("height"):
        images["depth"] = Image(dataset.material.depth[..., None].astype(np.float16), mips=True)
        modes.append("pom")
    textures = dict(zip(images, in_threads(_texture, images.values()), strict=True))

    shared = shared_code("surface/lighting.glsl", "surface/march.glsl")
    fragment = fill(
        "material.frag",
        code="\n".join([to_glsl(program.code), shared, INTO_FRAME, PIXEL_LEVEL]),
        textures="\n".join(f"uniform sampler2D u_{name};" for name in images),
        maps_at=surface.MAPS_AT if maps else "",
        neural=surface.indented(surface.neural_statements(model, program, has_maps=bool(maps))),
        depth_scale=number(dataset.config.depth_scale if dataset else 0),
        softness=number(dataset.config.shadow_softness if dataset else 0),
    )
    described = {name: it | {"isMap": name in maps} for name, it in textures.items()}
    return "\n".join(
        [
            banner(),
            "const MODEL = {",
            f"modes: {json.dumps(modes)},",
            f"vertexShader: {_literal(template('material.vert'))},",
            f"fragmentShader: {_literal(fragment)},",
            "textures: {",
            *(f"  u_{name}: {json.dumps(it)}," for name, it in described.items()),
            "}};\n",
            template("material.js"),
        ]
    )


def _literal(shader: str) -> str:
    """A template literal, which keeps the shader readable. Its only backticks are in comments."""
    return "`\n" + shader.replace("`", "'") + "`"


def _capped(image: Image) -> Image:
    height, width, _ = image.texels.shape
    size = (min(side, MAX_MAP_SIDE) for side in (width, height))
    return replace(image, texels=reduced(image.texels, *size))


def _texture(image: Image) -> dict[str, Any]:
    texels = image.padded
    height, width, n_channels = texels.shape
    return {
        "width": width,
        "height": height,
        "channels": n_channels,
        "type": texels.dtype.name,
        "mips": image.mips,
        "deflated": base64.b64encode(zlib.compress(texels.tobytes(), level=1)).decode(),
    }

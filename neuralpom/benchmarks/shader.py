"""What an exported shader costs on a 3840x2160 frame, beside classical parallax mapping."""

import logging
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from neuralpom.benchmarks.shader_compiler import compile_shader, upload_image, upload_matrices
from neuralpom.benchmarks.shader_frames import Frames
from neuralpom.data.dataset import Dataset
from neuralpom.errors import InputError, RunError
from neuralpom.exporters.kinds import build_program
from neuralpom.exporters.program import Arithmetic, Program
from neuralpom.exporters.shaders import glsl_source
from neuralpom.exporters.texture_code import shading_inputs
from neuralpom.gpu import BoundKernel, Device, Kernel
from neuralpom.models.kind import Figures
from neuralpom.models.model import Model

POM_STEPS = (4, 8, 16, 32, 64, 128, 256)

_EXACT, _FLAT = -1, 0
_FIRST_BINDING = 9
_NEEDS: dict[Arithmetic, set[str]] = {
    "fp32": set(),
    "fp16": {"shaderFloat16"},
    "cooperative_vector": {"shaderFloat16", "cooperativeVector"},
}
_PARALLAX = """
neural_Hit hit =
    neural({textures}, ray.uv, pixel.uv_dx, pixel.uv_dy, ray.view, ray.light, ray.fade);
shadow = hit.shadow;
return texel_at(hit.uv, ray.footprint);"""
_TEXTURE = """
neural_Maps maps = neural({textures}, ray.uv, pixel.uv_dx, pixel.uv_dy, vec3(0.5));
shadow = 1.0;
return Texel({texel});"""


def bench_model(
    model: Model,
    device: Device,
    dataset: Dataset,
    *,
    pom_steps: Sequence[int] = POM_STEPS,
    arithmetics: Sequence[Arithmetic] = tuple(_NEEDS),
) -> Figures:
    """Time the model's exported GLSL in each arithmetic that the device has.

    Every time is that of a whole lit pixel, and every PSNR is against the exact surface.
    """
    if model.kind not in ("pom", "relief", "texture"):
        raise InputError(
            f"A {model.kind} model draws no surface, so there is no frame to time.\n"
            "Give a relief, pom or texture model."
        )
    usable = [it for it in arithmetics if _NEEDS[it] <= device.adapter.features]
    programs = [build_program(model, "neural", arithmetic) for arithmetic in usable]
    with ThreadPoolExecutor() as pool:
        compiled = list(pool.map(lambda it: _compile(model, it), programs))

    frames = Frames(device, dataset, has_relief=model.kind != "texture")
    own = {
        f"{model.kind} {program.arithmetic.replace('_', ' ')}": _bind(frames, program, spirv)
        for program, spirv in zip(programs, compiled, strict=True)
        if spirv
    }
    flat = {"flat": frames.reference(_FLAT)}
    if model.kind == "texture":
        methods = frames.measure(flat | own, None)
        best = min(own, key=lambda name: methods[name]["ns_per_pixel"])
        summary = (
            f"{_cost(best, methods)}, against {_time(methods['flat'])} from ordinary textures."
        )
        return _figures(frames, methods, best, summary)

    rivals = {f"POM {n_steps}": frames.reference(n_steps) for n_steps in sorted(pom_steps)}
    methods = frames.measure(flat | rivals | own, frames.reference(_EXACT))
    for name in own:
        methods[name] |= against_rivals([methods[it] for it in rivals], methods[name])
    best = min(own, key=lambda name: methods[name]["ns_per_pixel"])
    row = methods[best]
    summary = (
        f"{_cost(best, methods)} at {row['lit_psnr']:.1f} dB: {row['ratio_is']} "
        f"{row['cost_ratio']:.2f} times the cost of classical POM at that PSNR."
    )
    return {"preset": model.details.get("preset")} | _figures(frames, methods, best, summary)


def time_at(psnr: float, psnrs: Sequence[float], times: Sequence[float]) -> float:
    """The time that reaches `psnr`, by a power law between neighbours, and never beyond the ends.

    Steps that are finer than the ground truth's own gain nothing, so those do not count.
    """
    n_useful = int(np.argmax(psnrs)) + 1
    rising = np.maximum.accumulate(psnrs[:n_useful])
    return math.exp(np.interp(psnr, rising, np.log(times[:n_useful])))


def against_rivals(rivals: list[dict[str, Any]], row: Mapping[str, Any]) -> dict[str, Any]:
    """Where the model is better or worse than every rival, its cost ratio is only a bound."""
    times, psnrs, random_psnrs = (
        [rival[key] for rival in rivals] for key in ("ns_per_pixel", "lit_psnr", "random_ray_psnr")
    )
    psnr, time = row["lit_psnr"], row["ns_per_pixel"]
    return {
        "pom_ns_at_same_psnr": time_at(psnr, psnrs, times),
        "ratio_is": "at most" if psnr > max(psnrs) else "at least" if psnr < psnrs[0] else "about",
        "cost_ratio": time / time_at(psnr, psnrs, times),
        "random_ray_cost_ratio": time / time_at(row["random_ray_psnr"], random_psnrs, times),
    }


def _compile(model: Model, program: Program) -> bytes | None:
    textures = [
        f"layout(binding = {_FIRST_BINDING + index}) uniform sampler2D neural_{name};"
        for index, name in enumerate(program.images)
    ]
    names = ", ".join(f"neural_{name}" for name in program.images)
    if model.kind == "texture":
        body = _TEXTURE.format(textures=names, texel=", ".join(shading_inputs(model).values()))
    else:
        body = _PARALLAX.format(textures=names)
    lines = [
        "#version 450",
        "#extension GL_GOOGLE_include_directive : require",
        glsl_source(program),
        '#include "frame/frame.glsl"',
        *textures,
        f"Texel texel_of(Pixel pixel, out float shadow) {{\nRay ray = pixel.ray;{body}\n}}\n",
    ]
    try:
        return compile_shader("\n".join(lines))
    except RunError:
        if not program.matrices:
            raise
        logging.getLogger("neuralpom").warning("Cooperative vectors need glslang 15.2 or later.")
        return None


def _bind(frames: Frames, program: Program, spirv: bytes) -> BoundKernel:
    device = frames.device
    buffers, constants = upload_matrices(device, program)
    textures = {f"neural_{name}": upload_image(device, it) for name, it in program.images.items()}
    return Kernel(device, spirv, constants).bind(**frames.resources, **textures, **buffers)


def _time(row: Mapping[str, Any]) -> str:
    return f"{row['ns_per_pixel']:.3g} ns a pixel"


def _cost(name: str, methods: Mapping[str, Mapping[str, Any]]) -> str:
    return f"{name} takes {_time(methods[name])}"


def _figures(
    frames: Frames, methods: dict[str, dict[str, Any]], best: str, summary: str
) -> Figures:
    return {
        "device": frames.device.adapter.name,
        "material": frames.material_name,
        "frame": "3840x2160",
        "pixels_timed": frames.n_timed_pixels,
        "fastest": best,
        **methods[best],
        "methods": methods,
        "summary": summary,
    }

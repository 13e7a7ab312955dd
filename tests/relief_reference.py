"""A relief model's search in float64, one ray at a time, straight from its fields' parameters."""

import numpy as np
from surface_reference import bilinear


def run_field(model, name, texel, features):
    field, it = model.fields[name], model.parameters[name]
    inputs = [put.scale * features[put.column] + put.offset for put in field.inputs]
    sums = it["weight0"] @ np.r_[2 * texel[: field.n_features] - 1, inputs] + it["bias0"]
    if field.norm:
        sums -= sums.mean() * (field.norm.kind == "layer")
        sums /= np.sqrt(np.mean(sums**2) + field.norm.epsilon)
        sums = sums * it["norm_scale0"] + it["norm_shift0"]
    outputs = it["weight1"] @ np.maximum(sums, 0) + it["bias1"]
    return outputs * [head.scale for head in field.heads]


def fetch(model, uv):
    texel = bilinear(model.arrays["relief_map"], uv) / 255
    return texel, texel @ model.details["depth_weights"]


def search_depth(model, uv, slope):
    """The depth, and how many fetches it took."""
    search = model.details["search"]
    heading = np.r_[slope, model.details["depth_scale"]]
    heading /= np.linalg.norm(heading)
    depth, above = 0.0, (0.0, 0.0)
    for i, boldness in enumerate(search["boldness"]):
        texel, surface = fetch(model, uv + slope * depth)
        if (gap := surface - depth) <= 0:
            break
        above = depth, gap
        root = max(run_field(model, "step", texel, [*heading, np.sqrt(gap)])[0] + boldness, 0)
        step = max((root**2 + 0.003) * heading[2], search["urgency"] * i**3 * gap)
        depth = min(depth + step, 1.002)
    else:
        return min(depth, 1), i + 1

    def crossing():
        return above[0] + (below[0] - above[0]) * above[1] / max(above[1] - below[1], 1e-6)

    below = depth, gap
    n_refinements = min(search["n_refinements"], len(search["boldness"]) - i - 1)
    for _ in range(n_refinements):
        depth = 0.9 * crossing() + 0.05 * (above[0] + below[0])
        gap = fetch(model, uv + slope * depth)[1] - depth
        above, below = ((depth, gap), below) if gap > 0 else (above, (depth, gap))
    return min(crossing(), 1), i + 1 + n_refinements


def search_shadow(model, uv, depth, light, scale, n_fetches):
    """The shadow, and the pixel's total of fetches if no early exit were taken."""
    search, softness = model.details["search"], model.details["shadow_softness"]
    elevation = np.arcsin(light[2])
    x, y = azimuth = light[:2] / np.linalg.norm(light[:2])
    start = 2 / np.linalg.norm(azimuth * model.arrays["relief_map"].shape[1::-1])
    probed = []

    def probe(octave):
        probed.append(reach := start * 2**octave)
        return scale * (depth - fetch(model, uv + azimuth * reach)[1]) / reach

    horizon = max(probe(0), np.tan(elevation - 0.505 * softness))
    texel = (bilinear(model.parameters["shadow"]["grid0"], uv) + 1) / 2
    octaves = run_field(model, "shadow", texel, [x, y, x * x - y * y, 2 * x * y])
    farthest = np.log2(max(depth * scale / horizon / start, 1))
    near, far = np.clip(octaves + search["octave_shifts"], 0, farthest)
    n_left = search["max_fetches"] - n_fetches - 2
    n_climbs = min(search["n_climbs"], n_left // 2)
    n_probes = min(search["n_probes"], n_left - n_climbs)
    spacing = (far - near) / n_probes
    best, octave = max((probe(it), it) for it in near + spacing * (np.arange(n_probes) + 0.5))
    stride = 0.45 * spacing
    for _ in range(n_climbs):
        if (found := probe(octave + stride)) > best:
            best, octave, stride = found, octave + stride, 0.6 * stride
        else:
            stride *= -0.8
    horizon = max(horizon, best * search["horizon_lift"] * (farthest > 0))
    shadow = np.clip((elevation - np.arctan(horizon)) / softness + 0.5, 0, 1)
    return shadow, n_fetches + 1 + len(probed)


def search(model, ray):
    """The depth, the shadow and the number of fetches."""
    uv, view, light, (fade,) = np.split(ray[:9].astype(np.float64), [2, 5, 8])
    scale = model.details["depth_scale"] * (1 - fade)
    slope = -scale * view[:2] / view[2]
    depth, n_fetches = search_depth(model, uv, slope)
    return depth, *search_shadow(model, uv + slope * depth, depth, light, scale, n_fetches)

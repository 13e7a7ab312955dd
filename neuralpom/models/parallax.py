"""What the `pom` and `relief` kinds share: their geometry, and how they are judged and shown."""

import math
from typing import Protocol, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat

from neuralpom.arrays import Floats
from neuralpom.data.dataset import Dataset
from neuralpom.data.filters import psnr
from neuralpom.data.rays import LOWEST_Z, N_RAY_COLUMNS, SHADOW, draw_rays
from neuralpom.data.surface import HitFinder, Surface
from neuralpom.gpu import Device
from neuralpom.models.kind import Figures, load_kind
from neuralpom.models.model import Model
from neuralpom.nn.field import Description

RIVAL_STEPS = (8, 16, 32, 64)
_FEWER_STEPS, _MORE_STEPS = (1, 2, 4), (128, 256)  # Run only to rank a model among them.
_EVALUATION_SEED = 1
_PREVIEW_WIDTH = 256


class Geometry(Description):
    depth_scale: PositiveFloat
    shadow_softness: PositiveFloat

    @property
    def offset_unit(self) -> float:
        """The shift in uv that an `offset` output of 1 stands for."""
        return self.depth_scale / LOWEST_Z


class ParallaxKind(Protocol):
    def hit_finder(self, model: Model, device: Device) -> HitFinder: ...


def input_columns(model: Model) -> list[int]:
    return list(range(N_RAY_COLUMNS))


def hit_finder(model: Model, device: Device) -> HitFinder:
    return cast(ParallaxKind, load_kind(model.kind)).hit_finder(model, device)


def hit_errors(surface: Surface, hits: Floats, truth: Floats) -> Floats:
    """Each hit's distance from the true one, in texels."""
    x, y = ((hits[:, axis] - truth[:, axis]) * size for axis, size in enumerate(surface.size))
    distances: Floats = np.sqrt(x * x + y * y)
    return distances


def evaluate(model: Model, device: Device, dataset: Dataset) -> Figures:
    """The model beside classical parallax occlusion mapping, on rays drawn afresh."""
    surface = dataset.surface(device)
    rays = draw_rays(2**15 if device.adapter.kind == "cpu" else 2**18, _EVALUATION_SEED)
    truth = surface.trace(rays)
    true_colors = surface.shade(rays, truth)

    def judge(hits: Floats) -> dict[str, float]:
        errors = hit_errors(surface, hits, truth)
        squared_error = float(np.square(surface.shade(rays, hits) - true_colors).mean())
        return {
            "hit_error": float(errors.mean()),
            "median_hit_error": float(np.median(errors)),
            "share_over_2_texels": float(np.mean(errors > 2)),
            "shadow_error": float(np.abs(hits[:, SHADOW] - truth[:, SHADOW]).mean()),
            "lit_psnr": psnr(squared_error),
        }

    own = judge(hit_finder(model, device)(rays))
    rivals = {f"POM {n}": judge(surface.march(rays, n)) for n in RIVAL_STEPS}
    ranked = {n: rivals[f"POM {n}"]["hit_error"] for n in RIVAL_STEPS}
    beyond = _MORE_STEPS if own["hit_error"] <= min(ranked.values()) else ()
    for n in _FEWER_STEPS if own["hit_error"] > max(ranked.values()) else beyond:
        ranked[n] = float(hit_errors(surface, surface.march(rays, n), truth).mean())
    n_steps = equivalent_steps(own["hit_error"], ranked)
    rank = f"{n_steps} step{'s' * (n_steps > 1)}{' or more' * (n_steps == _MORE_STEPS[-1])}"
    verdict = f"as exact as POM with {rank}" if n_steps else "less exact than POM with 1 step"
    return {
        **own,
        "equivalent_pom_steps": n_steps,
        "rays": len(rays),
        "methods": {model.kind: own, **rivals},
        "summary": f"Hit error {own['hit_error']:.3g} texels, lit PSNR {own['lit_psnr']:.1f} dB: "
        f"{verdict}.",
    }


def equivalent_steps(error: float, rival_errors: dict[int, float]) -> int:
    """How many classical steps give `error`, by a power law between the counts that were run."""
    floor = 1e-4  # Texels. Below it, everything is rounding.
    counts, errors = zip(*sorted(rival_errors.items()), strict=True)
    falling = np.minimum.accumulate(np.maximum(errors, floor))
    position = -math.log(max(error, floor))
    return round(2 ** np.interp(position, -np.log(falling), np.log2(counts), left=-np.inf))


def preview(model: Model, device: Device, dataset: Dataset) -> NDArray[np.uint8] | None:
    from neuralpom.rendering.comparison import compare
    from neuralpom.rendering.view import View

    if dataset.is_table:
        return None
    view = View(_PREVIEW_WIDTH, supersampling=1, distance=0.6)
    surface, find_hits = dataset.surface(device), hit_finder(model, device)
    return compare(surface, model.kind, lambda rays: surface.shade(rays, find_hits(rays)), view)

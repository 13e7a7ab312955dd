"""Small models to export. Each is made once for all the tests of a process."""

from functools import cache

import numpy as np

import neuralpom
from neuralpom.data.images import write_image
from neuralpom.models.model import Model
from neuralpom.models.pom import PomSettings, pom_field

BUMP_SIZE = (48, 64)
HOSTILE_NAME = "<img src=x onerror=alert(1)> &amp; `${bump}`"


def random_parameters(field, seed=0):
    """Far enough from the initial ones that every term matters."""
    rng = np.random.default_rng(seed)
    return {
        name: value
        + rng.uniform(-1, 1, value.shape).astype(np.float32)
        * (0.9 if value.ndim == 3 else 0.3 if value.ndim == 1 else 0)
        for name, value in field.initial_parameters(seed).items()
    }


def random_pom(**settings):
    sizes = {"hidden": (10, 7), "latent_channels": 6, "latent_resolution": 5}
    field = pom_field(PomSettings(**sizes | {"normal_strength": 0.7} | settings))
    details = {"depth_scale": 0.05, "shadow_softness": 0.2, "normal_strength": 0.7}
    return Model("pom", {"pom": field}, {"pom": random_parameters(field)}, details)


def write_bump(folder):
    """A ramp with one cliff and one notch, under colours that differ in every direction."""
    folder.mkdir(parents=True)
    v, u = (np.indices(BUMP_SIZE) + 0.5) / np.reshape(BUMP_SIZE, (2, 1, 1))
    inside = (u > 0.2) & (u < 0.7) & (v > 0.15) & (v < 0.6) & ~((u > 0.5) & (v > 0.4))
    height = inside * (0.3 + (u - 0.2) + 0.4 * (v - 0.15))
    waves = [0.55 + 0.4 * np.sin(2 * np.pi * it) for it in (3 * u, 2 * v + 0.1, u + 4 * v)]
    slopes = [-2 * (np.roll(height, -1, axis) - np.roll(height, 1, axis)) for axis in (1, 0)]
    normal = np.dstack([slopes[0], -slopes[1], np.ones(BUMP_SIZE)])
    normal /= np.linalg.norm(normal, axis=2, keepdims=True)
    maps = {
        "height": height,
        "color": np.dstack(waves),
        "normalgl": 0.5 + 0.5 * normal,
        "gloss": 0.2 + 0.3 * u,
    }
    for name, values in maps.items():
        write_image(folder / f"bump_{name}.png", (255 * values + 0.5).astype(np.uint8))
    return folder


@cache
def trained(kind, folder):
    """A model of the bump. Its folder's name is hostile to pages and shaders."""
    material = folder / HOSTILE_NAME
    if not material.exists():
        write_bump(material)
    model = {"texture": {"mips": True, "hidden": [12]}, "relief": {}}[kind]
    config = {
        "data": {"material": str(material), "depth_scale": 0.1},
        "model": {"kind": kind, **model},
        "train": {"steps": 60, "batch_size": 1024},
    }
    return neuralpom.train(config, folder / kind).model

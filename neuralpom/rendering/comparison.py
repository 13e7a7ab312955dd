"""One view six ways: the truth, a model and classical POM above; flat and both errors below."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from neuralpom.arrays import Floats
from neuralpom.data.images import captioned
from neuralpom.data.rays import FOOTPRINT, SHADOW
from neuralpom.data.surface import Surface
from neuralpom.rendering.view import View

_ERROR_AT_WHITE = 0.25


def compare(
    surface: Surface,
    name: str,
    colors_of: Callable[[Floats], Floats],
    view: View,
    pom_steps: int = 32,
) -> NDArray[np.uint8]:
    """An RGB picture of 3 x 2 captioned panels. `colors_of` shades rays as the model does."""
    rays = view.rays()
    rays[:, FOOTPRINT] *= surface.mips  # Either every method filters, or none does.
    flat = np.zeros((len(rays), 4), np.float32)
    flat[:, SHADOW] = 1
    own = view.resolve(colors_of(rays))
    truth, rival, plain = (
        view.resolve(surface.shade(rays, hits))
        for hits in (surface.trace(rays), surface.march(rays, pom_steps), flat)
    )
    rival_name = f"POM {pom_steps}"
    rows = [
        [("ground truth", truth), (name, own), (rival_name, rival)],
        [
            ("no parallax", plain),
            (f"error of {name}", _heat(own - truth)),
            (f"error of {rival_name}", _heat(rival - truth)),
        ],
    ]
    return np.vstack([np.hstack([captioned(*panel) for panel in row]) for row in rows])


def _heat(difference: Floats) -> Floats:
    """From black through red and yellow to white."""
    heat = np.abs(difference).max(axis=2, keepdims=True) / _ERROR_AT_WHITE
    colors: Floats = (3 * heat - np.arange(3, dtype=np.float32)).clip(0, 1)
    return colors

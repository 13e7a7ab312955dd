"""Telling height from depth, and DirectX normals from OpenGL ones, by how the two maps agree.

Where a surface rises to the right, its normal leans left. Red means the same in both conventions,
so the sign of the agreement along x tells height from depth. That along y then tells whether green
points down the image (DirectX) or up (OpenGL).
"""

from dataclasses import dataclass

import numpy as np

from neuralpom.data.images import Pixels, to_unit

# Matching maps reach 0.6 or more, and unrelated ones stay near 0.
_MIN_CORRELATION = 0.2
_MIN_CORRELATION_AGAINST_NAME = 0.4
_N_PROBES = 8192
# Steps of the R2 sequence, whose points do not fall into step with rows of bricks as a grid's do.
_PROBE_STEPS = (0.7548776662466927, 0.5698402909980532)

_MEANINGS = {
    "height": "a height map (white is high)",
    "depth": "a depth map (white is deep)",
    "directx": "a DirectX normal map (green is down)",
    "opengl": "an OpenGL normal map (green is up)",
}


@dataclass(frozen=True)
class Verdict:
    convention: str
    reason: str

    def sentence(self, file_name: str) -> str:
        return f"{file_name} is {_MEANINGS[self.convention]}: {self.reason}."


def slope_correlations(heights: Pixels, normals: Pixels) -> tuple[float, float]:
    """How red and green follow the fall of `heights` (h, w) along x and y. 0 means no evidence."""
    return (
        _correlation_along_rows(heights, normals[..., 0]),
        _correlation_along_rows(heights.T, normals[..., 1].T),
    )


def decide(
    correlations: tuple[float, float],
    settings: tuple[str, str],
    named: tuple[str | None, str | None],
) -> tuple[Verdict, Verdict]:
    """The height's and the normal's convention: by the config, else the slopes, else the names.

    `settings` and `named` are in that same order.
    """
    x, y = correlations
    known_normal = named[1] if settings[1] == "auto" else settings[1]
    if not x and known_normal:
        # Planks have no slopes along x. With green's direction known, y can stand in.
        x = y if known_normal == "directx" else -y
    height = _verdict("height", ("height", "depth"), settings[0], x, named[0])
    is_height = x > 0 if x else height.convention == "height"
    normal = _verdict(
        "normal", ("opengl", "directx"), settings[1], -y if is_height else y, named[1]
    )
    return height, normal


def _verdict(
    role: str, choices: tuple[str, str], setting: str, evidence: float, named: str | None
) -> Verdict:
    """Positive `evidence` speaks for the first choice, which is also the default."""
    if setting != "auto":
        return Verdict(setting, f"data.{role}_convention says so")
    if abs(evidence) >= (_MIN_CORRELATION_AGAINST_NAME if named else _MIN_CORRELATION):
        convention = choices[evidence < 0]
        reason = f"read this way, slopes and normals agree (correlation {abs(evidence):.2f})"
        return Verdict(
            convention, reason + (", despite its name" if named not in (None, convention) else "")
        )
    if named:
        return Verdict(named, "its name says so")
    return Verdict(choices[0], f"assumed, as nothing shows it; data.{role}_convention sets it")


def _correlation_along_rows(heights: Pixels, lean: Pixels) -> float:
    """Correlate the height's fall over short spans with the normal's mean lean along them."""
    width = min(heights.shape[1], lean.shape[1])
    if width < 4:
        return 0.0
    # Spans of several texels see past the steps of 8-bit heights and the normal's finer detail.
    reach = max(1, width // 256) / width
    u, v = (np.arange(_N_PROBES)[:, None] * step % 1 for step in _PROBE_STEPS)
    u = reach + u * (1 - 2 * reach)  # Clear of the edges, as a map need not tile.

    def probe(image: Pixels, offsets: list[float]) -> Pixels:
        rows = (v * image.shape[0]).astype(np.intp)
        columns = ((u + reach * np.array(offsets)) * image.shape[1]).astype(np.intp)
        return to_unit(image[rows, columns.clip(max=image.shape[1] - 1)]).astype(np.float64)

    fall = probe(heights, [-1, 1]) @ (1, -1)
    mean_lean = probe(lean, [-0.75, -0.25, 0.25, 0.75]).mean(axis=1)
    if np.ptp(fall) == 0 or np.ptp(mean_lean) == 0:
        return 0.0
    correlation = float(np.corrcoef(fall, mean_lean)[0, 1])
    chance = 4 / np.sqrt(min(heights.size, lean.size))  # Tiny maps can agree by luck.
    return correlation if abs(correlation) >= max(_MIN_CORRELATION, chance) else 0.0

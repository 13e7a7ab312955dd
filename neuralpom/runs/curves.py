"""Each fit's loss over its steps, at a fixed size however long the run, and their picture."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL.ImageDraw import ImageDraw

N_BINS = 256

Curve = NDArray[np.float64]
"""(3, N_BINS): sums of 1, the step's number and its loss: the first step, then equal shares."""

_PANEL = (420, 260)
_PLOT = (62, 34, 396, 220)  # left, top, right, bottom
_PANELS_PER_ROW = 3
_INK, _GRID, _LINE = "#222222", "#e2e2e2", "#1f5fbf"


def empty_curve() -> Curve:
    return np.zeros((3, N_BINS))


def add_losses(curve: Curve, losses: NDArray[np.float32], first_step: int, n_steps: int) -> None:
    steps = np.arange(first_step, first_step + len(losses))
    for sums, values in zip(curve, (None, steps + 1, losses), strict=True):
        sums += np.bincount(-(-steps * (N_BINS - 1) // n_steps), values, N_BINS)


def has_diverged(curve: Curve) -> bool:
    """Whether the last quarter's loss is far above the first. Adam's clamps may keep it finite."""
    counts, _, losses = curve[:, curve[0] > 0]
    late = slice(3 * len(counts) // 4, None)
    return bool(losses[late].sum() / counts[late].sum() > 2 * losses[0] / counts[0])


def draw_curves(curves: Mapping[str, Curve]) -> NDArray[np.uint8]:
    """An RGB picture with a panel for each fit."""
    from PIL import Image, ImageDraw, ImageFont

    width, height = _PANEL
    n_columns = min(len(curves), _PANELS_PER_ROW)
    picture = Image.new(
        "RGB", (width * n_columns, height * math.ceil(len(curves) / n_columns)), "white"
    )
    for index, (name, curve) in enumerate(curves.items()):
        panel = Image.new("RGB", _PANEL, "white")
        pen = ImageDraw.Draw(panel)
        pen.font = ImageFont.load_default(12)
        _draw_panel(pen, name, curve)
        picture.paste(panel, (index % n_columns * width, index // n_columns * height))
    return np.asarray(picture)


def _draw_panel(pen: "ImageDraw", name: str, curve: Curve) -> None:
    left, top, right, bottom = _PLOT
    counts, *sums = curve[:, curve[0] > 0]
    steps, losses = (total / counts for total in sums)
    n_steps = int(counts.sum())
    levels = np.log10(np.maximum(losses, 1e-12))
    span = (levels.min() - 0.05, levels.max() + 0.05)

    for loss in _round_losses(*span):
        y = float(np.interp(math.log10(loss), span, (bottom, top)))
        pen.line([(left, y), (right, y)], _GRID)
        pen.text((left - 6, y), f"{loss:g}", _INK, anchor="rm")
    for step in sorted({0, n_steps // 2, n_steps}):
        x = left + (right - left) * step / n_steps
        pen.text((x, bottom + 5), f"{step:,}", _INK, anchor="mt")
    pen.text(((left + right) / 2, bottom + 21), "step", _INK, anchor="mt")
    pen.text(
        (left, top - 10), f"{name}: training loss, ending at {losses[-1]:.3g}", _INK, anchor="ls"
    )
    pen.rectangle(_PLOT, outline=_INK)
    xs, ys = np.interp(steps, (0, n_steps), (left, right)), np.interp(levels, span, (bottom, top))
    points = list(zip(xs.tolist(), ys.tolist(), strict=True))
    pen.line(points, _LINE, width=2, joint="curve")
    pen.circle(points[-1], 3, _LINE)


def _round_losses(low: float, high: float) -> list[float]:
    """A few round values whose logarithms are spread from `low` to `high`."""
    digits = 1 if high - low > 2 else 2
    rounded = {float(f"{10**level:.{digits}g}") for level in np.linspace(low, high, 7)[1:-1]}
    return [loss for loss in rounded if low <= math.log10(loss) <= high]

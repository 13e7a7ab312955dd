"""The presets, and the two fields and training budgets that they give a material."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field as Limits

from neuralpom.models.kind import NormSettings
from neuralpom.models.relief.description import LEAST_SHADOW_FETCHES, Search
from neuralpom.nn.field import Field, Grid, Head, Importance, Input, Norm
from neuralpom.nn.plan import Plan

# The columns of a `Lesson` in lessons.glsl, after its four features.
_UV, _TARGET, _LOSS_DIVISOR, _N_COLUMNS = 4, 6, 7, 8


@dataclass(frozen=True)
class Preset:
    """`Search` explains the counts."""

    n_hidden: int
    n_steps: int
    n_refinements: int
    n_probes: int
    n_climbs: int
    max_fetches: int
    overshoot: float
    """The share of steps that may pass their goal."""
    horizon_tail: float
    """The share of horizons that may lie beyond either end of the predicted range."""
    effort: int = 1
    """Multiplies the training steps."""

    @property
    def search(self) -> Search:
        """Before tuning."""
        return Search(
            boldness=(0.0,) * self.n_steps,
            n_refinements=self.n_refinements,
            n_probes=self.n_probes,
            n_climbs=self.n_climbs,
            max_fetches=self.max_fetches,
        )


PRESETS = {
    "fast": Preset(
        n_hidden=4,
        n_steps=9,
        n_refinements=2,
        n_probes=4,
        n_climbs=1,
        max_fetches=14,
        overshoot=0.1,
        horizon_tail=0.12,
    ),
    "balanced": Preset(
        n_hidden=8,
        n_steps=13,
        n_refinements=2,
        n_probes=8,
        n_climbs=2,
        max_fetches=16,
        overshoot=0.08,
        horizon_tail=0.08,
    ),
    "best": Preset(
        n_hidden=16,
        n_steps=20,
        n_refinements=3,
        n_probes=13,
        n_climbs=4,
        max_fetches=39,
        overshoot=0.04,
        horizon_tail=0.04,
        effort=2,
    ),
}


class ReliefSettings(NormSettings):
    preset: Literal["fast", "balanced", "best"] = "balanced"
    hidden: tuple[Annotated[int, Limits(ge=1, le=32)]] | None = None
    latent_resolution: int | None = Limits(default=None, ge=1, le=2048)
    max_fetches: int | None = Limits(default=None, ge=6, le=256)

    @property
    def recipe(self) -> Preset:
        """The preset, with what the other keys change."""
        preset = PRESETS[self.preset]
        max_fetches = self.max_fetches or preset.max_fetches
        return replace(
            preset,
            n_hidden=self.hidden[0] if self.hidden else preset.n_hidden,
            n_steps=min(preset.n_steps, max_fetches - LEAST_SHADOW_FETCHES),
            max_fetches=max_fetches,
        )


def step_field(preset: Preset, grid: Grid, norm: Norm | None) -> Field:
    """From the heading and the root of the gap, to the root of a step that is nearly safe."""
    inputs = (
        Input(column=0),
        Input(column=1),
        Input(column=2, scale=2, offset=-1),
        Input(column=3, scale=2, offset=-0.5),
    )
    return _field(preset, grid, norm, inputs, _quantile("root", preset.overshoot, scale=1))


def shadow_field(preset: Preset, grid: Grid, norm: Norm | None) -> Field:
    """From the azimuth, to the octaves of distance between which the horizon is likely to be."""
    near = _quantile("near", preset.horizon_tail, scale=4)
    far = _quantile("far", 1 - preset.horizon_tail, scale=4)
    return _field(preset, grid, norm, tuple(Input(column=column) for column in range(4)), near, far)


def latent_grid(width: int, height: int, longer_side: int, n_channels: int) -> Grid:
    """A grid with the map's proportions, and never finer than it."""
    ratio = min(longer_side / max(width, height), 1)
    return Grid(
        width=max(round(width * ratio), 1),
        height=max(round(height * ratio), 1),
        channels=n_channels,
        uv_column=_UV,
        levels=256,
    )


def default_resolution(width: int, height: int, *, on_cpu: bool) -> int:
    """The grids' longer side. A finer grid sees too few rays to learn a rare overshoot."""
    return min(max(max(width, height) // 2, 32), 256 if on_cpu else 1024)


def default_plan(preset: Preset, grid: Grid, *, on_cpu: bool) -> Plan:
    batch_size = min(max(grid.width * grid.height // 2, 2**11), 2**13 if on_cpu else 2**18)
    steps = (1000 if on_cpu else 1500) * preset.effort
    return Plan(steps, batch_size, learning_rate=0.03, latent_learning_rate=0.03)


def _quantile(name: str, share: float, scale: float) -> Head:
    return Head(
        name=name, target_column=_TARGET, loss="l1", quantile=share, by_importance=True, scale=scale
    )


def _field(
    preset: Preset, grid: Grid, norm: Norm | None, inputs: tuple[Input, ...], *heads: Head
) -> Field:
    return Field(
        n_columns=_N_COLUMNS,
        grids=(grid,),
        inputs=inputs,
        hidden=(preset.n_hidden,),
        activation="relu",
        norm=norm,
        heads=heads,
        importance=Importance(column=_LOSS_DIVISOR, low=1, high=1e6),
    )

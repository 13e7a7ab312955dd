"""All that a decoder needs but the numbers. docs/packed-format.md gives the arithmetic."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field as Limits
from pydantic import (
    FiniteFloat,
    NonNegativeInt,
    StringConstraints,
    ValidationError,
    model_validator,
)

from neuralpom.data.images import MAX_IMAGE_SIDE
from neuralpom.data.material import MAX_CHANNELS
from neuralpom.errors import InputError
from neuralpom.models.model import Model
from neuralpom.nn.field import Activation, Description, Field, Grid, Head, Norm, columns

FIELD = "texture"
MAX_GRIDS = MAX_PERIODS = 4
MAX_CELL_BITS = 32
MAX_HIDDEN_WIDTH, MAX_HIDDEN_LAYERS = 128, 4
NOT_IN_STEMS = r"/\\:\x00-\x1f"
"""So that a file from anyone decodes into the chosen folder alone, on every system."""

Side = Annotated[int, Limits(ge=1, le=MAX_IMAGE_SIDE)]
Hidden = Annotated[
    tuple[Annotated[int, Limits(ge=1, le=MAX_HIDDEN_WIDTH)], ...],
    Limits(min_length=1, max_length=MAX_HIDDEN_LAYERS),
]
Reading = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
"""(step, x, y): texel t lies at t * step + (x, y) in a grid whose cells lie at whole numbers."""


class Channel(Description):
    """Its value is `clamp(outputs[output] * scale + offset, low, high)`, where white is 1.

    A constant channel has `low == high`, and any output serves.
    """

    role: str
    output: NonNegativeInt
    scale: FiniteFloat
    offset: FiniteFloat
    low: FiniteFloat
    high: FiniteFloat


class StoredMap(Description):
    """One source file. If smaller than the texture, its texels were repeated to fill that."""

    stem: Annotated[str, StringConstraints(pattern=f"^[^{NOT_IN_STEMS}]+$")]
    width: Side
    height: Side
    dtype: Literal["uint8", "uint16", "float16", "float32"]
    logarithmic: bool
    """An HDR map: a channel's value v stands for `sign(v) * (exp(abs(v)) - 1)`."""
    supplies: tuple[str, ...]
    """The roles that shading takes from this map."""
    channels: tuple[Channel, ...] = Limits(min_length=1, max_length=4)

    @property
    def roles(self) -> tuple[str, ...]:
        return tuple(channel.role for channel in self.channels)


class Level(Description):
    """How one mip level reads each grid, and the input that tells the network which it is."""

    code: FiniteFloat
    readings: tuple[Reading, ...]


class Texture(Description):
    """The network's input is each grid's features, x and y within each period, then any code."""

    version: Literal[1]
    width: Side
    height: Side
    maps: tuple[StoredMap, ...] = Limits(min_length=1)
    height_convention: Literal["height", "depth"]
    normal_convention: Literal["directx", "opengl"]
    grids: tuple[Grid, ...] = Limits(min_length=1, max_length=MAX_GRIDS)
    periods: tuple[Side, ...] = Limits(max_length=MAX_PERIODS)
    levels: tuple[Level, ...] = Limits(min_length=1)
    hidden: Hidden
    activation: Activation
    norm: Norm | None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(len(level.readings) != len(self.grids) for level in self.levels):
            raise ValueError("a level does not read every grid")
        if len(self.levels) > max(self.width, self.height).bit_length():
            raise ValueError("it has more mip levels than its size allows")
        if any(not grid.levels or grid.channels > MAX_CELL_BITS for grid in self.grids) or any(
            cell_bits(grid) > MAX_CELL_BITS for grid in self.grids
        ):
            raise ValueError(f"a grid's cells are not codes of at most {MAX_CELL_BITS} bits")
        if max(len(self.channels), self.n_outputs) > MAX_CHANNELS:
            raise ValueError(f"it has more than {MAX_CHANNELS} channels")
        if len({it.stem.lower() for it in self.maps}) < len(self.maps):
            raise ValueError("two maps have one name")
        if any(it.width > self.width or it.height > self.height for it in self.maps):
            raise ValueError("a map is larger than the texture")
        return self

    @property
    def channels(self) -> list[Channel]:
        return [channel for image in self.maps for channel in image.channels]

    @property
    def n_outputs(self) -> int:
        return 1 + max(channel.output for channel in self.channels)

    @property
    def level_sizes(self) -> list[tuple[int, int]]:
        return [mip_size(self.width, self.height, level) for level in range(len(self.levels))]

    @property
    def n_texels(self) -> int:
        """Of all levels together."""
        return sum(width * height for width, height in self.level_sizes)

    def field(self, loss_weights: list[float] | None = None) -> Field:
        """Its records are those of shaders/texture/texel_record.glsl."""
        first_input, n_phases = 2 * len(self.grids), 2 * len(self.periods)
        first_target = first_input + n_phases + 1
        return Field(
            n_columns=first_target + self.n_outputs,
            grids=tuple(
                grid.model_copy(update={"uv_column": 2 * index})
                for index, grid in enumerate(self.grids)
            ),
            inputs=columns(first_input, n_phases + (len(self.levels) > 1)),
            hidden=self.hidden,
            activation=self.activation,
            norm=self.norm,
            heads=tuple(
                Head(name=f"output{index}", target_column=first_target + index, weight=weight)
                for index, weight in enumerate(loss_weights or [1.0] * self.n_outputs)
            ),
        )


def mip_size(width: int, height: int, level: int) -> tuple[int, int]:
    return max(width >> level, 1), max(height >> level, 1)


def cell_bits(grid: Grid) -> int:
    """A cell's channels are the digits of one number, in base `levels`."""
    return (math.prod([grid.levels or 1] * grid.channels) - 1).bit_length()


def describe(model: Model) -> Texture:
    if model.kind != "texture":
        raise InputError(
            f"This is a {model.kind} model, but only a texture model holds compressed maps.\n"
            "Train one with --set model.kind=texture."
        )
    try:
        return Texture.model_validate(model.details)
    except ValidationError as error:
        raise InputError(
            "This texture model is damaged, or was written by a newer neuralpom.\n"
            "Upgrade, or train it again."
        ) from error

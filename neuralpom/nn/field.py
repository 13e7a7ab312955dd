"""A field: latent grids, an MLP, named output heads and a loss, fitted to rows of float32."""

from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, model_validator
from pydantic import Field as Limits

Activation = Literal["tanh", "relu", "gelu", "sigmoid"]

Parameters = dict[str, NDArray[np.float32]]
"""Arrays by name, in the shapes of `Field.shapes`."""


class Description(BaseModel):
    """Part of a model that is stored as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Grid(Description):
    """A tiling, bilinear grid, read at the record's columns `uv_column` and the one after it."""

    width: PositiveInt
    height: PositiveInt
    channels: PositiveInt
    uv_column: NonNegativeInt = 0
    corners: bool = False
    """Give the MLP the four weighted taps side by side, row by row, instead of their sum."""
    levels: int | None = Limits(default=None, ge=2, le=256)
    """How many evenly spaced values in [-1, 1] a trained latent may take, if it is quantised."""

    @property
    def n_features(self) -> int:
        return self.channels * (4 if self.corners else 1)

    @property
    def n_latents(self) -> int:
        return self.width * self.height * self.channels

    @property
    def level_step(self) -> float:
        return 2 / (self.levels - 1) if self.levels else 0.0

    def to_codes(self, latents: NDArray[Any]) -> NDArray[np.uint8]:
        codes: NDArray[np.uint8] = ((latents + 1) / self.level_step + 0.5).astype(np.uint8)
        return codes

    def from_codes(self, codes: NDArray[Any]) -> NDArray[np.float32]:
        latents: NDArray[np.float32] = codes * np.float32(self.level_step) - np.float32(1)
        return latents


class Input(Description):
    """An MLP input of `scale * record[column] + offset`. A scale of 0 makes it a constant."""

    column: NonNegativeInt = 0
    scale: float = 1.0
    offset: float = 0.0


class Head(Description):
    """`size` outputs of `scale * activation(z) + offset`, with targets from `target_column` on.

    The loss is taken before `scale` and `offset`, so they standardise the target.
    """

    name: str
    size: PositiveInt = 1
    target_column: NonNegativeInt
    activation: Literal["linear", "sigmoid", "tanh"] = "linear"
    loss: Literal["l1", "l2"] = "l2"
    quantile: float = 0.5
    """The share of targets that an L1 head learns to lie above."""
    weight: float = 1.0
    by_importance: bool = False
    scale: float = 1.0
    offset: float = 0.0


class Importance(Description):
    """Divides the weight of the heads that ask for it by `clamp(record[column], low, high)`."""

    column: NonNegativeInt = 0
    low: float = 1.0
    high: float = 1.0


class Norm(Description):
    """Normalises each hidden layer's sums, bias included, before their activation."""

    kind: Literal["layer", "rms"]
    affine: bool = True
    epsilon: float = 1e-5

    def as_rms(self, weight: NDArray[Any], bias: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """A layer's parameters for an RMS norm that equals this one: centred sums have no mean."""
        if self.kind == "rms":
            return weight, bias
        return weight - weight.mean(axis=0), bias - bias.mean()


class Field(Description):
    """The MLP's input is each grid's features in turn, then `inputs`."""

    n_columns: PositiveInt
    grids: tuple[Grid, ...] = ()
    inputs: tuple[Input, ...] = ()
    hidden: tuple[PositiveInt, ...] = Limits(min_length=1)
    activation: Activation = "tanh"
    norm: Norm | None = None
    heads: tuple[Head, ...] = Limits(min_length=1)
    importance: Importance = Importance()

    @model_validator(mode="after")
    def _check(self) -> Self:
        targets = [head.target_column + head.size for head in self.heads]
        if max(self.n_columns_read, self.importance.column + 1, *targets) > self.n_columns:
            raise ValueError(f"a column lies outside the record's {self.n_columns}")
        if len({grid.levels is None for grid in self.grids}) > 1:
            raise ValueError("either every grid is quantised, or none")
        if not self.n_inputs:
            raise ValueError("the field has no inputs")
        return self

    @property
    def n_columns_read(self) -> int:
        """How much of a record's start a prediction needs."""
        ends = [grid.uv_column + 2 for grid in self.grids] + [it.column + 1 for it in self.inputs]
        return max(ends, default=0)

    @property
    def n_channels(self) -> int:
        return sum(grid.channels for grid in self.grids)

    @property
    def n_features(self) -> int:
        return sum(grid.n_features for grid in self.grids)

    @property
    def n_inputs(self) -> int:
        return self.n_features + len(self.inputs)

    @property
    def n_outputs(self) -> int:
        return sum(head.size for head in self.heads)

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.n_inputs, *self.hidden, self.n_outputs)

    @property
    def quantized(self) -> bool:
        return any(grid.levels for grid in self.grids)

    @property
    def latent_limit(self) -> float:
        return 1.0 if self.quantized else 4.0

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {}
        for layer, (n_in, n_out) in enumerate(pairwise(self.widths)):
            shapes |= {f"weight{layer}": (n_out, n_in), f"bias{layer}": (n_out,)}
        if self.norm and self.norm.affine:
            for layer, width in enumerate(self.hidden):
                shapes |= {f"norm_scale{layer}": (width,), f"norm_shift{layer}": (width,)}
        for index, grid in enumerate(self.grids):
            shapes[f"grid{index}"] = (grid.height, grid.width, grid.channels)
        return shapes

    def split_heads(self, outputs: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """(n_records, n_outputs) as a (n_records, size) view for each head."""
        parts = np.hsplit(outputs, np.cumsum([head.size for head in self.heads])[:-1])
        return {head.name: part for head, part in zip(self.heads, parts, strict=True)}

    def initial_parameters(self, seed: int) -> Parameters:
        """Weights that keep the signal's size from layer to layer, and latents at zero."""
        rng = np.random.default_rng(seed)
        parameters = {name: np.zeros(shape, np.float32) for name, shape in self.shapes.items()}
        for layer, (n_in, n_out) in enumerate(pairwise(self.widths)):
            rectified = self.activation in ("relu", "gelu") and layer < len(self.hidden)
            reach = np.sqrt(6 / (n_in if rectified else n_in + n_out))
            parameters[f"weight{layer}"][:] = rng.uniform(-reach, reach, (n_out, n_in))
            # With zero latents and no other input, zero biases would leave every ReLU shut.
            parameters[f"bias{layer}"][:] = 0.01 if rectified else 0
            if f"norm_scale{layer}" in parameters:
                parameters[f"norm_scale{layer}"][:] = 1
        return parameters

    def rounded(self, parameters: Parameters) -> Parameters:
        """`parameters` with the quantised grids at their nearest levels, as a model stores them."""
        return parameters | {
            f"grid{index}": grid.from_codes(grid.to_codes(parameters[f"grid{index}"]))
            for index, grid in enumerate(self.grids)
            if grid.levels
        }


def columns(first: int, count: int) -> tuple[Input, ...]:
    """`count` neighbouring columns as inputs, unchanged."""
    return tuple(Input(column=column) for column in range(first, first + count))

"""What the trainer asks of the kernels that run a field."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from neuralpom.gpu import Buffer, Commands
from neuralpom.nn.layout import Layout

Resources = Mapping[str, Buffer]
"""A network's buffers, under the names that shaders/field/ gives them."""


class Batch(NamedTuple):
    """A run of records in a buffer."""

    records: Buffer
    first_record: int
    n_records: int


class Quantization(NamedTuple):
    """One step's settings for shaders/field/quantize.glsl."""

    noise: float = 0.0
    frozen_share: float = 0.0
    seed: int = 0


def push_constants(batch: Batch, quantization: Quantization) -> dict[str, float]:
    return {
        "first_record": batch.first_record,
        "n_records": batch.n_records,
        "noise": quantization.noise,
        "frozen_share": quantization.frozen_share,
        "seed": quantization.seed,
    }


@dataclass(frozen=True)
class Accumulator:
    """The accumulate pass for one batch size, and where it leaves its sums for Adam.

    Each of `n_parts` parts, `part_stride` floats apart, starts with a gradient in the layout of
    the MLP's vector. Each tally is a loss sum and a count of records. `record` overwrites them.
    """

    record: Callable[[Commands, Batch, Quantization], None]
    partial_gradients: Buffer
    n_parts: int
    part_stride: int
    tallies: Buffer
    n_tallies: int


class Engine(Protocol):
    layout: Layout

    def accumulator(
        self, resources: Resources, batch_size: int, constants: Mapping[str, float], variant: str
    ) -> Accumulator:
        """`constants` are QUANTIZED, FIXED_POINT and GRADIENT_SCALE. `variant` is the shader's."""

    def predict(
        self, commands: Commands, resources: Resources, batch: Batch, predictions: Buffer
    ) -> None:
        """Write float32[n_records][n_outputs] to `predictions`, and anything up to a whole vec4."""

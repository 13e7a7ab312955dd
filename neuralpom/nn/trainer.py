"""Training steps: the accumulate pass, then Adam. Nothing leaves the GPU between them."""

import math

import numpy as np
from numpy.typing import NDArray

from neuralpom.errors import RunError
from neuralpom.gpu import Buffer, Commands, flat_dispatch
from neuralpom.nn.engine import Batch, Quantization
from neuralpom.nn.field import Field, Parameters
from neuralpom.nn.network import Network
from neuralpom.nn.plan import WEIGHT_LIMIT, Plan

MAX_STEPS_PER_SUBMISSION = 1024
_ADAM_WORKGROUP_SIZE = 128
_LATENT_MOMENTS = ("lower_moments", "upper_moments")  # See shaders/field/adam.comp.

Moments = tuple[Parameters, Parameters]


class DroppedRecordsError(RunError):
    """The accumulate pass counted other records than it was sent."""


def gradient_scale(field: Field) -> float:
    """A power of two that takes the largest likely output gradient to about 1,000."""
    largest = max(
        4 * head.weight / (field.importance.low if head.by_importance else 1)
        for head in field.heads
    )
    return float(2 ** math.floor(math.log2(1024 / (largest or 1))))


class Trainer:
    """Fits `network` in place. With `deterministic`, the same steps give the same bytes."""

    def __init__(
        self, network: Network, plan: Plan, *, seed: int = 0, deterministic: bool = False
    ) -> None:
        self.network, self.plan, self._seed = network, plan, seed
        device, field, layout = network.device, network.field, network.layout
        self._deterministic, self._scale = deterministic, gradient_scale(field)
        self._buffers = {
            "latent_gradients": device.buffer((8 if deterministic else 4) * layout.n_latents),
            **{name: device.buffer(4 * layout.n_latents) for name in _LATENT_MOMENTS},
            "parameter_moments": device.buffer(8 * layout.n_parameters),
            "placements": device.upload(layout.placements()),
            "reports": device.buffer(8 * MAX_STEPS_PER_SUBMISSION),
            **network.resources,
        }
        constants = {
            "QUANTIZED": field.quantized and bool(plan.noise or plan.freezing),
            "FIXED_POINT": deterministic,
            "GRADIENT_SCALE": self._scale,
        }
        float_atomics = device.adapter.has_float_atomics and not deterministic
        variant = network.path.name + ("" if float_atomics else "_integer_atomics")
        self._sums = sums = network.engine.accumulator(
            self._buffers, plan.batch_size, constants, variant
        )

        n_slices = min(32, 1 << (-(-sums.n_parts // 8) - 1).bit_length())
        n_lanes = _ADAM_WORKGROUP_SIZE // n_slices
        self._adam = device.kernel(
            f"adam.{network.path.name}",
            WORKGROUP_SIZE=_ADAM_WORKGROUP_SIZE,
            N_LANES=n_lanes,
            SKIP_UNTOUCHED=plan.skip_untouched,
            QUANTIZED=constants["QUANTIZED"],
            FIXED_POINT=deterministic,
        ).bind(**self._buffers, partial_gradients=sums.partial_gradients, tallies=sums.tallies)
        n_groups = 1 + math.ceil(layout.n_parameters / 4 / n_lanes)
        n_groups += math.ceil(layout.n_latents / 4 / _ADAM_WORKGROUP_SIZE)
        self._adam_groups = flat_dispatch(n_groups)
        self._adam_settings = {
            "n_parameters": layout.n_parameters,
            "n_parts": sums.n_parts,
            "part_stride": sums.part_stride,
            "n_tallies": sums.n_tallies,
            "n_latent_quads": layout.n_latents // 4,
            "gradient_factor": 1 / (plan.batch_size * self._scale),
            "beta1": plan.beta1,
            "beta2": plan.beta2,
            "epsilon": plan.epsilon,
            "weight_l2": plan.l2,
            "weight_limit": WEIGHT_LIMIT,
            "latent_l2": plan.latent_l2,
            "latent_limit": field.latent_limit,
        }

    @property
    def reports(self) -> Buffer:
        """Each step's loss sum and count of processed records, as two float32."""
        return self._buffers["reports"]

    def step(self, commands: Commands, batch: Batch, step: int, report_index: int = 0) -> None:
        self.accumulate(commands, batch, step)
        self.update(commands, step, report_index)

    def accumulate(self, commands: Commands, batch: Batch, step: int) -> None:
        seed = (self._seed + step * 0x85EBCA6B) % 2**32
        quantization = Quantization(self.plan.noise, self.plan.frozen_share(step), seed)
        self._sums.record(commands, batch, quantization)

    def update(self, commands: Commands, step: int, report_index: int = 0) -> None:
        plan, factor = self.plan, self.plan.rate_factor(step)
        schedule = {
            "report_index": report_index,
            "first_correction": 1 / (1 - plan.beta1 ** (step + 1)),
            "second_correction": 1 / (1 - plan.beta2 ** (step + 1)),
            "weight_rate": min(plan.learning_rate * factor, 1e30),
            "latent_rate": min(plan.latent_learning_rate * factor, 1e30),
            "frozen_share": plan.frozen_share(step),
        }
        commands.dispatch_with(self._adam, self._adam_groups, self._adam_settings | schedule)

    def mean_losses(self, reports: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each step's loss per record, once its count proves that no record was dropped."""
        losses, counts = reports.T
        if wrong := [count for count in counts.tolist() if count != self.plan.batch_size]:
            raise DroppedRecordsError(
                f"{self.network.device.adapter.name} processed {wrong[0]:,.0f} of a batch's "
                f"{self.plan.batch_size:,} records.\n"
                "Lower train.batch_size, or choose another GPU with --device."
            )
        mean: NDArray[np.float32] = losses / np.float32(self.plan.batch_size)
        return mean

    def loss_and_gradients(self, batch: Batch) -> tuple[float, Parameters]:
        """Sums over one batch, from the accumulate pass alone, for checking the kernels."""
        layout, sums, buffer = self.network.layout, self._sums, self._buffers["latent_gradients"]
        with self.network.device.commands() as commands:
            self.accumulate(commands, batch, 0)
        parts = sums.partial_gradients.read(np.float32, (sums.n_parts, sums.part_stride))
        if self._deterministic:
            latents = buffer.read(np.int64, layout.n_latents) / 2**32
        else:
            latents = buffer.read(np.float32, layout.n_latents)
        with self.network.device.commands() as commands:
            commands.clear(buffer)
        tally = sums.tallies.read(np.float32, (sums.n_tallies, 2)).sum(axis=0, keepdims=True)
        gradients = layout.unpack(parts.sum(axis=0) / self._scale, latents / self._scale)
        return float(self.mean_losses(tally)[0]) * batch.n_records, gradients

    def read_moments(self) -> Moments:
        layout, buffers = self.network.layout, self._buffers
        first, second = buffers["parameter_moments"].read(np.float32, (layout.n_parameters, 2)).T
        shape = (layout.n_latents // 8, 2, 4)
        latents = np.vstack([buffers[name].read(np.float32, shape) for name in _LATENT_MOMENTS])
        return (
            layout.unpack(first, latents[:, 0].ravel()),
            layout.unpack(second, latents[:, 1].ravel()),
        )

    def write_moments(self, moments: Moments) -> None:
        (first, latent_first), (second, latent_second) = map(self.network.layout.pack, moments)
        self._buffers["parameter_moments"].write(np.c_[first, second])
        latents = np.c_[latent_first.reshape(-1, 4), latent_second.reshape(-1, 4)]
        for name, half in zip(_LATENT_MOMENTS, np.split(latents, 2), strict=True):
            self._buffers[name].write(half)

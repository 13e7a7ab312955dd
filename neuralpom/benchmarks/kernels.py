"""Training and inference speed of the `pom` field, on uniformly random records."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuralpom.gpu import Buffer, Commands, Device
from neuralpom.models.pom import PomSettings, pom_field
from neuralpom.nn.engine import Batch
from neuralpom.nn.field import Field
from neuralpom.nn.loop import run_steps
from neuralpom.nn.network import Network
from neuralpom.nn.paths import KernelPath
from neuralpom.nn.plan import Plan
from neuralpom.nn.trainer import Trainer

Row = dict[str, Any]

BATCH_SIZES = (65_536, 262_144)
WARM_UP_SECONDS = 1.0  # An idle GPU takes most of this to reach its full clock.
_COOLING_SECONDS = 0.2  # Compiling a kernel idles it for longer.


@dataclass(frozen=True)
class Shape:
    width: int
    channels: int
    resolution: int
    n_layers: int = 2
    skip_untouched: bool = False

    @property
    def field(self) -> Field:
        settings = PomSettings(latent_channels=self.channels, latent_resolution=self.resolution)
        return pom_field(settings).model_copy(update={"hidden": (self.width,) * self.n_layers})

    @property
    def label(self) -> Row:
        return {
            "width": self.width,
            "layers": self.n_layers,
            "channels": self.channels,
            "resolution": self.resolution,
        }


TUNED = (Shape(128, 16, 256), Shape(64, 8, 256), Shape(32, 8, 256))
LARGE_GRID = (Shape(64, 8, 1024), Shape(64, 8, 1024, skip_untouched=True))
UNTUNED = (
    *(Shape(width, 8, 256) for width in (24, 48, 96)),
    *(Shape(width, 8, 256, n_layers) for width in (24, 48, 96) for n_layers in (1, 3, 4)),
)


class KernelBench:
    """Batches take turns from a pool that is larger than the GPU's cache."""

    def __init__(self, device: Device, path: KernelPath, seconds: float) -> None:
        self.device, self.path, self.seconds = device, path, seconds
        self.n_records = 2**14 if device.adapter.kind == "cpu" else 2**21
        self._pool: Buffer | None = None
        self._last_busy = -math.inf

    def training(self, shape: Shape, batch_size: int) -> Row:
        """A step is forward, loss, backward and Adam, through the loop that `train` runs."""
        pool = self._records(max(batch_size, self.n_records))
        n_batches = max(1, self.n_records // batch_size)
        plan = Plan(10**9, batch_size, skip_untouched=shape.skip_untouched)
        trainer = Trainer(self._network(shape.field), plan)
        submissions: list[tuple[int, float, float]] = []
        duration = self._duration()

        def feed(commands: Commands, step: int) -> Batch:
            return Batch(pool, step % n_batches * batch_size, batch_size)

        run_steps(
            trainer,
            feed,
            on_losses=lambda it, seconds: submissions.append(
                (len(it), seconds, time.perf_counter())
            ),
            should_pause=lambda: (
                len(submissions) > 3 and submissions[-1][2] - submissions[0][2] > duration
            ),
        )
        self._last_busy = time.perf_counter()
        before, *timed = submissions[len(submissions) // 2 - 1 :]
        step_seconds = statistics.median(seconds / n_steps for n_steps, seconds, _ in timed)
        busy = sum(seconds for _, seconds, _ in timed) / (timed[-1][2] - before[2])
        return shape.label | {
            "skip_untouched": shape.skip_untouched,
            "batch_size": batch_size,
            "step_microseconds": 1e6 * step_seconds,
            "million_samples_per_second": batch_size / step_seconds / 1e6,
            "tflops": 6 * _multiply_adds(shape.field) * batch_size / step_seconds / 1e12,
            # A CPU driver holds up the host, whose clock then says nothing.
            "gpu_busy": None if self.device.adapter.kind == "cpu" else busy,
        }

    def inference(self, shape: Shape) -> Row:
        """From records of the nine input columns to 13 activated float32 outputs."""
        field = shape.field
        network = self._network(field.model_copy(update={"n_columns": field.n_columns_read}))
        batch = Batch(self._records(self.n_records), 0, self.n_records)
        predictions = self.device.buffer(4 * self.n_records * field.n_outputs)
        # Enough to keep the GPU busy, or it lowers its clock.
        n_repeats = 128 if self.device.adapter.kind == "discrete" else 1

        def seconds_each() -> float:
            with self.device.commands() as commands:
                for _ in range(n_repeats):
                    network.predict(commands, batch, predictions)
            return commands.seconds / n_repeats

        times = [seconds_each()]  # This one compiles.
        duration = self._duration()
        while sum(times) * n_repeats < duration or len(times) < 2:
            times.append(seconds_each())
        self._last_busy = time.perf_counter()
        rate = self.n_records / statistics.median(times[len(times) // 2 :])
        return shape.label | {
            "samples": self.n_records,
            "million_samples_per_second": rate / 1e6,
            "tflops": 2 * _multiply_adds(field) * rate / 1e12,
        }

    def training_table(self, shapes: Sequence[Shape], batch_sizes: Sequence[int]) -> list[Row]:
        return [self.training(shape, size) for shape in shapes for size in batch_sizes]

    def _duration(self) -> float:
        """Only the second half of it counts."""
        is_cold = time.perf_counter() - self._last_busy > _COOLING_SECONDS
        return self.seconds + WARM_UP_SECONDS * (is_cold and self.device.adapter.kind != "cpu")

    def _network(self, field: Field) -> Network:
        # Zeros can run faster than real numbers.
        parameters = field.initial_parameters(0)
        parameters["grid0"] = np.random.default_rng(0).random(field.shapes["grid0"], np.float32)
        return Network(self.device, field, parameters, self.path)

    def _records(self, n_records: int) -> Buffer:
        shape = (n_records, TUNED[0].field.n_columns)
        if self._pool is None or self._pool.n_bytes < 4 * np.prod(shape):
            self._pool = self.device.upload(np.random.default_rng(0).random(shape, np.float32))
        return self._pool


def _multiply_adds(field: Field) -> int:
    return sum(int(np.prod(it)) for name, it in field.shapes.items() if name.startswith("weight"))

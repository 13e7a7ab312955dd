"""One training run, as a model kind sees it."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neuralpom.config import Config
from neuralpom.data.dataset import Dataset
from neuralpom.data.sources import Source
from neuralpom.errors import RunError
from neuralpom.gpu import Device, open_device
from neuralpom.models.kind import Json
from neuralpom.nn.field import Field, Parameters
from neuralpom.nn.loop import run_steps
from neuralpom.nn.network import Network
from neuralpom.nn.paths import KernelPath
from neuralpom.nn.plan import Plan
from neuralpom.nn.self_check import choose_path
from neuralpom.nn.trainer import Trainer


@dataclass(frozen=True)
class Progress:
    field: str
    loss: float
    n_samples: int
    n_expected: int
    samples_per_second: float


class TrainingJob:
    def __init__(
        self,
        config: Config,
        device: str | int | Device | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self.config, self.dataset = config, Dataset(config.data)
        self.losses: dict[str, list[float]] = {}
        self.n_samples = 0
        self.gpu_seconds = 0.0
        self._device_choice, self._on_progress, self._n_expected = device, on_progress, 0

    @cached_property
    def device(self) -> Device:
        return open_device(self._device_choice)

    @cached_property
    def path(self) -> KernelPath:
        return choose_path(self.device, self.config.train.precision)

    def expect(self, n_samples: int) -> None:
        self._n_expected = n_samples

    def decide(self, name: str, choose: Callable[[], Json]) -> Json:
        return choose()

    def fit(
        self, name: str, field: Field, source: Source, plan: Plan, start: Parameters | None = None
    ) -> Parameters:
        seed = zlib.crc32(f"{self.config.train.seed} {name}".encode())
        network = Network(self.device, field, start or field.initial_parameters(seed), self.path)
        trainer = Trainer(network, plan, seed=seed, deterministic=self.config.train.deterministic)
        history = self.losses[name] = []

        def on_losses(losses: NDArray[np.float32], seconds: float) -> None:
            if not np.isfinite(losses).all():
                raise RunError(
                    f"The loss of {name} is not finite near step {len(history) + 1}.\n"
                    'Lower train.learning_rate, or set train.precision to "fp32".'
                )
            history.extend(losses.tolist())
            self.n_samples += len(losses) * plan.batch_size
            self.gpu_seconds += seconds
            if self._on_progress:
                rate = self.n_samples / self.gpu_seconds
                expected = max(self._n_expected, self.n_samples)
                self._on_progress(
                    Progress(name, float(losses.mean()), self.n_samples, expected, rate)
                )

        run_steps(trainer, source(self.device, field, plan, seed), on_losses=on_losses)
        return field.rounded(network.read_parameters())

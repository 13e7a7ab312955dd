"""One training run, as a model kind sees it: fits and decisions that survive an interruption."""

import json
import logging
import math
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray

from neuralpom.config import Config
from neuralpom.data.dataset import Dataset
from neuralpom.data.sources import Source
from neuralpom.errors import InputError, RunError
from neuralpom.gpu import Device, DeviceChoice, open_device
from neuralpom.models.kind import Json
from neuralpom.models.model import CHECKPOINT_FILE
from neuralpom.nn.field import Field, Parameters
from neuralpom.nn.layout import latent_starts
from neuralpom.nn.loop import Feed, run_steps
from neuralpom.nn.network import Network
from neuralpom.nn.paths import KernelPath
from neuralpom.nn.plan import Plan
from neuralpom.nn.self_check import choose_path
from neuralpom.nn.trainer import Trainer
from neuralpom.runs.checkpoint import Checkpoint, Fit, save_checkpoint
from neuralpom.runs.curves import Curve, add_losses, empty_curve, has_diverged
from neuralpom.runs.meter import Meter, OnProgress
from neuralpom.runs.recipe import Recipe
from neuralpom.runs.sharing import DEVICE_LOCK, wait_for_turn
from neuralpom.runs.stopping import Stop

log = logging.getLogger("neuralpom")

# From this rate on, a loss that rose is no accident of noisy batches, and will not come back.
_HUGE_RATE = 1.0


class TrainingJob:
    """The `Job` of models/kind.py. As a context, it saves finished work if the run fails."""

    def __init__(
        self,
        config: Config,
        folder: Path,
        stop: Stop,
        device: DeviceChoice = None,
        on_progress: OnProgress | None = None,
        turns: Path | None = None,
    ) -> None:
        """Jobs that are given the same folder as `turns` train one at a time on each GPU."""
        self.config, self.dataset = config, Dataset(config.data)
        self.folder, self.stop, self.meter = folder, stop, Meter(on_progress)
        self.checkpoint_path = folder / CHECKPOINT_FILE
        self.state = Checkpoint()
        """The work that a resumed run need not repeat, which leaves out trials."""
        self._device_choice, self._turns = device, turns
        self._device_in_use, self._turn = ExitStack(), ExitStack()
        self._in_trial = self._unsaved = False
        self._first_fit_at: float | None = None
        self._saved_at = math.inf

    def resume_from(self, checkpoint: Checkpoint) -> None:
        self.state = checkpoint
        self.meter.n_samples, self.meter.gpu_seconds = checkpoint.n_samples, checkpoint.gpu_seconds

    def end_training(self) -> float:
        """Let the next job train, and return the seconds since the first fit began."""
        self._turn.close()
        return 0.0 if self._first_fit_at is None else time.perf_counter() - self._first_fit_at

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.of(self.config, self.dataset)

    @property
    def map_decisions(self) -> tuple[str, ...]:
        return tuple(self.dataset.material.decisions) if self.config.data.material else ()

    @cached_property
    def device(self) -> Device:
        # The maps are read first, while another thread is still opening the device.
        for decision in self.map_decisions:
            log.info("%s", decision)
        self._device_in_use.enter_context(DEVICE_LOCK)
        device = open_device(self._device_choice)
        device.peak_memory = device.memory_in_use
        return device

    @cached_property
    def path(self) -> KernelPath:
        return choose_path(self.device, self.config.train.precision)

    def expect(self, n_samples: int) -> None:
        self.meter.n_expected = n_samples

    def decide(self, name: str, choose: Callable[[], Json]) -> Json:
        if self._in_trial:
            return choose()
        if name not in self.state.decisions:
            self._in_trial = True
            try:
                self.state.decisions[name] = json.loads(json.dumps(choose()))
            finally:
                self._in_trial = False
            self._keep({})
        return cast(Json, json.loads(json.dumps(self.state.decisions[name])))

    def fit(
        self, name: str, field: Field, source: Source, plan: Plan, start: Parameters | None = None
    ) -> Parameters:
        fit = None if self._in_trial else self.state.fits.get(name)
        if fit and fit.field != field:
            raise InputError(
                f"{self.checkpoint_path}: its field {name!r} is not the one that these settings "
                "give.\nResume with the settings that it had, or start again with --overwrite."
            )
        if fit is None or fit.moments:
            self._require_room(field)
            seed = zlib.crc32(f"{self.config.train.seed} {name}".encode())
            fit = fit or Fit(field, 0, empty_curve(), start or field.initial_parameters(seed))
            network = Network(self.device, field, fit.parameters, self.path)
            deterministic = self.config.train.deterministic
            trainer = Trainer(network, plan, seed=seed, deterministic=deterministic)
            if fit.moments:
                trainer.write_moments(fit.moments)
            feed = source(self.device, field, plan, seed)
            self._begin_training()
            with self.stop.held_back():
                fit = self._train(name, fit, trainer, feed)
            self.stop.check()
        return {key: array.copy() for key, array in fit.parameters.items()}

    def _require_room(self, field: Field) -> None:
        """Refuse grids past the device's limits before the host allocates them."""
        adapter, n_latents = self.device.adapter, latent_starts(field)[-1]
        gradient_bytes = 8 if self.config.train.deterministic else 4
        most = min(adapter.max_buffer // gradient_bytes, adapter.memory // (12 + gradient_bytes))
        if n_latents > most:
            raise InputError(
                f"{self.config.origin}: the latent grids hold {n_latents:,} numbers, but "
                f"{adapter.name} has room for {most:,}.\n"
                "Lower model.latent_resolution, or choose another GPU with --device."
            )

    def _begin_training(self) -> None:
        if self._first_fit_at is None:
            if self._turns:
                self._turn.enter_context(wait_for_turn(self._turns, self.device))
            self._first_fit_at = self._saved_at = time.perf_counter()
        self.stop.check()

    def _train(self, name: str, fit: Fit, trainer: Trainer, feed: Feed) -> Fit:
        """Go on from `fit` to the plan's end, with a checkpoint whenever one is due."""
        plan, step, curve = trainer.plan, fit.step, fit.curve.copy()

        def on_losses(losses: NDArray[np.float32], seconds: float) -> None:
            nonlocal step
            _require_finite([losses], f"loss of {name}", step + int(np.isfinite(losses).argmin()))
            add_losses(curve, losses, step, plan.steps)
            step += len(losses)
            self.meter.add(name, float(losses.mean()), len(losses) * plan.batch_size, seconds)

        def should_pause() -> bool:
            return self.stop.requested or self._is_due()

        while True:
            run_steps(trainer, feed, step, on_losses=on_losses, should_pause=should_pause)
            parameters = trainer.network.read_parameters()
            _require_finite(parameters.values(), f"state of {name}", step - 1)
            _refuse_divergence(name, curve, plan)
            if step >= plan.steps:
                if has_diverged(curve) and not self._in_trial:
                    log.warning("The loss of %s rose. Lower train.learning_rate.", name)
                fit = Fit(fit.field, step, curve, fit.field.rounded(parameters))
                self._keep({name: fit})
                return fit
            moments = trainer.read_moments()
            _require_finite(moments[1].values(), f"state of {name}", step - 1)
            self._keep({name: Fit(fit.field, step, curve.copy(), parameters, moments)})
            self.stop.check()

    def _keep(self, fits: dict[str, Fit]) -> None:
        """Add to the state, which goes to disk only when a checkpoint is due or the run fails."""
        if not self._in_trial:
            self.state.fits |= fits
            self.state.n_samples = self.meter.n_samples
            self.state.gpu_seconds = self.meter.gpu_seconds
            self._unsaved = True
            if self._is_due():
                self._save()

    def _is_due(self) -> bool:
        waited = time.perf_counter() - self._saved_at
        return not self._in_trial and waited >= self.config.train.checkpoint_seconds

    def _save(self) -> None:
        with self.stop.held_back():
            save_checkpoint(self.checkpoint_path, self.recipe, self.state)
        self._unsaved, self._saved_at = False, time.perf_counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._device_in_use, self._turn:
            if error is None or not self._unsaved or not self.state.fits:
                return
            try:
                self._save()
            except RunError as failure:
                if not isinstance(error, Exception):  # Otherwise, the first error says more.
                    raise failure from error


def _require_finite(arrays: Iterable[NDArray[np.float32]], what: str, step: int) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise RunError(
            f"The {what} is not finite at step {step + 1:,}, so training stopped.\n"
            'Lower train.learning_rate, set train.precision to "fp32", or scale huge values down.'
        )


def _refuse_divergence(name: str, curve: Curve, plan: Plan) -> None:
    key = max(("learning_rate", "latent_learning_rate"), key=lambda it: getattr(plan, it))
    if getattr(plan, key) >= _HUGE_RATE and has_diverged(curve):
        raise RunError(
            f"The loss of {name} rose at train.{key} = {getattr(plan, key):g}, so training "
            "stopped.\nLower it, or leave it out for the default."
        )

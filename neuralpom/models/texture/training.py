"""Compressing a material, to a size or to a quality."""

import logging
import math
from dataclasses import replace
from functools import cache, cached_property
from typing import Annotated

from pydantic import Field as Limits

from neuralpom.models.kind import Job, NormSettings
from neuralpom.models.model import Model
from neuralpom.models.texture import quality
from neuralpom.models.texture.budget import Preset, fitting, hidden_for, make_plan
from neuralpom.models.texture.description import FIELD, Hidden, Texture, describe
from neuralpom.models.texture.layout import Brief, bits_per_latent, propose_layouts
from neuralpom.models.texture.maps import describe_maps
from neuralpom.models.texture.packing import as_stored, packed_size, texture_model
from neuralpom.models.texture.sizing import search_bits
from neuralpom.models.texture.texels import Targets
from neuralpom.nn.field import Activation
from neuralpom.nn.plan import Plan

DEFAULT_BITS, MOST_BITS = 5.0, 20.0

_N_LAYOUTS = {"fast": 1, "default": 3, "best": 4}
_LAYOUT_TRIAL_SHARE, _FEWEST_TRIAL_STEPS = 1 / 40, 500
# Decibels for each bit of a latent: choosing among coarse roundings takes more than a short run.
_TRIAL_FLATTERY = 0.2
_SIZE_TRIAL_SHARE = 1 / 8
_SIZE_TRIAL_HANDICAP = 0.7  # Decibels that a full run typically gains on a trial.
_N_TRIALS, _N_FULL_ATTEMPTS = 4, 8

log = logging.getLogger("neuralpom")


class TextureSettings(NormSettings):
    """The `[model]` table. With `target_psnr`, `bits_per_pixel` is the most that it may spend."""

    bits_per_pixel: float | None = Limits(default=None, ge=1, le=MOST_BITS)
    target_psnr: float | None = Limits(default=None, gt=0, le=100)
    mips: bool = False
    weights: dict[str, Annotated[float, Limits(ge=0, le=1e6)]] = Limits(default_factory=dict)
    preset: Preset = "default"
    hidden: Hidden | None = None
    activation: Activation = "gelu"


def train(job: Job) -> Model:
    settings = job.config.model_settings(TextureSettings)
    compressor = Compressor(job, settings)
    if settings.target_psnr is None:
        model = compressor.compress(settings.bits_per_pixel or DEFAULT_BITS, FIELD)
    else:
        model = _reach(compressor, settings.target_psnr, settings.bits_per_pixel or MOST_BITS)
    texture, cap = describe(model), settings.bits_per_pixel
    if cap is None and settings.target_psnr is None:
        cap = DEFAULT_BITS
    if cap and quality.bits_per_pixel(texture) > cap:
        log.warning(
            f"At {texture.width} x {texture.height}, {cap:g} bits per pixel leave no room for the "
            "file's header and network. The file passes that cap, and takes "
            f"{packed_size(texture):,} bytes."
        )
    return model


class Compressor:
    """Fits one material at any number of bits per pixel."""

    def __init__(self, job: Job, settings: TextureSettings) -> None:
        self.job, self.settings, self.material = job, settings, job.dataset.material
        self._maps, self._loss_weights = describe_maps(
            self.material, settings.weights, job.config.origin
        )
        self._targets: Targets | None = None
        self._n_expected = 0

    def compress(self, bits: float, name: str) -> Model:
        """A full run, on the layout that does best in a short one."""
        layouts = self._layouts(bits, _N_LAYOUTS[self.settings.preset])
        plan = self._plan(layouts[0])
        worth_trying = len(layouts) > 1 and plan.steps * _LAYOUT_TRIAL_SHARE >= _FEWEST_TRIAL_STEPS
        self._expect(plan, 1 + worth_trying * len(layouts) * _LAYOUT_TRIAL_SHARE)

        def choose() -> int:
            trial = _shortened(plan, _LAYOUT_TRIAL_SHARE)
            scores = [
                self.psnr(self._fit("layout trial", it, trial))
                - _TRIAL_FLATTERY * bits_per_latent(it)
                for it in layouts
            ]
            return scores.index(max(scores))

        best = self.job.decide(f"layout of {name}", choose) if worth_trying else 0
        return self._fit(name, layouts[best], plan)

    def estimate(self, bits: float) -> float:
        """The PSNR that `compress` is likely to reach."""
        (texture,) = self._layouts(bits, 1)
        plan = _shortened(self._plan(texture), _SIZE_TRIAL_SHARE)
        self._expect(plan, 1)
        return self.psnr(self._fit("size trial", texture, plan)) + _SIZE_TRIAL_HANDICAP

    def psnr(self, model: Model) -> float:
        return quality.level_zero_psnr(model, self.job.device, self.material)

    def _layouts(self, bits: float, count: int) -> list[Texture]:
        layouts, job = propose_layouts(self._brief, bits, max(_N_LAYOUTS.values())), self.job
        deterministic = job.config.train.deterministic
        return fitting(
            job.device.adapter, layouts, self.material.origin, deterministic=deterministic
        )[:count]

    def _plan(self, texture: Texture) -> Plan:
        job = self.job
        return make_plan(job.device.adapter, texture, self.settings.preset, job.config.train)

    def _expect(self, plan: Plan, n_runs: float) -> None:
        self._n_expected += round(n_runs * plan.steps) * plan.batch_size
        self.job.expect(self._n_expected)

    def _fit(self, name: str, texture: Texture, plan: Plan) -> Model:
        if self._targets is None:
            self._targets = Targets(self.job.device, texture, self.material.images)
        field = texture.field(self._loss_weights)
        parameters = self.job.fit(name, field, self._targets.source(texture), plan)
        return texture_model(texture, as_stored(field, parameters))

    @cached_property
    def _brief(self) -> Brief:
        job, settings, verdicts = self.job, self.settings, self.material.conventions
        n_pixels = max(it.width * it.height for it in self._maps)
        return Brief(
            maps=self._maps,
            conventions={role: verdict.convention for role, verdict in verdicts.items()},
            mips=settings.mips,
            hidden=settings.hidden or hidden_for(job.device.adapter, n_pixels, job.config.train),
            activation=settings.activation,
            norm=settings.field_norm,
        )


def _shortened(plan: Plan, share: float) -> Plan:
    return replace(plan, steps=math.ceil(plan.steps * share))


def _reach(compressor: Compressor, target: float, most: float) -> Model:
    """Short trials come near the size, and full runs settle it."""

    @cache
    def full_run(bits: float) -> tuple[Model, float]:
        model = compressor.compress(bits, f"{FIELD} at {bits:g} bits")
        reached = compressor.psnr(model)
        log.info(
            f"{quality.bits_per_pixel(describe(model)):.2f} bits per pixel give {reached:.2f} dB."
        )
        return model, reached

    start = compressor.job.decide(
        "bits_per_pixel",
        lambda: search_bits(compressor.estimate, target, DEFAULT_BITS, most, _N_TRIALS),
    )
    bits = search_bits(lambda bits: full_run(bits)[1], target, start, most, _N_FULL_ATTEMPTS)
    model, reached = full_run(bits)
    if reached < target:
        log.warning(
            f"model.target_psnr = {target:g} is out of reach: the most bits per pixel allowed, "
            f"{most:g}, give {reached:.2f} dB. That model is kept."
        )
    return model

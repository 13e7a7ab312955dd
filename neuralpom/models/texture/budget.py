"""How long to train on a device, and whether the job fits it."""

import math
from dataclasses import replace
from typing import Literal

from neuralpom.config import TrainConfig
from neuralpom.errors import InputError
from neuralpom.gpu import Adapter
from neuralpom.models.texture.description import Texture
from neuralpom.nn.layout import latent_starts
from neuralpom.nn.plan import Plan

Preset = Literal["fast", "default", "best"]

_EFFORT: dict[Preset, float] = {"fast": 0.25, "default": 1, "best": 5}
_REFERENCE_TEXELS, _REFERENCE_STEPS, _REFERENCE_BATCH = 2**20, 48_000, 2**16
_CPU_SAMPLES, _CPU_STEPS = 12_000_000, 2000
_TARGET_BYTES = 32  # For a texel, at most.


def hidden_for(adapter: Adapter, n_pixels: int, config: TrainConfig) -> tuple[int, ...] | None:
    """In the minute that a CPU gets for a large material, a small network comes further."""
    return (32,) if adapter.kind == "cpu" and n_pixels > 2**16 and not config.steps else None


def make_plan(adapter: Adapter, texture: Texture, preset: Preset, config: TrainConfig) -> Plan:
    """A larger material gets more samples, but fewer passes: its network has more to go by."""
    n_texels, on_cpu = texture.n_texels, adapter.kind == "cpu"
    if on_cpu:
        batch_size = min(max(n_texels / 64, 2**11), 2**17, 4 * n_texels)
        steps = min(_CPU_SAMPLES / batch_size, _CPU_STEPS)
    else:
        ratio = n_texels / _REFERENCE_TEXELS
        batch_size, steps = _REFERENCE_BATCH * ratio**0.5, _REFERENCE_STEPS * ratio**0.25
    plan = Plan(
        steps=math.ceil(steps * _EFFORT[preset]),
        batch_size=math.ceil(batch_size / 256) * 256,
        learning_rate=0.02,
        beta2=0.98,
        epsilon=1e-15,
        noise=1,
        freezing=(0.78, 0.97),
        decay_share=0.4,
    ).overridden_by(config)
    # Updating only the latents under a batch pays once each gets many turns.
    n_passes = plan.steps * plan.batch_size / n_texels
    is_sparse = n_texels > 6 * plan.batch_size and n_passes > 100
    # The more updates a latent gets, the smaller they can be.
    n_updates = 1.5 * n_passes if is_sparse else plan.steps
    rate = min(0.1 * (1200 / n_updates) ** 0.3, 0.15)
    return replace(plan, skip_untouched=is_sparse, latent_learning_rate=rate).overridden_by(config)


def fitting(
    adapter: Adapter, layouts: list[Texture], origin: str, *, deterministic: bool
) -> list[Texture]:
    """The layouts that the device has room to train, or else a refusal."""
    gradient_bytes = 8 if deterministic else 4

    def load(texture: Texture) -> float:
        n_latents = latent_starts(texture.field())[-1]
        in_all = (12 + gradient_bytes) * n_latents + _TARGET_BYTES * texture.n_texels
        return max(gradient_bytes * n_latents / adapter.max_buffer, in_all / adapter.memory)

    if kept := [texture for texture in layouts if load(texture) <= 1]:
        return kept
    width, height, shrink = layouts[0].width, layouts[0].height, min(map(load, layouts)) ** -0.5
    largest = " x ".join(str(int(side * shrink) // 64 * 64) for side in (width, height))
    raise InputError(
        f"{origin}: is {width} x {height}, but at this many bits per pixel the largest size that "
        f"fits {adapter.name} is {largest}.\n"
        "Lower model.bits_per_pixel, use smaller maps, or choose another GPU with --device."
    )

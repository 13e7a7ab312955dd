"""How one field is fitted: the budget, Adam's settings and their schedules."""

import math
from dataclasses import dataclass, fields, replace
from typing import Self

from neuralpom.config import TrainConfig

WEIGHT_LIMIT = 8.0
_WARM_UP_STEPS = 100


@dataclass(frozen=True)
class Plan:
    steps: int
    batch_size: int
    learning_rate: float = 5e-3
    latent_learning_rate: float = 2e-2
    l2: float = 0.0
    latent_l2: float = 0.0
    beta1: float = 0.9
    beta2: float = 0.99
    epsilon: float = 1e-12
    skip_untouched: bool = False
    """Leave latents with no gradient, and their moments, alone: much faster on large grids."""
    noise: float = 0.0
    """The width of the uniform noise on quantised latents, in levels."""
    freezing: tuple[float, float] | None = None
    """The shares of the run at which the first and the last quantised latents are frozen."""
    decay_share: float | None = None
    """Hold the rates, after a short warm-up, and lower them linearly over this last share."""

    def overridden_by(self, config: TrainConfig) -> Self:
        """This plan, with what the user set under `[train]`."""
        given = {it.name: getattr(config, it.name, None) for it in fields(self)}
        return replace(self, **{name: it for name, it in given.items() if it is not None})

    def rate_factor(self, step: int) -> float:
        """Without a `decay_share`, cosine decay from 1 at step 0."""
        if self.decay_share:
            warm_up = (step + 1) / min(_WARM_UP_STEPS, self.steps / 10)
            return min(warm_up, 1, (1 - step / self.steps) / self.decay_share)
        return (1 + math.cos(math.pi * step / self.steps)) / 2

    def frozen_share(self, step: int) -> float:
        if self.freezing is None:
            return 0.0
        start, end = self.freezing
        return min(max((step / self.steps - start) / max(end - start, 1e-9), 0.0), 1.0)

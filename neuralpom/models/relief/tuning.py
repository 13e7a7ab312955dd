"""Choosing the search's few free numbers for one material, by its error on validation rays."""

from collections.abc import Callable, Sequence

import numpy as np

from neuralpom.data.rays import SHADOW, draw_rays
from neuralpom.data.surface import Surface
from neuralpom.models.parallax import hit_errors
from neuralpom.models.relief.description import Search
from neuralpom.models.relief.runtime import Runtime

_VALIDATION_SEED = 2
_N_ROUNDS = 3
_MAX_MOVES = 4


def tune(surface: Surface, runtime: Runtime, search: Search) -> Search:
    rays = draw_rays(2**14 if surface.device.adapter.kind == "cpu" else 2**17, _VALIDATION_SEED)
    truth, trial = surface.trace(rays), runtime.trials(rays)
    n_steps = len(search.boldness)
    progress = np.linspace(0, 1, n_steps)

    def searching(numbers: Sequence[float]) -> Search:
        """Rays that have used many steps must risk longer ones, and the last goes unchecked."""
        first, growth, last, urgency, near, far, lift = numbers
        boldness = first + growth * progress**2 + last * (progress == 1)
        choices = {
            "boldness": tuple(boldness.round(5).tolist()),
            "urgency": max(urgency, 0) / n_steps**3,
            "octave_shifts": (near, far),
            "horizon_lift": lift,
        }
        return search.model_copy(update=choices)

    def error_of(numbers: Sequence[float]) -> float:
        """A product, so that a tenth off either error is worth the same."""
        hits = trial(searching(numbers))
        shadow_error = np.square(hits[:, SHADOW] - truth[:, SHADOW]).mean()
        return float((hit_errors(surface, hits, truth).mean() + 1e-4) * (shadow_error + 1e-7))

    start = [0.0, 0.18, -0.06, 0.0, 0.0, 0.2, 1.03]
    return searching(_descend(error_of, start, [0.03, 0.08, 0.08, 2.0, 0.4, 0.4, 0.04]))


def _descend(
    error_of: Callable[[Sequence[float]], float], best: list[float], strides: list[float]
) -> list[float]:
    """Coordinate descent, with strides that halve each round."""
    least = error_of(best)
    for _ in range(_N_ROUNDS):
        for axis, stride in enumerate(strides):
            before = best
            for move in (stride, -stride):
                for _ in range(_MAX_MOVES):
                    trial = [*best[:axis], round(best[axis] + move, 5), *best[axis + 1 :]]
                    if not (error := error_of(trial)) < least:
                        break
                    best, least = trial, error
                if best is not before:
                    break
        strides = [stride / 2 for stride in strides]
    return best

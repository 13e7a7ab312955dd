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
    rays = draw_rays(2**14 if surface.device.adapter.kind == "cpu" else 2**16, _VALIDATION_SEED)
    truth = surface.trace(rays)
    progress = np.linspace(0, 1, len(search.boldness))

    def with_boldness(numbers: Sequence[float]) -> Search:
        """Rays that have used many steps must risk longer ones, and the last goes unchecked."""
        first, growth, last = numbers
        boldness = first + growth * progress**2 + last * (progress == 1)
        return search.model_copy(update={"boldness": tuple(boldness.round(5).tolist())})

    def hit_error(numbers: Sequence[float]) -> float:
        hits = runtime.find_hits(rays, with_boldness(numbers))
        return float(hit_errors(surface, hits, truth).mean())

    search = with_boldness(_descend(hit_error, [0.0, 0.12, 0.0], [0.03, 0.06, 0.06]))

    def with_horizon(numbers: Sequence[float]) -> Search:
        near, far, lift = numbers
        return search.model_copy(update={"octave_shifts": (near, far), "horizon_lift": lift})

    def shadow_error(numbers: Sequence[float]) -> float:
        hits = runtime.find_hits(rays, with_horizon(numbers))
        return float(np.square(hits[:, SHADOW] - truth[:, SHADOW]).mean())

    return with_horizon(_descend(shadow_error, [0.0, 0.0, 1.02], [0.4, 0.4, 0.03]))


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

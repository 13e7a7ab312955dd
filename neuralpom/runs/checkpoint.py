"""Everything that a run has done so far, and the file from which it goes on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeInt

from neuralpom.models.model import Arrays, damaged, read_tensors, write_tensors
from neuralpom.nn.field import Description, Field, Parameters
from neuralpom.nn.trainer import Moments
from neuralpom.runs.curves import N_BINS, Curve
from neuralpom.runs.recipe import Recipe

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Fit:
    """One field after `step` steps. It has Adam's moments until it is finished."""

    field: Field
    step: int
    curve: Curve
    parameters: Parameters
    moments: Moments | None = None


@dataclass
class Checkpoint:
    fits: dict[str, Fit] = field(default_factory=dict)
    decisions: dict[str, Any] = field(default_factory=dict)
    n_samples: int = 0
    gpu_seconds: float = 0.0


class _FitHeader(Description):
    field: Field
    step: NonNegativeInt
    finished: bool


class _Header(Description):
    recipe: Recipe
    fits: dict[str, _FitHeader]
    decisions: dict[str, Any]
    n_samples: NonNegativeInt
    gpu_seconds: float


def save_checkpoint(path: Path, recipe: Recipe, checkpoint: Checkpoint) -> None:
    tensors: Arrays = {}
    fits = {}
    for name, fit in checkpoint.fits.items():
        fits[name] = _FitHeader(field=fit.field, step=fit.step, finished=fit.moments is None)
        tensors[f"{name}.curve"] = fit.curve
        for order, arrays in enumerate((fit.parameters, *(fit.moments or ()))):
            tensors |= {f"{name}.{order}.{key}": array for key, array in arrays.items()}
    header = _Header(**{**vars(checkpoint), "recipe": recipe, "fits": fits})
    write_tensors(path, "checkpoint", FORMAT_VERSION, header.model_dump(), tensors)


def load_checkpoint(path: Path) -> tuple[Recipe, Checkpoint]:
    stored, tensors = read_tensors(path, "checkpoint", FORMAT_VERSION)
    try:
        header = _Header.model_validate(stored)
        fits = {name: _fit(name, it, tensors) for name, it in header.fits.items()}
    except (ValueError, KeyError) as error:
        raise damaged(path, "checkpoint", error) from error
    return header.recipe, Checkpoint(fits, header.decisions, header.n_samples, header.gpu_seconds)


def _fit(name: str, header: _FitHeader, tensors: Arrays) -> Fit:
    def checked(key: str, shape: tuple[int, ...]) -> Any:
        array = tensors[f"{name}.{key}"]
        if array.shape != shape or not np.isfinite(array).all():
            raise ValueError(f"{name}.{key} should be finite, and of shape {shape}")
        return array

    def arrays(order: int) -> Parameters:
        return {key: checked(f"{order}.{key}", it) for key, it in header.field.shapes.items()}

    moments = None if header.finished else (arrays(1), arrays(2))
    return Fit(header.field, header.step, checked("curve", (3, N_BINS)), arrays(0), moments)

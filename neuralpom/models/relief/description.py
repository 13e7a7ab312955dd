"""What a trained relief model holds, in the form that shaders use. It needs no GPU."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field as Limits
from pydantic import NonNegativeInt, PositiveInt, model_validator

from neuralpom.arrays import Floats
from neuralpom.errors import InputError
from neuralpom.models.model import Model
from neuralpom.models.parallax import Geometry
from neuralpom.nn.field import Description, Field, Norm, Parameters

STEP, SHADOW = "step", "shadow"
RELIEF_MAP = "relief_map"
LEAST_SHADOW_FETCHES = 3  # The nearest distance, the latents and one probe.

Codes = NDArray[np.uint8]


class Search(Description):
    """How shaders/relief/search.glsl spends its fetches."""

    boldness: tuple[float, ...] = Limits(min_length=1, max_length=256)
    """Added to the step network's output, for each step that a ray may take."""
    urgency: float = 0.0
    """Step i descends by at least `urgency * i**3` times the gap."""
    n_refinements: NonNegativeInt
    """Rounds of regula falsi once a step ends under the surface, as far as steps are left."""
    n_probes: PositiveInt = Limits(le=256)
    """Fetches spread over the horizon's range, as far as `max_fetches` allows."""
    n_climbs: NonNegativeInt = Limits(le=256)
    """Fetches beside the highest probe, for up to half of the shadow's share."""
    max_fetches: PositiveInt
    octave_shifts: tuple[float, float] = (0.0, 0.0)
    """Added to the two ends of the horizon's range."""
    horizon_lift: float = 1.0
    """Multiplies the highest probe, which can only fall short of the horizon."""

    @model_validator(mode="after")
    def _leaves_a_probe(self) -> Self:
        if self.max_fetches < len(self.boldness) + LEAST_SHADOW_FETCHES:
            raise ValueError("max_fetches leaves the shadow no probe")
        return self


class ReliefDetails(Geometry):
    version: Literal[1] = 1
    preset: str
    depth_weights: tuple[float, float, float, float]
    """The depth is the dot product of these and a texel of the relief map, read as [0, 1]."""
    search: Search


@dataclass(frozen=True)
class Perceptron:
    """`output_weights @ relu(texel_weights @ texel + feature_weights @ features + biases)`,
    plus `output_biases`. The texel is RGBA in [0, 1], and features.glsl gives the 4 features.
    With a `norm`, the sums are normalised, then scaled and shifted, before the ReLU.
    """

    texel_weights: Floats
    feature_weights: Floats
    biases: Floats
    output_weights: Floats
    output_biases: Floats
    norm: Norm | None
    norm_scales: Floats
    norm_shifts: Floats

    @classmethod
    def of(cls, field: Field, parameters: Parameters) -> Self:
        """The field's network, with every scale and offset folded into its weights."""
        weights, biases = parameters["weight0"], parameters["bias0"]
        if field.norm:
            weights, biases = field.norm.as_rms(weights, biases)
        on_latents, on_inputs = np.hsplit(weights, [field.n_features])
        scales, offsets = np.array([(it.scale, it.offset) for it in field.inputs], np.float32).T
        gains, shifts = np.array([(it.scale, it.offset) for it in field.heads], np.float32).T
        return cls(
            np.pad(2 * on_latents, [(0, 0), (0, 4 - field.n_features)]),
            on_inputs * scales,
            biases - on_latents.sum(axis=1) + on_inputs @ offsets,
            parameters["weight1"] * gains[:, None],
            parameters["bias1"] * gains + shifts,
            field.norm and Norm(kind="rms", epsilon=field.norm.epsilon),
            parameters.get("norm_scale0", np.ones_like(biases)),
            parameters.get("norm_shift0", np.zeros_like(biases)),
        )


@dataclass(frozen=True)
class Relief:
    """Both maps are (height, width, 4), tile, and take ordinary box-filtered mips."""

    details: ReliefDetails
    relief_map: Codes
    shadow_map: Codes
    step: Perceptron
    shadow: Perceptron

    @classmethod
    def of(cls, model: Model) -> Self:
        try:
            step, shadow = (
                Perceptron.of(model.fields[name], model.parameters[name]) for name in (STEP, SHADOW)
            )
            shadow_map = model.fields[SHADOW].grids[0].to_codes(model.parameters[SHADOW]["grid0"])
            details = ReliefDetails(**model.details)
            return cls(details, model.arrays[RELIEF_MAP], shadow_map, step, shadow)
        except (ValueError, LookupError) as error:
            raise InputError(
                "This relief model is damaged, or was written by a newer neuralpom "
                f"({str(error).splitlines()[0]}).\nTrain it again, or upgrade."
            ) from error

"""Compressing a material: the settings, the budget and the search for a size."""

from typing import Annotated, Literal

from pydantic import Field as Limits

from neuralpom.models.kind import Job, NormSettings
from neuralpom.models.model import Model
from neuralpom.models.texture.description import FIELD, Hidden
from neuralpom.models.texture.layout import Brief, choose_layout
from neuralpom.models.texture.maps import describe_maps
from neuralpom.models.texture.packing import as_stored, texture_model
from neuralpom.models.texture.texels import Targets
from neuralpom.nn.field import Activation
from neuralpom.nn.plan import Plan


class TextureSettings(NormSettings):
    bits_per_pixel: float = Limits(default=5.0, ge=1, le=20)
    mips: bool = False
    weights: dict[str, Annotated[float, Limits(ge=0, le=1e6)]] = Limits(default_factory=dict)
    preset: Literal["fast", "default", "best"] = "default"
    hidden: Hidden | None = None
    activation: Activation = "gelu"


def train(job: Job) -> Model:
    settings, material = job.config.model_settings(TextureSettings), job.dataset.material
    maps, loss_weights = describe_maps(material, settings.weights, job.config.origin)
    conventions = {role: verdict.convention for role, verdict in material.conventions.items()}
    brief = Brief(
        maps, conventions, settings.mips, settings.hidden, settings.activation, settings.field_norm
    )
    texture = choose_layout(brief, settings.bits_per_pixel)
    field = texture.field(loss_weights)
    plan = Plan(2000, 4096, latent_learning_rate=0.05, noise=1, freezing=(0.7, 0.95))
    plan = plan.overridden_by(job.config.train)
    job.expect(plan.steps * plan.batch_size)
    source = Targets(job.device, texture, material.images).source(texture)
    return texture_model(texture, as_stored(field, job.fit(FIELD, field, source, plan)))

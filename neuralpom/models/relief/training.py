"""Fitting the step and shadow networks to a material, then tuning the search around them."""

from dataclasses import replace

from neuralpom.data.sources import sampled
from neuralpom.data.surface import kernel_sampler
from neuralpom.models.kind import Job
from neuralpom.models.model import Model
from neuralpom.models.relief import recipes
from neuralpom.models.relief.description import RELIEF_MAP, SHADOW, STEP, Relief, ReliefDetails
from neuralpom.models.relief.packing import PackedDepth
from neuralpom.models.relief.runtime import Runtime
from neuralpom.models.relief.tuning import tune


def train(job: Job) -> Model:
    settings, data = job.config.model_settings(recipes.ReliefSettings), job.config.data
    preset, material = settings.recipe, job.dataset.material
    depth = PackedDepth.of(material.depth)

    on_cpu, size = job.device.adapter.kind == "cpu", (material.width, material.height)
    side = settings.latent_resolution or recipes.default_resolution(*size, on_cpu=on_cpu)
    step_grid = recipes.latent_grid(*size, side, depth.n_free_channels)
    norm = settings.field_norm
    fields = {
        STEP: recipes.step_field(preset, step_grid, norm),
        SHADOW: recipes.shadow_field(preset, recipes.latent_grid(*size, side, 4), norm),
    }
    plan = recipes.default_plan(preset, step_grid, on_cpu=on_cpu).overridden_by(job.config.train)
    job.expect(len(fields) * plan.steps * plan.batch_size)

    surface, parameters = job.dataset.surface(job.device), {}
    for name, field in fields.items():
        kernel = job.device.kernel(f"{name}_lessons")
        sampler = kernel_sampler(kernel, surface.tracer, surface.geometry)
        parameters[name] = job.fit(name, field, sampled(sampler), plan)

    details = ReliefDetails(
        depth_scale=data.depth_scale,
        shadow_softness=data.shadow_softness,
        preset=settings.preset,
        depth_weights=depth.weights,
        search=preset.search,
    ).model_dump(mode="json")
    arrays = {RELIEF_MAP: depth.beside(step_grid, parameters[STEP]["grid0"])}
    model = Model("relief", fields, parameters, details, arrays)

    def tuned() -> dict[str, object]:
        runtime = Runtime(job.device, Relief.of(model))
        return tune(surface, runtime, preset.search).model_dump(mode="json")

    return replace(model, details=details | {"search": job.decide("search", tuned)})

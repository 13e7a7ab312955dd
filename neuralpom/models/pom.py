"""The `pom` kind: one latent grid and one MLP, from uv, view and light to 13 outputs."""

from typing import Annotated

import numpy as np
from pydantic import Field as Limits

from neuralpom.arrays import Floats
from neuralpom.data.dataset import Dataset
from neuralpom.data.rays import FADE, LOWEST_Z, N_COLUMNS, VIEW
from neuralpom.data.record_files import iter_chunks
from neuralpom.data.sources import sampled
from neuralpom.data.surface import HitFinder
from neuralpom.gpu import Device
from neuralpom.models import parallax
from neuralpom.models.kind import Figures, Job, NormSettings, Predictor
from neuralpom.models.model import Model
from neuralpom.nn.field import Field, Grid, Head, Importance, Input, columns
from neuralpom.nn.network import Network
from neuralpom.nn.plan import Plan

RECORD_COLUMNS = N_COLUMNS
FIELD = "pom"

_VIEW_Z = VIEW.stop - 1
_USED_COLUMNS = slice(0, 22)
_HEADS = (
    Head(name="offset", size=2, target_column=9, activation="tanh", weight=8, by_importance=True),
    Head(name="depth", target_column=11, activation="sigmoid", weight=2, by_importance=True),
    Head(
        name="normal", size=2, target_column=12, activation="tanh", weight=2.5, by_importance=True
    ),
    Head(name="occlusion", target_column=14, activation="sigmoid", weight=0.8),
    Head(name="shadow", target_column=15, activation="sigmoid", weight=1.5),
    Head(name="color", size=3, target_column=16, activation="sigmoid", weight=0.25),
    Head(name="specular", size=3, target_column=19, activation="sigmoid", weight=0.2),
)
# Dividing by this is multiplying by clamp(1 / max(view.z, 0.16), 1, 4).
_IMPORTANCE = Importance(column=_VIEW_Z, low=max(LOWEST_Z, 1 / 4), high=1)
_GPU_PLAN = Plan(steps=10_000, batch_size=2**16, learning_rate=0.01, latent_learning_rate=0.03)
_CPU_PLAN = Plan(steps=1000, batch_size=2**11, learning_rate=0.01, latent_learning_rate=0.05)

input_columns, preview = parallax.input_columns, parallax.preview

_Width = Annotated[int, Limits(ge=1, le=128)]


class PomSettings(NormSettings):
    hidden: tuple[_Width, _Width] = (128, 128)
    latent_channels: int = Limits(default=16, ge=1, le=16)
    latent_resolution: int = Limits(default=256, ge=1, le=4096)
    normal_strength: float = Limits(default=1.0, ge=0, le=1)


SETTINGS = PomSettings


class PomDetails(parallax.Geometry):
    normal_strength: float


def pom_field(settings: PomSettings) -> Field:
    side = settings.latent_resolution
    return Field(
        n_columns=N_COLUMNS,
        grids=(Grid(width=side, height=side, channels=settings.latent_channels),),
        inputs=(
            *columns(VIEW.start, 6),
            Input(scale=0, offset=settings.normal_strength),
            Input(column=FADE),
        ),
        hidden=settings.hidden,
        norm=settings.field_norm,
        heads=_HEADS,
        importance=_IMPORTANCE,
    )


def train(job: Job) -> Model:
    settings, data = job.config.model_settings(PomSettings), job.config.data
    field = pom_field(settings)
    if job.dataset.is_table:
        source = job.dataset.table(N_COLUMNS, _USED_COLUMNS).source
    else:
        surface = job.dataset.surface(job.device)
        source = sampled(surface.sampler(settings.normal_strength))
    plan = _CPU_PLAN if job.device.adapter.kind == "cpu" else _GPU_PLAN
    plan = plan.overridden_by(job.config.train)
    job.expect(plan.steps * plan.batch_size)
    details = PomDetails(
        depth_scale=data.depth_scale,
        shadow_softness=data.shadow_softness,
        normal_strength=settings.normal_strength,
    )
    parameters = job.fit(FIELD, field, source, plan)
    return Model("pom", {FIELD: field}, {FIELD: parameters}, details.model_dump())


def predictor(model: Model, device: Device) -> Predictor:
    return Network(device, model.fields[FIELD], model.parameters[FIELD]).predict_heads


def hit_finder(model: Model, device: Device) -> HitFinder:
    predict, unit = predictor(model, device), PomDetails(**model.details).offset_unit

    def find(rays: Floats) -> Floats:
        outputs = predict(rays)
        return np.hstack([outputs["offset"] * unit, outputs["depth"], outputs["shadow"]])

    return find


def evaluate(model: Model, device: Device, dataset: Dataset) -> Figures:
    """A record file has no texels to count errors in, and no surface to march."""
    if not dataset.is_table:
        return parallax.evaluate(model, device, dataset)
    records, which = dataset.table(N_COLUMNS, _USED_COLUMNS).to_judge(model.data_fingerprint)
    predict, heads = predictor(model, device), model.fields[FIELD].heads
    loss, squares = 0.0, np.zeros(len(heads))
    for chunk in iter_chunks(records):
        outputs = predict(chunk)
        importance = 1 / chunk[:, _VIEW_Z, None].clip(_IMPORTANCE.low, _IMPORTANCE.high)
        for index, head in enumerate(heads):
            errors = (outputs[head.name] - chunk[:, head.target_column :][:, : head.size]) ** 2
            weights = head.weight * (importance if head.by_importance else 1)
            loss += float(np.sum(weights * errors)) / len(records)
            squares[index] += errors.sum() / (len(records) * head.size)
    rows = {it.name: {"rms_error": float(rms)} for it, rms in zip(heads, squares**0.5, strict=True)}
    summary = f"Loss {loss:.4g} on {len(records):,} {which}records."
    return {"loss": loss, "records": len(records), "outputs": rows, "summary": summary}

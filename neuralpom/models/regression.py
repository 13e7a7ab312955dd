"""The `regression` kind: one field from some columns of any table to others."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BeforeValidator, StrictInt
from pydantic import Field as Limits

from neuralpom.data.columns import Statistics, arrange, find_column, label_columns, measure
from neuralpom.data.dataset import Dataset
from neuralpom.data.record_files import check_finite, column_names, iter_chunks
from neuralpom.errors import InputError
from neuralpom.gpu import Device
from neuralpom.models.kind import Figures, Job, NormSettings, Predictor
from neuralpom.models.model import Model
from neuralpom.nn.field import Activation, Field, Grid, Head, Input
from neuralpom.nn.network import Network
from neuralpom.nn.plan import Plan

RECORD_COLUMNS = None
FIELD = "regression"
MAX_COLUMNS = 16384

# A target further out than this many scales would overflow an fp16 gradient.
_TARGET_REACH = 32
# Scales and their inverses stay normal float32 numbers, which no GPU flushes to zero.
_SCALES = (1e-30, 1e37)

_Column = StrictInt | str
_Columns = Annotated[
    tuple[_Column, ...], BeforeValidator(lambda it: [it] if isinstance(it, int | str) else it)
]


class RegressionSettings(NormSettings):
    inputs: _Columns | None = None
    targets: _Columns = Limits(default=(-1,), min_length=1)
    hidden: tuple[Annotated[int, Limits(ge=1, le=4096)], ...] = Limits(
        default=(64, 64), min_length=1, max_length=16
    )
    activation: Activation = "gelu"
    uv: tuple[_Column, _Column] | None = None
    uv_tiles: bool = False
    latent_channels: int = Limits(default=8, ge=1, le=64)
    latent_resolution: int = Limits(default=64, ge=1, le=4096)


class Roles(NamedTuple):
    """Column numbers."""

    inputs: list[int]
    targets: list[int]
    uv: list[int]


SETTINGS = RegressionSettings


def train(job: Job) -> Model:
    settings = job.config.model_settings(RegressionSettings)
    path, table = _path(job.dataset), job.dataset.table(None, ())
    header, records = column_names(path) or (), table.records
    roles = _assign_roles(settings, path, header, records.shape[1])
    check_finite(records, path, roles.inputs + roles.targets + roles.uv)
    statistics = measure(records)
    field = Field(
        n_columns=records.shape[1],
        grids=_grids(settings, path, roles.uv, statistics),
        inputs=tuple(_standard_input(column, statistics) for column in roles.inputs),
        hidden=settings.hidden,
        activation=settings.activation,
        norm=settings.field_norm,
        heads=tuple(
            _standard_head(name, column, statistics)
            for name, column in zip(_head_names(header, roles.targets), roles.targets, strict=True)
        ),
    )
    plan = Plan(
        steps=2000,
        batch_size=min(len(records), 2**10 if job.device.adapter.kind == "cpu" else 2**14),
        # Adam moves every weight by about the rate, so a wide layer's sums need a smaller one.
        learning_rate=min(2e-2, 0.5 / max(field.widths[:-1])),
    ).overridden_by(job.config.train)
    job.expect(plan.steps * plan.batch_size)
    parameters = job.fit(FIELD, field, table.source, plan)
    details = {
        "named_inputs": _named(header, roles.inputs + roles.uv),
        "named_targets": _named(header, roles.targets),
    }
    return Model("regression", {FIELD: field}, {FIELD: parameters}, details)


def input_columns(model: Model) -> list[int]:
    field = model.fields[FIELD]
    uv = [grid.uv_column + axis for grid in field.grids for axis in (0, 1)]
    return [it.column for it in field.inputs] + uv


def predictor(model: Model, device: Device) -> Predictor:
    return Network(device, model.fields[FIELD], model.parameters[FIELD]).predict_heads


def evaluate(model: Model, device: Device, dataset: Dataset) -> Figures:
    """On the held-out rows of the table that the model was trained on, or on all of another."""
    path, table, field = _path(dataset), dataset.table(None, ()), model.fields[FIELD]
    targets = [head.target_column for head in field.heads]
    records, which = table.to_judge(model.data_fingerprint)
    if not which:
        places = model.details["named_inputs"] | model.details["named_targets"]
        records = arrange(path, records, places)
        used = input_columns(model) + targets
        find_column(path, (), records.shape[1], max(used))
        check_finite(records, path, used)

    network = Network(device, field, model.parameters[FIELD])
    squares, sizes = np.zeros((2, len(targets)))
    for chunk in iter_chunks(records):
        errors = np.subtract(network.predict_array(chunk), chunk[:, targets], dtype=np.float64)
        squares += np.sum(errors**2, axis=0) / len(records)
        sizes += np.sum(np.abs(errors), axis=0) / len(records)
    loss = float(np.sum(squares / [head.scale**2 for head in field.heads]))
    variances = measure(records).deviation[targets] ** 2
    outputs = {
        head.name: {
            "rms_error": float(np.sqrt(square)),
            "mean_error": float(size),
            "r_squared": float(1 - square / variance) if variance else None,
        }
        for head, square, size, variance in zip(field.heads, squares, sizes, variances, strict=True)
    }
    summary = f"Loss {loss:.4g} on {len(records):,} {which}records."
    return {"loss": loss, "records": len(records), "outputs": outputs, "summary": summary}


def preview(model: Model, device: Device, dataset: Dataset) -> None:
    """A table has no picture."""


def _path(dataset: Dataset) -> Path:
    dataset.table(None, ())  # It refuses a material.
    assert dataset.config.records is not None
    return dataset.config.records


def _assign_roles(
    settings: RegressionSettings, path: Path, header: Sequence[str], n_columns: int
) -> Roles:
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{path}: has {n_columns:,} columns, but a regression takes {MAX_COLUMNS:,} at most.\n"
            "Give one record a row."
        )

    def find(key: str) -> list[int]:
        try:
            found = [
                find_column(path, header, n_columns, it) for it in getattr(settings, key) or ()
            ]
        except InputError as error:
            raise InputError(f"model.{key}: {error}") from error
        if len(set(found)) < len(found):
            raise InputError(f"model.{key} lists a column of {path} twice.\nList each once.")
        return found

    inputs, targets, uv = find("inputs"), find("targets"), find("uv")
    if settings.inputs is None:
        labels = [it for it in label_columns(path, header) if it not in targets + uv]
        for column in labels:
            logging.getLogger("neuralpom").warning(
                "%s: column %r holds text, so it is not an input.", path, header[column]
            )
        tiling = uv if settings.uv_tiles else ()  # An MLP that saw these would not tile.
        inputs = sorted(set(range(n_columns)).difference(targets, labels, tiling))
    if both := set(targets).intersection(inputs + uv):
        raise InputError(
            f"{path}: column {min(both)} is both a target and an input.\n"
            "Set model.targets, which is the last column by default, or model.inputs."
        )
    if not inputs and not uv:
        raise InputError(
            f"{path}: no column is left as an input.\nSet model.inputs, or list fewer targets."
        )
    return Roles(inputs, targets, uv)


def _grids(
    settings: RegressionSettings, path: Path, uv: list[int], statistics: Statistics
) -> tuple[Grid, ...]:
    if not uv:
        if unused := settings.model_fields_set & {"latent_channels", "latent_resolution"}:
            raise InputError(
                f"model.{min(unused)} sizes a grid, but there is none.\n"
                "Set model.uv to the two columns that it is read at."
            )
        return ()
    if uv[1] != uv[0] + 1:
        raise InputError(
            f"model.uv names columns {uv[0]} and {uv[1]} of {path}.\n"
            "Put v in the column right after u."
        )
    low, high = statistics.low[uv].min(), statistics.high[uv].max()
    if not settings.uv_tiles and not 0 <= low <= high <= 1:
        raise InputError(
            f"{path}: the model.uv columns run from {low:g} to {high:g}, but a grid repeats "
            "outside 0 to 1.\nScale them into that range or, if the data does repeat, set "
            "model.uv_tiles = true."
        )
    side, channels = settings.latent_resolution, settings.latent_channels
    return (Grid(width=side, height=side, channels=channels, uv_column=uv[0]),)


def _standard_input(column: int, statistics: Statistics) -> Input:
    """A constant column teaches nothing, so the model ignores it."""
    deviation = statistics.deviation[column]
    scale = 1 / np.clip(deviation, *_SCALES) if deviation else 0
    return Input(column=column, scale=scale, offset=-scale * statistics.mean[column])


def _standard_head(name: str, column: int, statistics: Statistics) -> Head:
    mean, deviation, low, high = (figure[column] for figure in statistics)
    scale = max(deviation, max(high - mean, mean - low) / _TARGET_REACH)
    return Head(name=name, target_column=column, scale=np.clip(scale, *_SCALES), offset=mean)


def _head_names(header: Sequence[str], targets: list[int]) -> list[str]:
    """The header's names as single words, or `column_N` unless all are present and distinct."""
    words = ["_".join(re.findall(r"\w+", header[column])) for column in targets if header]
    if len(set(filter(None, words))) == len(targets):
        return words
    return [f"column_{column}" for column in targets]


def _named(header: Sequence[str], columns: list[int]) -> dict[str, int]:
    """Each column under its name, or nothing if the names cannot tell the columns apart."""
    named = {header[column]: column for column in columns if header}
    return named if all(name and header.count(name) == 1 for name in named) else {}

"""A field as the includes under shaders/field/ read it: a few constants and four tables."""

import struct
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from neuralpom.nn.field import Activation, Field
from neuralpom.nn.layout import latent_starts

_GAINS = {"linear": 0, "sigmoid": 1, "tanh": 2}


def channels_at_once(field: Field) -> int:
    return 1 if any(grid.channels % 4 for grid in field.grids) else 4


def field_constants(field: Field) -> dict[str, float]:
    return {
        "ACTIVATION": get_args(Activation).index(field.activation),
        "N_COLUMNS": field.n_columns,
        "N_PLAIN_INPUTS": len(field.inputs),
        "N_GRIDS": len(field.grids),
        "N_CHANNELS": field.n_channels,
        "CHANNELS_AT_ONCE": channels_at_once(field),
        "N_FEATURES": field.n_features,
        "ANY_CORNERS": any(grid.corners for grid in field.grids),
        "N_OUTPUTS": field.n_outputs,
        "ANY_SQUASHED": any(head.activation != "linear" for head in field.heads),
        "ANY_L1": any(head.loss == "l1" for head in field.heads),
        "IMPORTANCE_COLUMN": field.importance.column,
        "IMPORTANCE_LOW": field.importance.low,
        "IMPORTANCE_HIGH": field.importance.high,
    }


def field_tables(field: Field) -> dict[str, NDArray[np.uint8]]:
    rows = {
        "plain_inputs": [
            struct.pack("Iff4x", it.column, it.scale, it.offset) for it in field.inputs
        ],
        "channels": _channel_rows(field),
        "outputs": _output_rows(field),
        "grid_spans": [
            struct.pack("If", end // 4, grid.level_step)
            for grid, end in zip(field.grids, latent_starts(field)[1:], strict=True)
        ],
    }
    return {
        name: np.frombuffer(b"".join(table) or bytes(48), np.uint8) for name, table in rows.items()
    }


def _channel_rows(field: Field) -> list[bytes]:
    rows, feature = [], 0
    for index, (grid, start) in enumerate(zip(field.grids, latent_starts(field), strict=False)):
        rows += [
            struct.pack(
                "7If2I8x",
                *(grid.width, grid.height, start + channel, grid.channels, grid.uv_column),
                *(feature + channel, grid.channels * grid.corners, grid.level_step),
                *(index, channel),
            )
            for channel in range(grid.channels)
        ]
        feature += grid.n_features
    return rows


def _output_rows(field: Field) -> list[bytes]:
    return [
        struct.pack(
            "2f2I4f",
            *(_GAINS[head.activation], head.weight, head.target_column + index),
            (head.loss == "l1") + 2 * head.by_importance,
            *(head.scale, head.offset, 1 / head.scale, 1 - 2 * head.quantile),
        )
        for head in field.heads
        for index in range(head.size)
    ]

"""The `relief` kind: two tiny networks that tell a search of the height map where to look."""

import numpy as np

from neuralpom.arrays import Floats, spans
from neuralpom.data.rays import CHUNK_RAYS, DEPTH, N_COLUMNS, OFFSET, SHADOW, rays_of
from neuralpom.data.surface import HitFinder
from neuralpom.gpu import Device
from neuralpom.models.model import Model
from neuralpom.models.parallax import evaluate, input_columns, preview
from neuralpom.models.relief.description import Relief
from neuralpom.models.relief.recipes import ReliefSettings
from neuralpom.models.relief.runtime import Runtime
from neuralpom.models.relief.training import train

__all__ = ["evaluate", "hit_finder", "input_columns", "predict", "preview", "train"]

SETTINGS = ReliefSettings
RECORD_COLUMNS = N_COLUMNS


def hit_finder(model: Model, device: Device) -> HitFinder:
    return Runtime(device, Relief.of(model)).find_hits


def predict(model: Model, device: Device, records: Floats) -> dict[str, Floats]:
    """`offset` is in the units of a `pom` record's."""
    relief = Relief.of(model)
    runtime = Runtime(device, relief)
    parts = spans(len(records), CHUNK_RAYS)
    hits = np.vstack([runtime.find_hits(rays_of(records[part])) for part in parts])
    return {
        "offset": hits[:, OFFSET] / relief.details.offset_unit,
        "depth": hits[:, DEPTH, None],
        "shadow": hits[:, SHADOW, None],
    }

"""The `relief` kind: two tiny networks that tell a search of the height map where to look."""

from neuralpom.arrays import Floats
from neuralpom.data.rays import DEPTH, N_COLUMNS, OFFSET, SHADOW, rays_of
from neuralpom.data.surface import HitFinder
from neuralpom.gpu import Device
from neuralpom.models.kind import Predictor
from neuralpom.models.model import Model
from neuralpom.models.parallax import evaluate, input_columns, preview
from neuralpom.models.relief.description import Relief
from neuralpom.models.relief.recipes import ReliefSettings
from neuralpom.models.relief.runtime import Runtime
from neuralpom.models.relief.training import train

__all__ = ["evaluate", "hit_finder", "input_columns", "predictor", "preview", "train"]

SETTINGS = ReliefSettings
RECORD_COLUMNS = N_COLUMNS


def hit_finder(model: Model, device: Device) -> HitFinder:
    return Runtime(device, Relief.of(model)).find_hits


def predictor(model: Model, device: Device) -> Predictor:
    """`offset` is in the units of a `pom` record's."""
    relief = Relief.of(model)
    runtime = Runtime(device, relief)

    def predict(records: Floats) -> dict[str, Floats]:
        hits = runtime.find_hits(rays_of(records))
        return {
            "offset": hits[:, OFFSET] / relief.details.offset_unit,
            "depth": hits[:, DEPTH, None],
            "shadow": hits[:, SHADOW, None],
        }

    return predict

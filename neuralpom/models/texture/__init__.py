"""The `texture` kind: all of a material's maps in a few bits per pixel."""

import numpy as np
from numpy.typing import NDArray

from neuralpom.arrays import Floats
from neuralpom.data.dataset import Dataset
from neuralpom.data.images import to_unit
from neuralpom.gpu import Device
from neuralpom.models.kind import Figures, Predictor
from neuralpom.models.model import Model
from neuralpom.models.texture.decoding import Decoder, decoded_material
from neuralpom.models.texture.picture import comparison_picture
from neuralpom.models.texture.quality import measure
from neuralpom.models.texture.training import TextureSettings, train

__all__ = ["TextureSettings", "comparison_picture", "decoded_material", "train"]

SETTINGS = TextureSettings
RECORD_COLUMNS = None
_PREVIEW_SIZE = 256


def input_columns(model: Model) -> list[int]:
    return [0, 1]


def predictor(model: Model, device: Device) -> Predictor:
    """Each map's texel at the records' uv, under its file's stem."""
    images = Decoder(model, device).images()

    def predict(records: Floats) -> dict[str, Floats]:
        uv, predictions = records[:, :2].astype(np.float64) % 1, {}
        for image in images:
            size = image.pixels.shape[1::-1]
            x, y = ((uv * size).astype(int) % size).T
            predictions[image.stem] = to_unit(image.pixels[y, x])
        return predictions

    return predict


def evaluate(model: Model, device: Device, dataset: Dataset) -> Figures:
    return measure(model, device, dataset.material)


def preview(model: Model, device: Device, dataset: Dataset) -> NDArray[np.uint8]:
    return comparison_picture(model, device, dataset.material, _PREVIEW_SIZE)

"""A texture model as one bit-packed file."""

from neuralpom.exporters.bundle import Bundle
from neuralpom.models.model import Model
from neuralpom.models.texture.packing import SUFFIX, pack


def packed(model: Model, name: str) -> Bundle:
    return {f"{name}{SUFFIX}": pack(model)}

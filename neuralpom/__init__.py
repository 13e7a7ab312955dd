"""Neural parallax occlusion mapping and texture compression, trained on Vulkan compute.

Each name loads its module on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "InputError": "errors",
    "NeuralPomError": "errors",
    "RunError": "errors",
    "batch": "api.batch",
    "bench": "api.bench",
    "decode": "api.decode",
    "decode_arrays": "api.decode",
    "devices": "api.devices",
    "evaluate": "api.models",
    "export": "api.export",
    "init": "api.inspection",
    "inspect": "api.inspection",
    "load_model": "models.model",
    "predict": "api.models",
    "render": "api.render",
    "sample": "api.sample",
    "train": "api.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'neuralpom' has no attribute {name!r}")
    return getattr(import_module(f"neuralpom.{_HOMES[name]}"), name)

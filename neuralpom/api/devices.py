"""The machine's GPUs."""

from typing import Any

from neuralpom.gpu import list_adapters


def devices() -> list[dict[str, Any]]:
    """Every Vulkan device and its kernel paths. The first is the default."""
    return [
        {
            "index": adapter.index,
            "name": adapter.name,
            "kind": adapter.kind,
            "paths": ["matrix", "portable"] if adapter.matrix_shape else ["portable"],
            "matrix_shape": adapter.matrix_shape,
            "float_atomics": adapter.has_float_atomics,
            "memory_mib": adapter.memory >> 20,
            "max_buffer_mib": adapter.max_buffer >> 20,
        }
        for adapter in list_adapters()
    ]

"""A thin layer over Vulkan compute, and the only code that imports the binding."""

from neuralpom.gpu.adapters import Adapter, list_adapters
from neuralpom.gpu.commands import MAX_WORKGROUPS, Commands, flat_dispatch
from neuralpom.gpu.device import Device, DeviceChoice, open_device
from neuralpom.gpu.kernels import BoundKernel, Kernel
from neuralpom.gpu.memory import Buffer
from neuralpom.gpu.textures import Texture

__all__ = [
    "MAX_WORKGROUPS",
    "Adapter",
    "BoundKernel",
    "Buffer",
    "Commands",
    "Device",
    "DeviceChoice",
    "Kernel",
    "Texture",
    "flat_dispatch",
    "list_adapters",
    "open_device",
]

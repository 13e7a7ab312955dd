"""A thin layer over Vulkan compute, and the only code that imports the binding."""

from neuralpom.gpu.adapters import Adapter, list_adapters
from neuralpom.gpu.commands import Commands
from neuralpom.gpu.device import Device, open_device
from neuralpom.gpu.kernels import BoundKernel, Kernel
from neuralpom.gpu.memory import Buffer
from neuralpom.gpu.textures import Texture

__all__ = [
    "Adapter",
    "BoundKernel",
    "Buffer",
    "Commands",
    "Device",
    "Kernel",
    "Texture",
    "list_adapters",
    "open_device",
]

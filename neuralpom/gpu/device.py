"""An open Vulkan device: the maker of buffers, textures, kernels and submissions."""

import atexit
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuralpom.gpu.adapters import Adapter, choose_adapter
from neuralpom.gpu.binding import DeviceLostError, Handle, vk, vulkan_errors
from neuralpom.gpu.commands import Commands, Recorder
from neuralpom.gpu.features import feature_chain
from neuralpom.gpu.kernels import Kernel, shipped_spirv
from neuralpom.gpu.memory import STAGING_BYTES, Buffer, MappedBuffer
from neuralpom.gpu.textures import Texture

_open_devices: dict[Adapter, "Device"] = {}


def open_device(choice: "DeviceChoice" = None) -> "Device":
    """The device that `choose_adapter` picks. It stays open, and keeps its pipelines."""
    if isinstance(choice, Device):
        return choice
    adapter = choose_adapter(choice)
    if adapter not in _open_devices:
        _open_devices[adapter] = Device(adapter)
    return _open_devices[adapter]


def choose_queue_family(adapter: Adapter) -> int:
    """One without graphics if there is one: NVIDIA gives that twice the shared memory to run in."""
    families = list(vk.vkGetPhysicalDeviceQueueFamilyProperties(adapter.handle))
    _, _, index = min(
        (not family.timestampValidBits, family.queueFlags & vk.VK_QUEUE_GRAPHICS_BIT, index)
        for index, family in enumerate(families)
        if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT
    )
    return index


class Device:
    """One compute queue, for one thread at a time."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.in_flight: list[Commands] = []
        self.idle_recorders: list[Recorder] = []
        self.memory_in_use = self.peak_memory = 0
        self._kernels: dict[object, Kernel] = {}

        self.queue_family = choose_queue_family(adapter)
        queue = vk.VkDeviceQueueCreateInfo(
            queueFamilyIndex=self.queue_family, queueCount=1, pQueuePriorities=[1.0]
        )
        chain = feature_chain(adapter.features)
        info = vk.VkDeviceCreateInfo(
            pNext=next(reversed(chain.values()), None),
            pQueueCreateInfos=[queue],
            ppEnabledExtensionNames=[*chain, *adapter.extensions & {"VK_KHR_portability_subset"}],
        )
        with self.errors():
            self.handle = vk.vkCreateDevice(adapter.handle, info, None)
        self.queue = vk.vkGetDeviceQueue(self.handle, self.queue_family, 0)
        atexit.register(vk.lib.vkDeviceWaitIdle, self.handle)

    def buffer(self, n_bytes: int) -> Buffer:
        """A device-local buffer of zeros."""
        buffer = Buffer(self, n_bytes)
        with self.commands() as commands:
            commands.clear(buffer)
        return buffer

    def upload(self, array: ArrayLike) -> Buffer:
        """A device-local buffer with the bytes of `array`, in C order."""
        array = np.asarray(array)
        buffer = self.buffer(array.nbytes)
        buffer.write(array)
        return buffer

    def texture(self, levels: NDArray[Any] | Sequence[NDArray[Any]]) -> Texture:
        """A texture from one image, or from a list of its mip levels."""
        return Texture(self, [levels] if isinstance(levels, np.ndarray) else levels)

    def kernel(self, name: str, /, *, full_subgroups: bool = False, **constants: float) -> Kernel:
        """A shipped shader, such as "adam.matrix", with its specialization constants."""
        key = (name, frozenset(constants.items()))
        if key not in self._kernels:
            spirv = shipped_spirv(name)
            self._kernels[key] = Kernel(self, spirv, constants, full_subgroups=full_subgroups)
        return self._kernels[key]

    def commands(self) -> Commands:
        return Commands(self, self.idle_recorders.pop() if self.idle_recorders else Recorder(self))

    @cached_property
    def staging(self) -> MappedBuffer:
        return MappedBuffer(self, STAGING_BYTES)

    def function(self, name: str) -> Any:
        """An extension's raw function pointer."""
        return vk.ffi.cast(f"PFN_{name}", vk.lib.vkGetDeviceProcAddr(self.handle, name.encode()))

    def create(
        self, owner: object, create: Callable[..., Handle], destroy: Callable[..., None], info: Any
    ) -> Handle:
        """A Vulkan object that is destroyed when `owner` is collected."""
        with self.errors():
            handle = create(self.handle, info, None)
        weakref.finalize(owner, destroy, self.handle, handle, None).atexit = False
        return handle

    def count_memory(self, owner: object, n_bytes: int) -> None:
        self._add_memory(n_bytes)
        weakref.finalize(owner, self._add_memory, -n_bytes)

    def _add_memory(self, n_bytes: int) -> None:
        self.memory_in_use += n_bytes
        self.peak_memory = max(self.peak_memory, self.memory_in_use)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            with vulkan_errors(self.adapter.name):
                yield
        except DeviceLostError:
            _open_devices.pop(self.adapter, None)  # The next job opens it afresh.
            raise


DeviceChoice = str | int | Device | None

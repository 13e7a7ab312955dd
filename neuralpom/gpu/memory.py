"""Storage buffers in device memory, and the mapped ones that carry data to and from them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from neuralpom.errors import InputError
from neuralpom.gpu.binding import Handle, vk

if TYPE_CHECKING:
    from neuralpom.gpu.device import Device

STAGING_BYTES = 16 << 20


def allocate(device: Device, owner: object, requirements: Any, needed: int, wished: int) -> Handle:
    """Memory with the `needed` properties, and the `wished` ones if the device has that type."""
    properties = vk.vkGetPhysicalDeviceMemoryProperties(device.adapter.handle)
    index = next(
        index
        for flags in (needed | wished, needed)
        for index in range(properties.memoryTypeCount)
        if requirements.memoryTypeBits >> index & 1
        and properties.memoryTypes[index].propertyFlags & flags == flags
    )
    info = vk.VkMemoryAllocateInfo(allocationSize=requirements.size, memoryTypeIndex=index)
    memory = device.create(owner, vk.vkAllocateMemory, vk.vkFreeMemory, info)
    device.count_memory(owner, requirements.size)
    return memory


class Buffer:
    """Bytes in device-local memory, freed with the last reference to this object."""

    def __init__(self, device: Device, n_bytes: int) -> None:
        self.device = device
        self.n_bytes = max(16, -(-n_bytes // 16) * 16)  # Whole vec4s, and never empty.
        if self.n_bytes > device.adapter.max_buffer:
            raise InputError(
                f"This job needs a buffer of {n_bytes / 2**20:,.0f} MiB, but "
                f"{device.adapter.name} allows {device.adapter.max_buffer / 2**20:,.0f} MiB.\n"
                "Lower train.batch_size or the size of the model, or choose another --device."
            )
        usage = (
            vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
            | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
            | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
            | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
        )
        info = vk.VkBufferCreateInfo(size=self.n_bytes, usage=usage)
        self.handle = device.create(self, vk.vkCreateBuffer, vk.vkDestroyBuffer, info)
        requirements = vk.vkGetBufferMemoryRequirements(device.handle, self.handle)
        self._memory = allocate(device, self, requirements, *self._memory_properties())
        vk.vkBindBufferMemory(device.handle, self.handle, self._memory, 0)

    def _memory_properties(self) -> tuple[int, int]:
        return 0, vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT

    def write(self, array: ArrayLike, offset: int = 0) -> None:
        """Copy `array` in at a byte offset, after all submitted work."""
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        staging = self.device.staging
        for start in range(0, data.size, STAGING_BYTES):
            part = data[start : start + STAGING_BYTES]
            staging.bytes[: part.size] = part
            with self.device.commands() as commands:
                commands.copy(staging, self, part.size, target_offset=offset + start)

    def gather(self, source: Buffer, regions: NDArray[np.int64]) -> None:
        """Copy each row of `regions`: a byte offset in `source`, one in this buffer, and a size."""
        if len(regions := np.ascontiguousarray(regions[regions[:, 2] > 0], np.uint64)):
            copies = vk.ffi.from_buffer("VkBufferCopy[]", regions)
            with self.device.commands() as commands:
                vk.lib.vkCmdCopyBuffer(
                    commands.handle, source.handle, self.handle, len(regions), copies
                )
                commands.barrier()

    def read(self, dtype: DTypeLike, shape: int | tuple[int, ...], offset: int = 0) -> NDArray[Any]:
        """Copy an array out from a byte offset, after all submitted work."""
        array = np.empty(shape, dtype)
        data = array.reshape(-1).view(np.uint8)
        staging = self.device.staging
        for start in range(0, data.size, STAGING_BYTES):
            part = data[start : start + STAGING_BYTES]
            with self.device.commands() as commands:
                commands.copy(self, staging, part.size, source_offset=offset + start)
            part[:] = staging.bytes[: part.size]
        return array


class MappedBuffer(Buffer):
    """A buffer in host memory. Look at its bytes only while no submitted work uses them."""

    def __init__(self, device: Device, n_bytes: int) -> None:
        super().__init__(device, n_bytes)
        mapping = vk.vkMapMemory(device.handle, self._memory, 0, self.n_bytes, 0)
        self.bytes = np.frombuffer(mapping, np.uint8)

    def _memory_properties(self) -> tuple[int, int]:
        needed = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
        return needed, vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT

    def view(self, dtype: DTypeLike, shape: tuple[int, ...]) -> NDArray[Any]:
        """The first bytes as an array, valid while this buffer lives."""
        n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        return self.bytes[:n_bytes].view(dtype).reshape(shape)

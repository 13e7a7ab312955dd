"""Tiling, filtered textures: what a game's shader would sample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from neuralpom.errors import InputError
from neuralpom.gpu.binding import vk
from neuralpom.gpu.memory import STAGING_BYTES, allocate

if TYPE_CHECKING:
    from neuralpom.gpu.device import Device

_ENCODINGS = {"uint8": "UNORM", "uint16": "UNORM", "float16": "SFLOAT", "float32": "SFLOAT"}


class Texture:
    """A `sampler2D` that wraps and filters trilinearly.

    `levels` is the mip chain, finest first. Each is (height, width) or (height, width, 1, 2 or 4),
    of uint8 or uint16, which read as [0, 1], or of float16 or float32. Not every GPU can filter
    float32, so it is never filtered.
    """

    def __init__(self, device: Device, levels: Sequence[NDArray[Any]]) -> None:
        self.height, self.width, n_channels = np.atleast_3d(levels[0]).shape
        if max(self.height, self.width) > device.adapter.max_texture_size:
            raise InputError(
                f"A {self.width}x{self.height} map is too large for {device.adapter.name}, which "
                f"allows {device.adapter.max_texture_size} a side.\nScale the maps down."
            )
        dtype = levels[0].dtype
        channels = "".join(f"{channel}{8 * dtype.itemsize}" for channel in "RGBA"[:n_channels])
        texel_format = getattr(vk, f"VK_FORMAT_{channels}_{_ENCODINGS[dtype.name]}")
        image_info = vk.VkImageCreateInfo(
            imageType=vk.VK_IMAGE_TYPE_2D,
            format=texel_format,
            extent=vk.VkExtent3D(self.width, self.height, 1),
            mipLevels=len(levels),
            arrayLayers=1,
            samples=vk.VK_SAMPLE_COUNT_1_BIT,
            usage=vk.VK_IMAGE_USAGE_SAMPLED_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT,
        )
        self._image = device.create(self, vk.vkCreateImage, vk.vkDestroyImage, image_info)
        requirements = vk.vkGetImageMemoryRequirements(device.handle, self._image)
        memory = allocate(device, self, requirements, 0, vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
        vk.vkBindImageMemory(device.handle, self._image, memory, 0)

        self._levels = vk.VkImageSubresourceRange(
            aspectMask=vk.VK_IMAGE_ASPECT_COLOR_BIT, levelCount=len(levels), layerCount=1
        )
        view_info = vk.VkImageViewCreateInfo(
            image=self._image,
            viewType=vk.VK_IMAGE_VIEW_TYPE_2D,
            format=texel_format,
            subresourceRange=self._levels,
        )
        self.view = device.create(self, vk.vkCreateImageView, vk.vkDestroyImageView, view_info)
        filters = dtype != np.float32
        kind = vk.VK_FILTER_LINEAR if filters else vk.VK_FILTER_NEAREST
        sampler_info = vk.VkSamplerCreateInfo(
            magFilter=kind,
            minFilter=kind,
            mipmapMode=vk.VK_SAMPLER_MIPMAP_MODE_LINEAR
            if filters
            else vk.VK_SAMPLER_MIPMAP_MODE_NEAREST,
            maxLod=float(len(levels)),
        )
        self.sampler = device.create(self, vk.vkCreateSampler, vk.vkDestroySampler, sampler_info)

        writable = vk.VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL
        self._change_layout(device, vk.VK_IMAGE_LAYOUT_UNDEFINED, writable)
        for level, pixels in enumerate(levels):
            self._write(device, level, pixels)
        self._change_layout(device, writable, vk.VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL)

    def _write(self, device: Device, level: int, pixels: NDArray[Any]) -> None:
        n_rows = STAGING_BYTES // pixels[0].nbytes
        for top in range(0, len(pixels), n_rows):
            rows = pixels[top : top + n_rows]
            device.staging.view(rows.dtype, rows.shape)[:] = rows
            region = vk.VkBufferImageCopy(
                imageSubresource=vk.VkImageSubresourceLayers(
                    aspectMask=vk.VK_IMAGE_ASPECT_COLOR_BIT, mipLevel=level, layerCount=1
                ),
                imageOffset=vk.VkOffset3D(0, top, 0),
                imageExtent=vk.VkExtent3D(rows.shape[1], len(rows), 1),
            )
            layout = vk.VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL
            with device.commands() as commands:
                vk.vkCmdCopyBufferToImage(
                    commands.handle, device.staging.handle, self._image, layout, 1, [region]
                )
                commands.barrier()

    def _change_layout(self, device: Device, old: int, new: int) -> None:
        access = vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT
        barrier = vk.VkImageMemoryBarrier(
            srcAccessMask=access,
            dstAccessMask=access,
            oldLayout=old,
            newLayout=new,
            image=self._image,
            subresourceRange=self._levels,
        )
        stage = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        with device.commands() as commands:
            vk.vkCmdPipelineBarrier(
                commands.handle, stage, stage, 0, 0, None, 0, None, 1, [barrier]
            )

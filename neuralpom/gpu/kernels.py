"""Compute pipelines, and the descriptor sets that tie them to their resources."""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Mapping
from functools import cache, cached_property
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from neuralpom.cache import read_cached, write_cached
from neuralpom.gpu.binding import Handle, vk
from neuralpom.gpu.memory import Buffer
from neuralpom.gpu.reflection import ResourceKind, reflect
from neuralpom.gpu.textures import Texture

if TYPE_CHECKING:
    from neuralpom.gpu.device import Device

Constants = Mapping[str, float]

_REQUIRE_FULL_SUBGROUPS = 2  # The binding lacks this flag.


@cache
def shipped_spirv(name: str) -> bytes:
    return files("neuralpom.gpu").joinpath("spirv", f"{name}.spv").read_bytes()


def _descriptor_type(kind: ResourceKind) -> Any:
    return {
        "storage": vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
        "uniform": vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
        "texture": vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
    }[kind]


class Kernel:
    """A compiled shader. `constants` names every specialization constant; others are ignored.

    With `full_subgroups`, its workgroups divide into whole subgroups of the adapter's size.
    """

    def __init__(
        self, device: Device, spirv: bytes, constants: Constants, *, full_subgroups: bool = False
    ) -> None:
        self.device = device
        self.interface = reflect(spirv)
        stage = vk.VK_SHADER_STAGE_COMPUTE_BIT
        bindings = [
            vk.VkDescriptorSetLayoutBinding(binding, _descriptor_type(kind), 1, stage)
            for binding, kind in self.interface.resources.values()
        ]
        self.set_layout = device.create(
            self,
            vk.vkCreateDescriptorSetLayout,
            vk.vkDestroyDescriptorSetLayout,
            vk.VkDescriptorSetLayoutCreateInfo(pBindings=bindings),
        )
        push_size = self.interface.push_layout.size
        layout_info = vk.VkPipelineLayoutCreateInfo(
            pSetLayouts=[self.set_layout],
            pPushConstantRanges=[vk.VkPushConstantRange(stage, 0, push_size)] if push_size else [],
        )
        self.layout = device.create(
            self, vk.vkCreatePipelineLayout, vk.vkDestroyPipelineLayout, layout_info
        )
        self.pipeline = self._compile(spirv, constants, full_subgroups)

    def bind(self, **resources: Buffer | Texture) -> BoundKernel:
        """Name every buffer and texture that the shader declares; others are ignored."""
        return BoundKernel(self, {name: resources[name] for name in self.interface.resources})

    def _compile(self, spirv: bytes, constants: Constants, full_subgroups: bool) -> Handle:
        # The binding copies nested structs and frees what they point to, so each has a name here.
        device, declared = self.device, self.interface.constants
        values = b"".join(struct.pack(declared[name][1], constants[name]) for name in declared)
        entries = [
            vk.VkSpecializationMapEntry(constant_id, 4 * index, 4)
            for index, (constant_id, _) in enumerate(declared.values())
        ]
        specialization = vk.VkSpecializationInfo(
            pMapEntries=entries, dataSize=len(values), pData=vk.ffi.from_buffer(values)
        )
        module = device.create(
            self,
            vk.vkCreateShaderModule,
            vk.vkDestroyShaderModule,
            vk.VkShaderModuleCreateInfo(codeSize=len(spirv), pCode=spirv),
        )
        subgroups = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(
            requiredSubgroupSize=device.adapter.subgroup_size
        )
        stage = vk.VkPipelineShaderStageCreateInfo(
            pNext=subgroups if full_subgroups and device.adapter.can_fix_subgroup_size else None,
            flags=_REQUIRE_FULL_SUBGROUPS if full_subgroups else 0,
            stage=vk.VK_SHADER_STAGE_COMPUTE_BIT,
            module=module,
            pName="main",
            pSpecializationInfo=specialization,
        )
        has_statistics = "pipelineExecutableInfo" in device.adapter.features
        info = vk.VkComputePipelineCreateInfo(
            flags=has_statistics * vk.VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR,
            stage=stage,
            layout=self.layout,
        )

        # A file for each pipeline: a run loads only what it uses, and runs never collide.
        cache_name = f"{device.adapter.driver_id}/{hashlib.sha256(spirv + values).hexdigest()[:32]}"
        cached = read_cached(cache_name) or b""
        cache_info = vk.VkPipelineCacheCreateInfo(
            initialDataSize=len(cached), pInitialData=vk.ffi.from_buffer(cached)
        )
        pipeline_cache = device.create(
            self, vk.vkCreatePipelineCache, vk.vkDestroyPipelineCache, cache_info
        )

        def create(handle: Handle, info: Any, allocator: None) -> Handle:
            return vk.vkCreateComputePipelines(handle, pipeline_cache, 1, [info], allocator)[0]

        pipeline = device.create(self, create, vk.vkDestroyPipeline, info)
        if not cached:
            size = vk.ffi.new("size_t *")
            vk.lib.vkGetPipelineCacheData(device.handle, pipeline_cache, size, vk.ffi.NULL)
            data = vk.ffi.new("char[]", size[0])
            vk.lib.vkGetPipelineCacheData(device.handle, pipeline_cache, size, data)
            write_cached(cache_name, vk.ffi.buffer(data, size[0])[:])
        return pipeline

    @cached_property
    def statistics(self) -> dict[str, int]:
        """The driver's own counts, such as registers and spills, where it offers them."""
        if "pipelineExecutableInfo" not in self.device.adapter.features:
            return {}
        query = self.device.function("vkGetPipelineExecutableStatisticsKHR")
        info = vk.VkPipelineExecutableInfoKHR(pipeline=self.pipeline)
        count = vk.ffi.new("uint32_t *", 64)
        blank = {"sType": vk.VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR}
        found = vk.ffi.new("VkPipelineExecutableStatisticKHR[]", [blank] * count[0])
        query(self.device.handle, vk.ffi.addressof(info), count, found)
        return {
            vk.ffi.string(statistic.name).decode(): statistic.value.u64
            for statistic in found[0 : count[0]]
            if statistic.format == vk.VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR
        }


class BoundKernel:
    """A kernel with its resources, which it keeps alive, ready to dispatch."""

    def __init__(self, kernel: Kernel, resources: Mapping[str, Buffer | Texture]) -> None:
        self.kernel, self.resources = kernel, resources
        device, declared = kernel.device, kernel.interface.resources
        sizes = [
            vk.VkDescriptorPoolSize(_descriptor_type(kind), 1) for _, kind in declared.values()
        ]
        pool_info = vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes)
        pool = device.create(self, vk.vkCreateDescriptorPool, vk.vkDestroyDescriptorPool, pool_info)
        self.sets = vk.vkAllocateDescriptorSets(
            device.handle,
            vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[kernel.set_layout]),
        )
        writes = [
            vk.VkWriteDescriptorSet(
                dstSet=self.sets[0],
                dstBinding=binding,
                descriptorCount=1,
                descriptorType=_descriptor_type(kind),
                **_descriptor(resources[name]),
            )
            for name, (binding, kind) in declared.items()
        ]
        vk.vkUpdateDescriptorSets(device.handle, len(writes), writes, 0, None)


def _descriptor(resource: Buffer | Texture) -> dict[str, Any]:
    if isinstance(resource, Texture):
        layout = vk.VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL
        return {"pImageInfo": [vk.VkDescriptorImageInfo(resource.sampler, resource.view, layout)]}
    return {"pBufferInfo": [vk.VkDescriptorBufferInfo(resource.handle, 0, resource.n_bytes)]}

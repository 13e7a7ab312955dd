"""The machine's Vulkan devices: what each can do, and which one to use."""

import os
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from neuralpom.errors import InputError
from neuralpom.gpu.binding import (
    INSTALL_A_DRIVER,
    Handle,
    extension_names,
    instance,
    instance_function,
    vk,
)
from neuralpom.gpu.features import supported_features

_KINDS = {2: "discrete", 1: "integrated", 3: "virtual", 0: "other", 4: "cpu"}  # best first
_VENDORS = {0x10DE: "nvidia", 0x1AE0: "swiftshader"}
_MATRIX_FEATURES = {
    "cooperativeMatrix",
    "shaderFloat16",
    "storageBuffer16BitAccess",
    "vulkanMemoryModel",
    "vulkanMemoryModelDeviceScope",
    "computeFullSubgroups",
}
# Vulkan has no common query for it. Too many costs a little; too few would leave the GPU idle.
_ASSUMED_MULTIPROCESSORS = {"discrete": 64, "cpu": 4}


@dataclass(frozen=True)
class Adapter:
    """One physical device. Sizes are in bytes."""

    index: int
    name: str
    kind: str
    vendor: str
    """One of "nvidia", "swiftshader", or "" for a driver that needs no special care."""
    driver_id: str
    """Changes with the device or its driver; names their folder in the cache."""
    memory: int
    max_buffer: int
    max_texture_size: int
    shared_memory: int
    max_invocations: int
    subgroup_size: int
    can_fix_subgroup_size: bool
    n_multiprocessors: int
    timestamp_seconds: float
    matrix_shape: tuple[int, int, int] | None
    """M, N and K of the cooperative matrices with fp16 operands and fp32 sums, if any."""
    features: frozenset[str]
    extensions: frozenset[str] = field(repr=False)
    handle: Handle = field(repr=False, compare=False)

    @property
    def has_float_atomics(self) -> bool:
        return "shaderBufferFloat32AtomicAdd" in self.features


@cache
def list_adapters() -> tuple[Adapter, ...]:
    """Every Vulkan 1.1 device: discrete first, then integrated, then CPU."""
    try:
        handles = vk.vkEnumeratePhysicalDevices(instance())
    except vk.VkErrorInitializationFailed:
        handles = []
    found = [(vk.vkGetPhysicalDeviceProperties(handle), handle) for handle in handles]
    usable = [pair for pair in found if pair[0].apiVersion >= vk.VK_MAKE_VERSION(1, 1, 0)]
    if not usable:
        raise InputError(f"No Vulkan 1.1 device was found.\n{INSTALL_A_DRIVER}")
    usable.sort(key=lambda pair: list(_KINDS).index(pair[0].deviceType))
    return tuple(_describe(index, *pair) for index, pair in enumerate(usable))


def choose_adapter(choice: str | int | None) -> Adapter:
    """`choice` is an index, a kind such as "cpu", or part of a name.

    None takes what NEURALPOM_DEVICE says, or else the best.
    """
    adapters = list_adapters()
    wanted = str(os.environ.get("NEURALPOM_DEVICE", "") if choice is None else choice).casefold()
    for adapter in adapters:
        if wanted.isdecimal() and len(wanted) < 3:  # 4090 is part of a name.
            if adapter.index == int(wanted):
                return adapter
        elif wanted == adapter.kind or wanted in adapter.name.casefold():
            return adapter
    listing = "".join(f"\n  {adapter.index}: {adapter.name}" for adapter in adapters)
    raise InputError(
        f"--device {wanted} matches no device. Give an index or part of a name:{listing}"
    )


def _describe(index: int, properties: Any, handle: Handle) -> Adapter:
    limits, kind = properties.limits, _KINDS[properties.deviceType]
    extensions = extension_names(vk.vkEnumerateDeviceExtensionProperties(handle, None))
    features = supported_features(handle, extensions)
    memory = vk.vkGetPhysicalDeviceMemoryProperties(handle)
    heaps = list(memory.memoryHeaps)[: memory.memoryHeapCount]
    local = vk.VK_MEMORY_HEAP_DEVICE_LOCAL_BIT
    allocation = _query(handle, "Maintenance3Properties").maxMemoryAllocationSize
    identity = (properties.vendorID, properties.deviceID, properties.driverVersion)
    return Adapter(
        index=index,
        name=properties.deviceName,
        kind=kind,
        vendor=_VENDORS.get(properties.vendorID, ""),
        driver_id="{:x}-{:x}-{:x}-".format(*identity) + bytes(properties.pipelineCacheUUID).hex(),
        memory=max(heap.size for heap in heaps if heap.flags & local),
        max_buffer=min(limits.maxStorageBufferRange, allocation),
        max_texture_size=limits.maxImageDimension2D,
        shared_memory=limits.maxComputeSharedMemorySize,
        max_invocations=min(
            limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]
        ),
        subgroup_size=_query(handle, "SubgroupProperties").subgroupSize,
        can_fix_subgroup_size="subgroupSizeControl" in features
        and bool(
            _query(handle, "SubgroupSizeControlProperties").requiredSubgroupSizeStages
            & vk.VK_SHADER_STAGE_COMPUTE_BIT
        ),
        n_multiprocessors=_count_multiprocessors(handle, extensions, kind),
        timestamp_seconds=limits.timestampPeriod * 1e-9,
        matrix_shape=_matrix_shape(handle) if features >= _MATRIX_FEATURES else None,
        features=features,
        extensions=extensions,
        handle=handle,
    )


def _query(handle: Handle, name: str) -> Any:
    struct = getattr(vk, f"VkPhysicalDevice{name}")()
    properties = vk.VkPhysicalDeviceProperties2(pNext=struct)
    vk.lib.vkGetPhysicalDeviceProperties2(handle, vk.ffi.addressof(properties))
    return struct


def _count_multiprocessors(handle: Handle, extensions: frozenset[str], kind: str) -> int:
    if "VK_NV_shader_sm_builtins" in extensions:
        return int(_query(handle, "ShaderSMBuiltinsPropertiesNV").shaderSMCount)
    if "VK_AMD_shader_core_properties2" in extensions:
        return int(_query(handle, "ShaderCoreProperties2AMD").activeComputeUnitCount)
    return _ASSUMED_MULTIPROCESSORS.get(kind, 16)


def _matrix_shape(handle: Handle) -> tuple[int, int, int] | None:
    query = instance_function("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR")
    count = vk.ffi.new("uint32_t *")
    query(handle, count, vk.ffi.NULL)
    blank = {"sType": vk.VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR}
    offers = vk.ffi.new("VkCooperativeMatrixPropertiesKHR[]", [blank] * count[0])
    query(handle, count, offers)
    half, single = vk.VK_COMPONENT_TYPE_FLOAT16_KHR, vk.VK_COMPONENT_TYPE_FLOAT32_KHR
    shapes: dict[int, set[tuple[int, int, int]]] = {half: set(), single: set()}
    for offer in offers:
        if (
            offer.scope == vk.VK_SCOPE_SUBGROUP_KHR
            and offer.AType == offer.BType == half
            and offer.CType == offer.ResultType in shapes
            and {offer.MSize, offer.NSize, offer.KSize} <= {8, 16}
        ):
            shapes[offer.CType].add((offer.MSize, offer.NSize, offer.KSize))
    # Sums are narrowed to fp16 as matrices, so the shape must exist in both types.
    return max(shapes[half] & shapes[single], default=None)

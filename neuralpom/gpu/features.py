"""The optional Vulkan features that kernels use: asked for once, then enabled as found."""

from functools import cache
from typing import Any

from neuralpom.gpu.binding import Handle, vk

COOPERATIVE_VECTOR = "VK_NV_cooperative_vector"

# extension: (its feature struct, the members to enable)
_WANTED = {
    "VK_KHR_16bit_storage": ("16BitStorageFeatures", ["storageBuffer16BitAccess"]),
    "VK_KHR_shader_float16_int8": ("ShaderFloat16Int8Features", ["shaderFloat16"]),
    "VK_KHR_vulkan_memory_model": (
        "VulkanMemoryModelFeatures",
        ["vulkanMemoryModel", "vulkanMemoryModelDeviceScope"],
    ),
    "VK_EXT_subgroup_size_control": (
        "SubgroupSizeControlFeatures",
        ["subgroupSizeControl", "computeFullSubgroups"],
    ),
    "VK_KHR_cooperative_matrix": ("CooperativeMatrixFeaturesKHR", ["cooperativeMatrix"]),
    "VK_EXT_shader_atomic_float": (
        "ShaderAtomicFloatFeaturesEXT",
        ["shaderBufferFloat32AtomicAdd"],
    ),
    "VK_KHR_pipeline_executable_properties": (
        "PipelineExecutablePropertiesFeaturesKHR",
        ["pipelineExecutableInfo"],
    ),
    # Until this is on, NVIDIA checks the bounds of every access to a buffer, although nothing asks.
    "VK_EXT_pipeline_robustness": ("PipelineRobustnessFeaturesEXT", ["pipelineRobustness"]),
    COOPERATIVE_VECTOR: (None, ["cooperativeVector"]),
}


@cache
def _newer_structs() -> Any:
    """What the binding is too old to declare."""
    import cffi

    ffi = cffi.FFI()
    ffi.cdef(
        "typedef struct { int32_t sType; void *pNext;"
        " uint32_t cooperativeVector, cooperativeVectorTraining; } CooperativeVectorFeatures;"
    )
    return ffi


def _new_struct(extension: str, members: dict[str, int]) -> Any:
    name, _ = _WANTED[extension]
    if name is None:
        return _newer_structs().new("CooperativeVectorFeatures *", {"sType": 1000491000, **members})
    struct = getattr(vk, f"VkPhysicalDevice{name}")()
    return vk.ffi.new(f"VkPhysicalDevice{name} *", {"sType": struct.sType, **members})


def supported_features(physical: Handle, extensions: frozenset[str]) -> frozenset[str]:
    found = set()
    for extension in extensions & _WANTED.keys():
        struct = _new_struct(extension, {})
        features = vk.VkPhysicalDeviceFeatures2(pNext=struct)
        vk.lib.vkGetPhysicalDeviceFeatures2(physical, vk.ffi.addressof(features))
        found |= {member for member in _WANTED[extension][1] if getattr(struct, member)}
    return frozenset(found)


def feature_chain(features: frozenset[str]) -> dict[str, Any]:
    """The struct that enables `features` for each extension, each linked to the one before it."""
    chain, previous = {}, vk.ffi.NULL
    for extension, (_, members) in _WANTED.items():
        if enabled := features.intersection(members):
            struct = _new_struct(extension, dict.fromkeys(enabled, 1))
            struct.pNext = previous
            chain[extension] = previous = struct
    return chain

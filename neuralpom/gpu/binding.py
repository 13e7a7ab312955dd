"""The `vulkan` package, loaded on first use so that commands without GPU work run anywhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from neuralpom.errors import InputError, RunError

Handle = Any

INSTALL_A_DRIVER = (
    "Install your GPU's driver. On Linux, scripts/setup.sh installs the loader and, "
    "where there is no GPU, a CPU driver; on macOS, install MoltenVK."
)


class DeviceLostError(RunError):
    """The driver reset the GPU, so every resource on it is gone."""


class _Binding:
    def __getattr__(self, name: str) -> Any:
        try:
            import vulkan
        except OSError as error:
            raise InputError(
                f"The Vulkan loader (libvulkan) was not found.\n{INSTALL_A_DRIVER}"
            ) from error
        setattr(self, name, value := getattr(vulkan, name))
        return value


vk = _Binding()


@contextmanager
def vulkan_errors(place: str) -> Iterator[None]:
    """Turn the binding's exceptions into messages for users."""
    try:
        yield
    except (vk.VkErrorOutOfDeviceMemory, vk.VkErrorOutOfHostMemory) as error:
        raise RunError(
            f"{place} ran out of memory.\n"
            "Close other GPU programs, or lower train.batch_size or the size of the model."
        ) from error
    except vk.VkErrorDeviceLost as error:
        raise DeviceLostError(
            f"{place} was lost: its driver reset it.\n"
            "Run the command again; `train --resume` goes on from the last checkpoint."
        ) from error
    except vk.VkError as error:
        raise RunError(
            f"{place} failed with {type(error).__name__}.\n"
            "Update its driver, or choose another with --device."
        ) from error


def extension_names(properties: Any) -> frozenset[str]:
    return frozenset(extension.extensionName for extension in properties)


def instance_function(name: str) -> Any:
    """The raw pointer, because the binding's wrappers leave `sType` zero in what they return."""
    return vk.ffi.cast(f"PFN_{name}", vk.lib.vkGetInstanceProcAddr(instance(), name.encode()))


@cache
def instance() -> Handle:
    portability = "VK_KHR_portability_enumeration"  # MoltenVK hides without it.
    available = extension_names(vk.vkEnumerateInstanceExtensionProperties(None))
    extensions = sorted({portability} & available)
    application = vk.VkApplicationInfo(
        pApplicationName="neuralpom", apiVersion=vk.VK_MAKE_VERSION(1, 3, 0)
    )
    info = vk.VkInstanceCreateInfo(
        flags=vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if extensions else 0,
        pApplicationInfo=application,
        ppEnabledExtensionNames=extensions,
    )
    try:
        return vk.vkCreateInstance(info, None)
    except vk.VkError as error:
        raise InputError(
            f"No Vulkan driver was found ({type(error).__name__}).\n{INSTALL_A_DRIVER}"
        ) from error

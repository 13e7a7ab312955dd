"""Matrices in the private layouts that VK_NV_cooperative_vector multiplies fastest."""

from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from neuralpom.errors import RunError
from neuralpom.gpu.binding import vk
from neuralpom.gpu.device import Device

Layout = Literal["row_major", "inferencing", "training"]

MATRIX_ALIGNMENT = 64
"""In bytes, of a matrix's offset in its buffer."""

_LAYOUTS = {"row_major": 0, "inferencing": 2, "training": 3}
_COMPONENTS = {"float16": 0, "float32": 1}
_CONVERT_INFO = 1000491004


def to_optimal(device: Device, matrix: NDArray[Any], layout: Layout) -> NDArray[Any]:
    """A float16 or float32 (n_outputs, n_inputs) matrix as a flat array of the same type."""
    return _convert(device, np.ascontiguousarray(matrix), matrix.shape, "row_major", layout)


def from_optimal(
    device: Device, packed: NDArray[Any], shape: tuple[int, ...], layout: Layout
) -> NDArray[Any]:
    """The inverse of `to_optimal`."""
    flat = _convert(device, np.ascontiguousarray(packed), shape, layout, "row_major")
    return flat.reshape(shape)


def _convert(
    device: Device, data: NDArray[Any], shape: tuple[int, ...], source: Layout, target: Layout
) -> NDArray[Any]:
    ffi, component, stride = _ffi(), _COMPONENTS[data.dtype.name], shape[1] * data.itemsize
    address = vk.lib.vkGetDeviceProcAddr(device.handle, b"vkConvertCooperativeVectorMatrixNV")
    convert = ffi.cast("int32_t (*)(void *, ConvertInfo *)", address)
    size = ffi.new("size_t *")
    info = ffi.new("ConvertInfo *", {"sType": _CONVERT_INFO, "pDstSize": size})
    info.srcSize, info.srcData = data.nbytes, data.ctypes.data
    info.srcComponentType = info.dstComponentType = component
    info.numRows, info.numColumns = shape
    info.srcLayout, info.dstLayout = _LAYOUTS[source], _LAYOUTS[target]
    info.srcStride = info.dstStride = stride

    convert(device.handle, info)  # With nowhere to write, it gives the size.
    result = np.zeros(size[0] // data.itemsize, data.dtype)
    info.dstData = result.ctypes.data
    if status := convert(device.handle, info):
        raise RunError(
            f"{device.adapter.name} could not convert a {shape[0]}x{shape[1]} matrix "
            f"(VkResult {status}).\nUpdate its driver."
        )
    return result


@cache
def _ffi() -> Any:
    """The binding is too old to declare this."""
    import cffi

    ffi = cffi.FFI()
    ffi.cdef(
        """typedef struct {
            int32_t sType; void *pNext;
            size_t srcSize; uint64_t srcData; size_t *pDstSize; uint64_t dstData;
            int32_t srcComponentType, dstComponentType; uint32_t numRows, numColumns;
            int32_t srcLayout; size_t srcStride; int32_t dstLayout; size_t dstStride;
        } ConvertInfo;"""
    )
    return ffi

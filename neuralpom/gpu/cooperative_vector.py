"""Matrices in the private layout that VK_NV_cooperative_vector multiplies fastest."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralpom.errors import RunError
from neuralpom.gpu.binding import vk
from neuralpom.gpu.device import Device

MATRIX_ALIGNMENT = 64
"""In bytes, of a matrix's offset in its buffer."""

_ROW_MAJOR, _INFERENCING_OPTIMAL = 0, 2
_COMPONENTS = {"float16": 0, "float32": 1}
_CONVERT_INFO = 1000491004


def to_optimal(device: Device, matrix: NDArray[Any]) -> NDArray[Any]:
    """A float16 or float32 (n_outputs, n_inputs) matrix as a flat array of the same type."""
    data, shape = np.ascontiguousarray(matrix), matrix.shape
    ffi, component, stride = _ffi(), _COMPONENTS[data.dtype.name], shape[1] * data.itemsize
    address = vk.lib.vkGetDeviceProcAddr(device.handle, b"vkConvertCooperativeVectorMatrixNV")
    convert = ffi.cast("int32_t (*)(void *, ConvertInfo *)", address)
    size = ffi.new("size_t *")
    info = ffi.new("ConvertInfo *", {"sType": _CONVERT_INFO, "pDstSize": size})
    info.srcSize, info.srcData = data.nbytes, data.ctypes.data
    info.srcComponentType = info.dstComponentType = component
    info.numRows, info.numColumns = shape
    info.srcLayout, info.dstLayout = _ROW_MAJOR, _INFERENCING_OPTIMAL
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

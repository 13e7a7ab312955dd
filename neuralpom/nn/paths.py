"""The two kernel paths: fp16 cooperative matrices, and fp32 for any device."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from neuralpom.errors import InputError
from neuralpom.gpu import Adapter


@dataclass(frozen=True)
class KernelPath:
    """The host's side of shaders/field/fragment.glsl."""

    name: Literal["matrix", "portable"]
    shape: tuple[int, int, int]
    """A fragment's M, N and K."""
    unit_size: int
    """The invocations that compute one fragment together."""
    scalar: np.dtype[Any]
    native_tanh: bool = False
    held_order: tuple[int, ...] = ()
    """A right fragment's elements, by rows, as the invocations hold them, if each holds eight."""
    chains: bool = False
    """Whether invocations hold a product's result as they would hold the next one's operand."""

    @property
    def is_matrix(self) -> bool:
        return self.name == "matrix"

    @property
    def row_padding(self) -> int:
        return 16 // self.scalar.itemsize

    def padded(self, size: int) -> int:
        side = max(self.shape)
        return -(-size // side) * side

    def operand_order(self, depth: int, width: int) -> NDArray[np.intp]:
        """Where `load_weights` expects each element of a (depth, width) right-hand matrix."""
        order: NDArray[np.intp] = np.arange(depth * width)
        if self.is_matrix:
            _, n, k = self.shape
            by_columns = np.arange(n * k).reshape(n, k).T.ravel()
            within = np.argsort(self.held_order) if self.held_order else by_columns
            order = order.reshape(-1, k * n)[:, within]
            order = order.reshape(depth // k, width // n, k, n).transpose(0, 2, 1, 3)
        return order.reshape(depth, width)

    def constants(self, n_units: int) -> dict[str, float]:
        sizes = {"WORKGROUP_SIZE": n_units * self.unit_size, "N_UNITS": n_units}
        return {
            **sizes,
            **dict(zip("MNK", self.shape, strict=True)),
            "NATIVE_TANH": self.native_tanh,
            "HELD_ORDER": bool(self.held_order),
        }


PORTABLE = KernelPath("portable", (4, 4, 4), 1, np.dtype(np.float32))


def matrix_path(adapter: Adapter) -> KernelPath:
    if adapter.matrix_shape is None:
        raise InputError(
            f'train.precision = "fp16" needs cooperative matrices, which {adapter.name} lacks.\n'
            'Set train.precision to "auto", or choose another GPU with --device.'
        )
    half = np.dtype(np.float16)
    return KernelPath(
        "matrix", adapter.matrix_shape, adapter.subgroup_size, half, adapter.vendor == "nvidia"
    )

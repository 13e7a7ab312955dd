"""Where a field's parameters lie in the GPU's buffers."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralpom.nn.field import Field, Parameters
from neuralpom.nn.paths import KernelPath

_PADDING, _NO_OPERAND = 0xFFFFFFFF, 0xFFFFFFFE


def latent_starts(field: Field) -> list[int]:
    """Each grid's first latent, on a cache line of its own, and last the total."""
    return [0, *accumulate(-(-grid.n_latents // 32) * 32 for grid in field.grids)]


class Layout:
    """The MLP, padded to `widths`, as one vector; and the grids as another.

    The MLP's vector is each layer's weights as [input][output], then every layer's biases, then
    any norm scales and shifts. Padding stays zero, because Adam never updates it.
    """

    def __init__(self, field: Field, path: KernelPath, widths: Sequence[int]) -> None:
        self.field, self.path, self.widths = field, path, tuple(widths)
        self.starts: dict[str, int] = {}
        self.n_parameters = 0
        self._slots: dict[str, NDArray[np.intp]] = {}

        padded: dict[str, tuple[int, ...]] = {
            f"weight{layer}": shape for layer, shape in enumerate(pairwise(widths))
        }
        for kind in ("bias", "norm_scale", "norm_shift"):
            padded |= {f"{kind}{layer}": (width,) for layer, width in enumerate(widths[1:])}
        shapes = field.shapes
        for name in filter(shapes.__contains__, padded):
            self.starts[name] = self.n_parameters
            slots = self.n_parameters + np.arange(np.prod(padded[name])).reshape(padded[name]).T
            self._slots[name] = slots[tuple(map(slice, shapes[name]))]
            self.n_parameters += slots.size
        self.n_weights = self.starts["bias0"]
        self.bias_stride = self.n_parameters - self.n_weights
        *self._latent_starts, self.n_latents = latent_starts(field)

    def part_stride(self, path: KernelPath) -> int:
        """The floats of a partial gradient: the weights, then a fragment's rows of all the rest."""
        return self.n_weights + path.shape[0] * self.bias_stride

    def pack(self, parameters: Parameters) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The MLP's vector and the grids'."""
        mlp, latents = np.zeros(self.n_parameters, np.float32), np.zeros(self.n_latents, np.float32)
        for name, slots in self._slots.items():
            mlp[slots] = parameters[name]
        for name, view in self._grid_views(latents).items():
            view[:] = parameters[name]
        return mlp, latents

    def unpack(self, mlp: NDArray[Any], latents: NDArray[Any]) -> Parameters:
        return {name: mlp[slots] for name, slots in self._slots.items()} | self._grid_views(latents)

    def placements(self) -> NDArray[np.uint32]:
        """For each parameter, its place among the forward operands and the backward ones."""
        places = np.full((self.n_parameters, 2), _NO_OPERAND, np.uint32)
        for layer, (n_in, n_out) in enumerate(pairwise(self.widths)):
            start = self.starts[f"weight{layer}"]
            forward = self.path.operand_order(n_in, n_out)
            backward = self.n_weights + self.path.operand_order(n_out, n_in).T
            places[start : start + forward.size] = start + np.c_[forward.ravel(), backward.ravel()]
        is_padding = np.full(self.n_parameters, True)
        for slots in self._slots.values():
            is_padding[slots] = False
        places[is_padding] = _PADDING
        return places

    def operands(self, mlp: NDArray[np.float32]) -> NDArray[Any]:
        """The weights as the products read them. Adam keeps them up to date from then on."""
        places = self.placements()
        is_weight = places[:, 0] < _NO_OPERAND
        operands = np.zeros(2 * self.n_weights, self.path.scalar)
        operands[places[is_weight]] = mlp[is_weight, None]
        return operands

    def _grid_views(self, latents: NDArray[Any]) -> Parameters:
        return {
            f"grid{index}": latents[start : start + grid.n_latents].reshape(
                grid.height, grid.width, grid.channels
            )
            for index, (grid, start) in enumerate(
                zip(self.field.grids, self._latent_starts, strict=True)
            )
        }

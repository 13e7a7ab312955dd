"""The dispatches that take one chunk of records through a field, layer by layer."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from neuralpom.gpu import MAX_WORKGROUPS, BoundKernel, Buffer, Device, Kernel
from neuralpom.nn.engine import Resources
from neuralpom.nn.layered_product import PADDING, Product
from neuralpom.nn.layout import Layout
from neuralpom.nn.paths import KernelPath
from neuralpom.nn.tables import field_constants

_VALUES_PER_WORKGROUP = 128 * 8  # See shaders/layered/rows.glsl.
MAX_VALUES = MAX_WORKGROUPS * _VALUES_PER_WORKGROUP
"""The most that one layer of a chunk may hold."""


class Dispatch(NamedTuple):
    bound: BoundKernel
    workgroups: int | tuple[int, ...]
    push: Mapping[str, float]


class Parts(NamedTuple):
    """The partial gradients: how many, and how many floats apart. Unwritten ones stay zero."""

    n_parts: int
    stride: int


class Passes:
    """Layer l reads level l and writes level l + 1. On the way back, gradients replace them."""

    def __init__(
        self,
        device: Device,
        layout: Layout,
        path: KernelPath,
        n_rows: int,
        constants: Mapping[str, float],
        *,
        training: bool,
    ) -> None:
        self._device, self._layout, self._path, self._n_rows = device, layout, path, n_rows
        self._field = field = layout.field
        self._n_hidden = len(field.hidden)
        self._constants = field_constants(field) | path.constants(1) | dict(constants)
        self._keeps_sums = training and field.activation == "gelu" and not field.norm

        def matrix(width: int) -> Buffer:
            return device.buffer(n_rows * width * path.scalar.itemsize)

        self._unused = matrix(0)  # Every binding needs a buffer.
        self._levels = [matrix(width) for width in layout.widths]
        self._sums = {
            layer: matrix(width)
            for layer, width in enumerate(layout.widths[1:-1])
            if field.norm or self._keeps_sums
        }
        learns_norm = training and field.norm is not None and field.norm.affine
        self._norm_gradients = matrix(2 * max(layout.widths[1:-1]) * learns_norm)

    def n_workgroups(self, n_columns: int) -> int:
        """For a pass that works value by value."""
        return -(-self._n_rows * n_columns // _VALUES_PER_WORKGROUP)

    def predict(self, buffers: Resources) -> Iterator[Dispatch]:
        yield from self._forward(buffers)
        yield self._by_value(f"predict.{self._path.name}", buffers, -1, self._field.n_outputs)

    def accumulate(self, buffers: Resources, parts: Parts, variant: str) -> Iterator[Dispatch]:
        field, widths, starts = self._field, self._layout.widths, self._layout.starts
        yield from self._forward(buffers)
        yield self._by_value(f"loss.{self._path.name}", buffers, -1, field.n_outputs)
        for layer in reversed(range(self._n_hidden + 1)):
            if field.norm and layer < self._n_hidden:
                yield self._norm(buffers, layer, backward=True)
                if field.norm.affine:
                    yield from self._sum_norm_gradients(buffers, parts, layer)
            yield self._product(
                Product("weights", widths[layer], widths[layer + 1], self._n_rows, parts.n_parts),
                {
                    **buffers,
                    "left_runs": self._levels[layer],
                    "right_runs": self._levels[layer + 1],
                },
                first_weight=starts[f"weight{layer}"],
                first_bias=starts[f"bias{layer}"],
                part_stride=parts.stride,
            )
            if layer or field.grids:
                yield self._propagate(buffers, layer)
        if field.grids:
            yield self._by_value(f"scatter.{variant}", buffers, 0, field.n_channels)

    def _forward(self, buffers: Resources) -> Iterator[Dispatch]:
        field, widths, starts = self._field, self._layout.widths, self._layout.starts
        n_sources = field.n_channels + len(field.inputs)
        yield self._by_value(f"inputs.{self._path.name}", buffers, 0, n_sources)
        for layer in range(self._n_hidden + 1):
            is_hidden = layer < self._n_hidden
            is_normalized = is_hidden and field.norm is not None
            matrices = {
                "left_runs": self._levels[layer],
                "right_runs": buffers["operands"],
                "target": self._sums[layer] if is_normalized else self._levels[layer + 1],
                "kept_sums": self._sums.get(layer, self._unused),
            }
            yield self._product(
                Product("forward", self._n_rows, widths[layer + 1], widths[layer]),
                {**buffers, **matrices},
                activated=is_hidden and not is_normalized,
                first_right=starts[f"weight{layer}"],
                first_bias=starts[f"bias{layer}"],
            )
            if is_normalized:
                yield self._norm(buffers, layer, backward=False)

    def _propagate(self, buffers: Resources, layer: int) -> Dispatch:
        layout = self._layout
        matrices = {
            "left_runs": self._levels[layer + 1],
            "right_runs": buffers["operands"],
            "target": self._levels[layer],
            "kept_sums": self._sums.get(layer - 1, self._unused),
        }
        return self._product(
            Product("backward", self._n_rows, layout.widths[layer], layout.widths[layer + 1]),
            {**buffers, **matrices},
            activated=layer > 0 and not self._field.norm,
            first_right=layout.n_weights + layout.starts[f"weight{layer}"],
        )

    def _norm(self, buffers: Resources, layer: int, *, backward: bool) -> Dispatch:
        norm, starts = self._field.norm, self._layout.starts
        assert norm is not None
        constants = {"BACKWARD": backward, "CENTERED": norm.kind == "layer", "LEARNED": norm.affine}
        bound = self._kernel(f"norm.{self._path.name}", constants).bind(
            sums=self._sums[layer],
            values=self._levels[layer + 1],
            parameters=buffers["parameters"],
            norm_gradients=self._norm_gradients,
        )
        push = {
            "n_neurons": self._field.hidden[layer],
            "width": self._layout.widths[layer + 1],
            "first_scale": starts.get(f"norm_scale{layer}", 0),
            "first_shift": starts.get(f"norm_shift{layer}", 0),
            "epsilon": norm.epsilon,
        }
        return Dispatch(bound, self._n_rows // PADDING, push)

    def _sum_norm_gradients(
        self, buffers: Resources, parts: Parts, layer: int
    ) -> Iterator[Dispatch]:
        """Scales and shifts are summed over records as the biases of a layer without inputs."""
        width = self._layout.widths[layer + 1]
        for index, name in enumerate(("norm_scale", "norm_shift")):
            yield self._product(
                Product("weights", 0, width, self._n_rows, parts.n_parts),
                {**buffers, "right_runs": self._norm_gradients},
                first_right=index * self._n_rows * width,
                first_bias=self._layout.starts[f"{name}{layer}"],
                part_stride=parts.stride,
            )

    def _product(
        self, product: Product, buffers: Resources, *, activated: bool = False, **offsets: int
    ) -> Dispatch:
        layout, path = self._layout, self._path
        tile = product.choose_tile(self._device.adapter, path)
        workgroups = product.workgroups(self._device.adapter, path, tile)
        constants = product.constants(path, tile) | {
            "ACTIVATED": activated,
            "KEEP_SUMS": activated and self._keeps_sums,
            "ACTIVATION": self._constants["ACTIVATION"] * activated,
        }
        name = f"layered_product.{path.name}"
        kernel = self._device.kernel(name, full_subgroups=path.is_matrix, **constants)
        bound = kernel.bind(
            **dict.fromkeys(kernel.interface.resources, self._unused) | dict(buffers)
        )
        push = {
            **dict.fromkeys(("first_right", "first_weight", "first_bias", "part_stride"), 0),
            **offsets,
            **product.push_constants(tile, n_parts=workgroups[2]),
            "bias_stride": layout.bias_stride,
        }
        return Dispatch(bound, workgroups, push)

    def _by_value(self, name: str, buffers: Resources, level: int, n_columns: int) -> Dispatch:
        bound = self._kernel(name, {}).bind(**buffers, values=self._levels[level])
        push = {"n_rows": self._n_rows, "width": self._layout.widths[level]}
        return Dispatch(bound, self.n_workgroups(n_columns), push)

    def _kernel(self, name: str, constants: Mapping[str, float]) -> Kernel:
        constants = {**self._constants, **constants}
        return self._device.kernel(f"layered_{name}", full_subgroups=False, **constants)

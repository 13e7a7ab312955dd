"""Convolution on the GPU in one to three dimensions, with the meanings of ONNX's Conv."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuralpom.errors import InputError
from neuralpom.gpu import Adapter, Buffer, Commands, Device, flat_dispatch

Shape = tuple[int, ...]
Padding = Literal["VALID", "SAME_UPPER", "SAME_LOWER"] | Sequence[int]

_COALESCED_ROW = 32


@dataclass(frozen=True)
class Window:
    """How the taps lie along each axis, outermost axis first."""

    taps: Shape
    strides: Shape
    dilations: Shape

    def reach(self, n_outputs: Shape) -> Shape:
        """The size of the input that a block of outputs reads."""
        axes = zip(n_outputs, self.strides, self.taps, self.dilations, strict=True)
        return tuple((n - 1) * stride + (taps - 1) * gap + 1 for n, stride, taps, gap in axes)

    def largest_block(self, adapter: Adapter) -> Shape | None:
        """The largest workgroup whose input tile fits shared memory; of equals, the squarest."""
        sides = [1 << power for power in range(adapter.max_invocations.bit_length())]
        fitting = (
            block
            for block in itertools.product(sides, repeat=len(self.taps))
            if math.prod(block) <= adapter.max_invocations
            and 4 * math.prod(self.reach(block)) <= adapter.shared_memory
        )
        return max(
            fitting,
            key=lambda block: (math.prod(block), min(block[-1], _COALESCED_ROW), min(block)),
            default=None,
        )


class Convolution:
    """A filter, compiled once for inputs of any size.

    `weights` is (n_outputs, n_inputs / groups, *taps). Inputs are (n_images, n_inputs, *size), or
    (n_images, *size, n_inputs) with `channels_last`, and outputs likewise. Explicit `padding` lists
    every axis's start, then every axis's end. Padding is zeros, or the far side with `wrap`.
    `by_area` scales 3 x 3 taps at stride 2 by the share of the output texel that each covers.
    """

    def __init__(
        self,
        device: Device,
        weights: ArrayLike,
        biases: ArrayLike | None = None,
        *,
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        groups: int = 1,
        padding: Padding = "VALID",
        wrap: bool = False,
        channels_last: bool = False,
        by_area: bool = False,
    ) -> None:
        weights = np.asarray(weights, np.float32)
        if not 3 <= weights.ndim <= 5 or not weights.size:
            raise InputError(
                f"Convolution weights of shape {weights.shape} cannot be used.\n"
                "Give (outputs, inputs per group, taps...), with 1 to 3 axes of taps."
            )
        self._n_outputs, n_group_inputs, *taps = weights.shape
        self._n_inputs, self._groups = n_group_inputs * groups, groups
        ones = (1,) * len(taps)
        self._window = Window(tuple(taps), tuple(strides or ones), tuple(dilations or ones))
        self._padding, self._channels_last = padding, channels_last
        biases = np.asarray(np.zeros(self._n_outputs) if biases is None else biases, np.float32)
        self._check_settings(biases.shape)

        block = self._window.largest_block(device.adapter)
        self._block = block or (*ones[1:], _COALESCED_ROW)
        self._kernel = device.kernel(
            "convolve",
            full_subgroups=False,
            N_INVOCATIONS=math.prod(self._block),
            TILED=block is not None,
            WRAP=wrap,
            CHANNELS_LAST=channels_last,
            BY_AREA=by_area,
            **_by_axis("BLOCK_X BLOCK_Y BLOCK_Z", self._block),
            **_by_axis("TAPS_X TAPS_Y TAPS_Z", taps),
            **_by_axis("STRIDE_X STRIDE_Y STRIDE_Z", self._window.strides),
            **_by_axis("DILATION_X DILATION_Y DILATION_Z", self._window.dilations),
        )
        self._device = device
        self._weights, self._biases = device.upload(weights), device.upload(biases)

    def __call__(self, inputs: ArrayLike) -> NDArray[np.float32]:
        inputs = np.asarray(inputs, np.float32)
        shape = self.output_shape(inputs.shape)
        source, target = self._device.upload(inputs), self._device.buffer(4 * math.prod(shape))
        with self._device.commands() as commands:
            self.record(commands, source, inputs.shape, target)
        return target.read(np.float32, shape)

    def output_shape(self, shape: Shape) -> Shape:
        _, size = self._place(self._size(shape))
        n = self._n_outputs
        return (shape[0], *size, n) if self._channels_last else (shape[0], n, *size)

    def record(
        self,
        commands: Commands,
        source: Buffer,
        shape: Shape,
        target: Buffer,
        band: tuple[int, int] = (0, 0),
    ) -> Shape:
        """Filter `source`, of `shape`, into `target`, and return the shape that it then holds.

        `by_area` needs `band`: the target's first row in its image, and the source image's height.
        """
        size = self._size(shape)
        pads, target_size = self._place(size)
        blocks = [-(-n // side) for n, side in zip(target_size, self._block, strict=True)]
        commands.dispatch(
            self._kernel.bind(
                source=source, weights=self._weights, biases=self._biases, target=target
            ),
            flat_dispatch(shape[0] * self._n_outputs * math.prod(blocks)),
            n_images=shape[0],
            n_inputs=self._n_inputs,
            n_outputs=self._n_outputs,
            n_group_inputs=self._n_inputs // self._groups,
            n_group_outputs=self._n_outputs // self._groups,
            first_row=band[0],
            whole_height=band[1],
            **_by_axis("source_x source_y source_z", size),
            **_by_axis("target_x target_y target_z", target_size),
            **_by_axis("pad_x pad_y pad_z", pads, absent=0),
        )
        return self.output_shape(shape)

    def _size(self, shape: Shape) -> Shape:
        n_axes, channel_axis = len(self._window.taps), -1 if self._channels_last else 1
        if len(shape) != n_axes + 2 or shape[channel_axis] != self._n_inputs or 0 in shape:
            raise InputError(
                f"A convolution's input has shape {shape}.\nIts weights need images of "
                f"{n_axes} axes, with {self._n_inputs} channels on axis {channel_axis}."
            )
        return shape[1:-1] if self._channels_last else shape[2:]

    def _place(self, size: Shape) -> tuple[Shape, Shape]:
        """The padding at each axis's start, and the size of the output."""
        strides = np.array(self._window.strides)
        if not isinstance(self._padding, str):
            before, after = np.reshape(self._padding, (2, -1))
        elif self._padding == "VALID":
            before = after = np.zeros_like(strides)
        else:
            reach = self._window.reach(tuple(-(-np.array(size) // strides)))
            total = np.maximum(np.subtract(reach, size), 0)
            before = (total + (self._padding == "SAME_LOWER")) // 2
            after = total - before
        span = self._window.reach((1,) * len(size))
        slack = before + size + after - span
        if slack.min() < 0:
            raise InputError(
                f"A convolution's taps span {span}, but its input is only {size}.\nAdd padding."
            )
        return tuple(before.tolist()), tuple((slack // strides + 1).tolist())

    def _check_settings(self, bias_shape: Shape) -> None:
        window, padding, n_axes = self._window, self._padding, len(self._window.taps)
        needs = {
            f"{n_axes} strides and {n_axes} dilations, each 1 or more": all(
                len(steps) == n_axes and min(steps) > 0
                for steps in (window.strides, window.dilations)
            ),
            f"groups that divide its {self._n_outputs} outputs": (
                self._groups > 0 and self._n_outputs % self._groups == 0
            ),
            f"{self._n_outputs} biases": bias_shape == (self._n_outputs,),
            f"VALID, SAME_UPPER, SAME_LOWER or {2 * n_axes} pads of 0 or more": (
                padding in ("VALID", "SAME_UPPER", "SAME_LOWER")
                if isinstance(padding, str)
                else len(padding) == 2 * n_axes and min(padding) >= 0
            ),
        }
        if unmet := [need for need, is_met in needs.items() if not is_met]:
            raise InputError(f"This convolution needs {'; '.join(unmet)}.")


def _by_axis(names: str, values: Sequence[int], absent: int = 1) -> dict[str, int]:
    """The shader's three axes, which start from the innermost."""
    return dict(zip(names.split(), [*reversed(values), absent, absent], strict=False))

"""The engine for every other field: a dispatch for each layer, a chunk of the batch at a time."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from neuralpom.gpu import Buffer, Commands, Device
from neuralpom.nn.engine import Accumulator, Batch, Quantization, Resources, push_constants
from neuralpom.nn.field import Field
from neuralpom.nn.layered_passes import MAX_VALUES, Dispatch, Parts, Passes
from neuralpom.nn.layered_product import PADDING, padded
from neuralpom.nn.layout import Layout
from neuralpom.nn.paths import PORTABLE, KernelPath

_MAX_ROWS = 2**18
_MAX_CPU_ROWS = 2**13  # lavapipe silently leaves its loops after 65,535 iterations.
_MAX_WORKSPACE_BYTES = 1 << 30
_MIN_PART_ROWS = 128
_PARTS_BALANCE = 85


class LayeredEngine:
    def __init__(self, device: Device, field: Field, path: KernelPath) -> None:
        self.device, self.path = device, path
        # On both paths the product reads its weights in the portable order: plain rows.
        plain_rows = replace(PORTABLE, scalar=path.scalar)
        self.layout = Layout(field, plain_rows, [padded(width) for width in field.widths])
        self._predicting: tuple[object, list[Dispatch]] = (None, [])

    def accumulator(
        self, resources: Resources, batch_size: int, constants: Mapping[str, float], variant: str
    ) -> Accumulator:
        device, layout, n_rows = self.device, self.layout, self.chunk_rows(batch_size)
        passes = Passes(device, layout, self.path, n_rows, constants, training=True)
        parts = self._parts(n_rows)
        n_tallies = passes.n_workgroups(layout.field.n_outputs)
        partial_gradients = device.buffer(4 * parts.stride * parts.n_parts)
        tallies = device.buffer(8 * n_tallies)

        @lru_cache(maxsize=2)
        def bound_to(records: Buffer) -> list[Dispatch]:
            buffers = {"records": records, "parts": partial_gradients, "tallies": tallies}
            return list(passes.accumulate({**resources, **buffers}, parts, variant))

        def record(commands: Commands, batch: Batch, quantization: Quantization) -> None:
            _record_chunks(commands, bound_to(batch.records), batch, n_rows, quantization)

        return Accumulator(
            record, partial_gradients, parts.n_parts, parts.stride, tallies, n_tallies
        )

    def predict(
        self, commands: Commands, resources: Resources, batch: Batch, predictions: Buffer
    ) -> None:
        n_rows = self.chunk_rows(batch.n_records)
        buffers = {**resources, "records": batch.records, "predictions": predictions}
        if self._predicting[0] != (n_rows, buffers):
            constants = {"QUANTIZED": False}
            passes = Passes(self.device, self.layout, self.path, n_rows, constants, training=False)
            self._predicting = (n_rows, buffers), list(passes.predict(buffers))
        _record_chunks(commands, self._predicting[1], batch, n_rows, Quantization())

    def chunk_rows(self, n_records: int) -> int:
        """The size of the fewest equal chunks whose layers fit the device."""
        adapter, widths, n_bytes = (
            self.device.adapter,
            self.layout.widths,
            self.path.scalar.itemsize,
        )
        most = min(
            _MAX_CPU_ROWS if adapter.kind == "cpu" else _MAX_ROWS,
            # A learned norm's gradients are twice as wide as its layer.
            min(adapter.max_buffer // (2 * n_bytes), MAX_VALUES) // max(widths),
            min(adapter.memory // 8, _MAX_WORKSPACE_BYTES) // (2 * n_bytes * sum(widths)),
        )
        n_chunks = -(-n_records // max(most - most % PADDING, PADDING))
        return padded(-(-n_records // n_chunks))

    def _parts(self, n_rows: int) -> Parts:
        """Weight gradients are few tiles of great depth, so parts of it keep the GPU full."""
        adapter, stride = self.device.adapter, self.layout.part_stride(self.path)
        count = min(
            # More parts shorten the products, but give Adam more to add up.
            int(_PARTS_BALANCE * math.sqrt(n_rows / stride)),
            n_rows // _MIN_PART_ROWS,
            4 * adapter.n_multiprocessors,
            adapter.max_buffer // (4 * stride),
        )
        return Parts(max(count, 1), stride)


def _record_chunks(
    commands: Commands,
    dispatches: list[Dispatch],
    batch: Batch,
    n_rows: int,
    quantization: Quantization,
) -> None:
    for first in range(0, batch.n_records, n_rows):
        part = Batch(
            batch.records, batch.first_record + first, min(n_rows, batch.n_records - first)
        )
        chunk = push_constants(part, quantization) | {"first_in_batch": first}
        for bound, workgroups, push in dispatches:
            commands.dispatch_with(bound, workgroups, {**push, **chunk})

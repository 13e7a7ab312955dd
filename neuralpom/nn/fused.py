"""The engine for fields that fit in shared memory: one dispatch for a whole pass."""

from collections.abc import Mapping
from functools import cached_property, lru_cache

from neuralpom.gpu import BoundKernel, Buffer, Commands, Device, Kernel
from neuralpom.nn.engine import Accumulator, Batch, Quantization, Resources, push_constants
from neuralpom.nn.field import Field
from neuralpom.nn.layout import Layout
from neuralpom.nn.tables import field_constants
from neuralpom.nn.tiling import MAX_REGISTERS, Tiling

_TALLIES_PER_WORKGROUP = 2


class FusedEngine:
    def __init__(self, device: Device, field: Field, training: Tiling, predicting: Tiling) -> None:
        self.device, self.training, self.predicting = device, training, predicting
        self.layout = Layout(field, training.path, training.widths)
        self._bound: tuple[Resources, BoundKernel] | None = None

    def accumulator(
        self, resources: Resources, batch_size: int, constants: Mapping[str, float], variant: str
    ) -> Accumulator:
        layout, device = self.layout, self.device
        kernel = self._kernel(f"accumulate.{variant}", self.training, constants)
        # The order of the sums follows the count of workgroups, and a cache may lose statistics.
        n_registers = MAX_REGISTERS if constants["FIXED_POINT"] else _count_registers(kernel)
        n_workgroups = self.training.n_workgroups(device.adapter, batch_size, n_registers)
        part_stride = layout.part_stride(layout.path)
        partial_gradients = device.buffer(4 * part_stride * n_workgroups)
        n_tallies = _TALLIES_PER_WORKGROUP * n_workgroups
        tallies = device.buffer(8 * n_tallies)

        @lru_cache(maxsize=2)
        def bound_to(records: Buffer) -> BoundKernel:
            return kernel.bind(
                **resources, records=records, partial_gradients=partial_gradients, tallies=tallies
            )

        def record(commands: Commands, batch: Batch, quantization: Quantization) -> None:
            commands.dispatch_with(
                bound_to(batch.records), n_workgroups, push_constants(batch, quantization)
            )

        return Accumulator(record, partial_gradients, n_workgroups, part_stride, tallies, n_tallies)

    def predict(
        self, commands: Commands, resources: Resources, batch: Batch, predictions: Buffer
    ) -> None:
        kernel, adapter = self._predict_kernel, self.device.adapter
        # The partial gradients are declared with the fragments, but never written.
        outputs = dict.fromkeys(("predictions", "partial_gradients"), predictions)
        buffers = {**resources, **outputs, "records": batch.records}
        if self._bound is None or self._bound[0] != buffers:
            self._bound = buffers, kernel.bind(**buffers)
        count = self.predicting.n_workgroups(adapter, batch.n_records, _count_registers(kernel))
        commands.dispatch_with(self._bound[1], count, push_constants(batch, Quantization()))

    @cached_property
    def _predict_kernel(self) -> Kernel:
        name = f"predict.{self.layout.path.name}"
        return self._kernel(name, self.predicting, {"QUANTIZED": False})

    def _kernel(self, name: str, tiling: Tiling, constants: Mapping[str, float]) -> Kernel:
        constants = {**field_constants(self.layout.field), **tiling.constants(), **constants}
        name += tiling.variant_suffix
        return self.device.kernel(name, full_subgroups=tiling.path.is_matrix, **constants)


def _count_registers(kernel: Kernel) -> int:
    return kernel.statistics.get("Register Count") or MAX_REGISTERS

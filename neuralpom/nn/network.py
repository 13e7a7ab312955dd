"""A field's parameters on the GPU, with the kernels that run it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralpom.arrays import spans
from neuralpom.gpu import Buffer, Commands, Device
from neuralpom.gpu.memory import STAGING_BYTES
from neuralpom.nn.engine import Batch, Engine
from neuralpom.nn.field import Field, Parameters
from neuralpom.nn.fused import FusedEngine
from neuralpom.nn.layered import LayeredEngine
from neuralpom.nn.paths import PORTABLE, KernelPath
from neuralpom.nn.tables import field_tables
from neuralpom.nn.tuning import choose_tiling

_CHUNK_MULTIPLY_ADDS = 2**35  # Well inside a watchdog's 2 s, on any GPU.


def choose_engine(device: Device, field: Field, path: KernelPath) -> Engine:
    training = choose_tiling(device.adapter, field, path, training=True)
    predicting = choose_tiling(device.adapter, field, path, training=False)
    if training and predicting:
        return FusedEngine(device, field, training, predicting)
    return LayeredEngine(device, field, path)


class Network:
    def __init__(
        self,
        device: Device,
        field: Field,
        parameters: Parameters,
        path: KernelPath = PORTABLE,
    ) -> None:
        self.device, self.field, self.path = device, field, path
        self.engine = choose_engine(device, field, path)
        self.layout = self.engine.layout
        mlp, latents = self.layout.pack(parameters)
        arrays = {"parameters": mlp, "operands": self.layout.operands(mlp), "latents": latents}
        self.resources = {
            name: device.upload(array) for name, array in (arrays | field_tables(field)).items()
        }

    def read_parameters(self) -> Parameters:
        return self.layout.unpack(
            self.resources["parameters"].read(np.float32, self.layout.n_parameters),
            self.resources["latents"].read(np.float32, self.layout.n_latents),
        )

    def predict(self, commands: Commands, batch: Batch, predictions: Buffer) -> None:
        """Record the forward pass, which writes float32[n_records][n_outputs] to `predictions`."""
        self.engine.predict(commands, self.resources, batch, predictions)

    def predict_heads(self, records: NDArray[Any]) -> dict[str, NDArray[np.float32]]:
        return self.field.split_heads(self.predict_array(records))

    def predict_array(self, records: NDArray[Any]) -> NDArray[np.float32]:
        """(n_records, n_outputs), from host records that may stop after the last input column."""
        field, n_read = self.field, self.field.n_columns_read
        outputs = np.empty((len(records), field.n_outputs), np.float32)
        most = STAGING_BYTES // (4 * max(field.n_columns, field.n_outputs))
        most = max(1, min(most, len(records), _CHUNK_MULTIPLY_ADDS // self.layout.n_weights))
        staging = self.device.staging
        inputs = Buffer(self.device, 4 * most * field.n_columns)
        predictions = Buffer(self.device, 4 * most * field.n_outputs)
        for rows in spans(len(records), most):
            part = outputs[rows]
            staged = staging.view(np.float32, (len(part), field.n_columns))
            staged.fill(0)
            staged[:, :n_read] = records[rows, :n_read]
            with self.device.commands() as commands:
                commands.copy(staging, inputs, staged.nbytes)
                self.predict(commands, Batch(inputs, 0, len(part)), predictions)
                commands.copy(predictions, staging, part.nbytes)
            part[:] = staging.view(np.float32, part.shape)
        return outputs

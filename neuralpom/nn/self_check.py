"""Choosing the kernel path. Matrix hardware has shipped with wrong results, so it is checked."""

import logging
import zlib
from typing import Literal

import numpy as np

from neuralpom.cache import read_cached, write_cached
from neuralpom.errors import InputError
from neuralpom.gpu import Device
from neuralpom.gpu.kernels import shipped_spirv
from neuralpom.nn import reference
from neuralpom.nn.engine import Batch
from neuralpom.nn.field import Field, Grid, Head, columns
from neuralpom.nn.fragment_probe import probed_matrix_path
from neuralpom.nn.network import Network
from neuralpom.nn.paths import PORTABLE, KernelPath
from neuralpom.nn.plan import Plan
from neuralpom.nn.trainer import DroppedRecordsError, Trainer

Precision = Literal["auto", "fp16", "fp32"]

_TOLERANCE = 1e-2  # A sound device is within 2e-3, and a faulty one is nowhere near.


def choose_path(device: Device, precision: Precision = "auto") -> KernelPath:
    adapter = device.adapter
    # A CPU driver only emulates the matrices, more slowly than the portable path runs.
    worthwhile = adapter.matrix_shape is not None and adapter.kind != "cpu"
    if precision == "fp32" or (precision == "auto" and not worthwhile):
        return PORTABLE
    path = probed_matrix_path(device)
    # Only a pass is remembered, since a failure may have had another cause.
    kernel = zlib.crc32(
        shipped_spirv("accumulate.matrix") + shipped_spirv("predict.matrix_chained")
    )
    passed = f"{adapter.driver_id}/matrix-path-passed-{kernel:08x}"
    if read_cached(passed):
        return path
    if agrees_with_reference(device, path):
        write_cached(passed, b"yes")
        return path
    fault = f"The cooperative matrices of {adapter.name} give wrong results with this driver"
    if precision == "fp16":
        raise InputError(f'{fault}.\nUpdate the driver, or set train.precision to "auto".')
    logging.getLogger("neuralpom").warning("%s, so the portable path is used.", fault)
    return PORTABLE


def agrees_with_reference(device: Device, path: KernelPath) -> bool:
    field = Field(
        n_columns=8,
        grids=(Grid(width=4, height=4, channels=4),),
        inputs=columns(2, 3),
        hidden=(32,),
        heads=(Head(name="target", size=3, target_column=5),),
    )
    rng = np.random.default_rng(0)
    parameters = field.initial_parameters(0)
    parameters["grid0"][:] = rng.uniform(-1, 1, field.shapes["grid0"])
    records = rng.random((1000, field.n_columns), np.float32)
    network = Network(device, field, parameters, path)
    trainer = Trainer(network, Plan(1, len(records)))
    try:
        _, gradients = trainer.loss_and_gradients(Batch(device.upload(records), 0, len(records)))
    except DroppedRecordsError:
        return False
    _, expected = reference.loss_and_gradients(field, parameters, records)
    pairs = [(gradients[name], value) for name, value in expected.items()]
    pairs.append((network.predict_array(records), reference.predict(field, parameters, records)))
    return all(
        np.linalg.norm(actual - value) < _TOLERANCE * np.linalg.norm(value)
        for actual, value in pairs
    )

"""Timing the training kernels, or a model's exported shader."""

from collections.abc import Sequence

from neuralpom.api.models import ModelSource, open_dataset, open_material, open_model
from neuralpom.benchmarks import kernels
from neuralpom.benchmarks.shader import bench_model
from neuralpom.config import MAX_BATCH_SIZE, ConfigSource
from neuralpom.errors import InputError
from neuralpom.gpu import DeviceChoice, open_device
from neuralpom.models.kind import Figures
from neuralpom.nn.self_check import Precision, choose_path

_CPU_BATCH_SIZES = (4096,)


def bench(
    model: ModelSource | None = None,
    *,
    data: ConfigSource | None = None,
    precision: Precision = "auto",
    batch_sizes: Sequence[int] = (),
    untuned: bool = False,
    seconds: float = 0.25,
    device: DeviceChoice = None,
) -> Figures:
    """With a model, time its exported shader. Without, time each kernel row for about `seconds`."""
    if model is not None:
        if precision != "auto" or batch_sizes or untuned:
            raise InputError(
                "--precision, --batch-size and --untuned are for the training kernels.\n"
                "Leave out either them or the model."
            )
        opened = open_model(model)
        dataset = (open_dataset if opened.kind == "regression" else open_material)(opened, data)
        return bench_model(opened, open_device(device), dataset)
    if data is not None:
        raise InputError("--data is a model's material.\nName the model too, or leave it out.")
    if wrong := [size for size in batch_sizes if not 1 <= size <= MAX_BATCH_SIZE]:
        raise InputError(f"--batch-size {wrong[0]} is out of range.\nGive 1 to {MAX_BATCH_SIZE}.")

    gpu = open_device(device)
    timer = kernels.KernelBench(gpu, choose_path(gpu, precision), seconds)
    usual = _CPU_BATCH_SIZES if gpu.adapter.kind == "cpu" else kernels.BATCH_SIZES
    shapes = kernels.UNTUNED if untuned else kernels.TUNED + kernels.LARGE_GRID
    return {
        "device": gpu.adapter.name,
        "path": timer.path.name,
        "training": timer.training_table(shapes, batch_sizes or usual),
        **({} if untuned else {"inference": [timer.inference(it) for it in kernels.TUNED]}),
    }

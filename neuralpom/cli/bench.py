from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from neuralpom.cli.options import DataOption, DeviceOption, JsonOption
from neuralpom.cli.output import report


def bench(
    model: Annotated[
        Path | None, Argument(help="Time this model's exported shader instead of the kernels.")
    ] = None,
    data: DataOption = None,
    precision: Annotated[
        Literal["auto", "fp16", "fp32"], Option(help="fp16 is the matrix path, fp32 the portable.")
    ] = "auto",
    batch_sizes: Annotated[
        list[int] | None, Option("--batch-size", help="Replaces the usual sizes. May be repeated.")
    ] = None,
    untuned: Annotated[bool, Option("--untuned", help="Time other widths and depths.")] = False,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Time the training kernels, or a model's exported shader."""
    from neuralpom.api.bench import bench

    sizes = batch_sizes or ()
    figures = bench(
        model, data=data, precision=precision, batch_sizes=sizes, untuned=untuned, device=device
    )
    report(figures, as_json=as_json)

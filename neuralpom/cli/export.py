from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from neuralpom.cli.options import DataOption, DeviceOption, JsonOption
from neuralpom.cli.output import report_files


def export(
    model: Annotated[
        Path | None,
        Argument(metavar="[MODEL]", help="A model file or its folder; by default, the newest run."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", help="The folder; by default, export/FORMAT beside the model."),
    ] = None,
    format: Annotated[
        str | None,
        Option(
            "-f",
            "--format",
            help="glsl, hlsl, coopvec, web, godot, packed, raw or npz. By default, glsl for "
            "relief, raw for pom, packed for texture and npz for regression.",
        ),
    ] = None,
    name: Annotated[
        str | None,
        Option("--name", help="Write neural_NAME.* or NAME.ntex; by default, NAME is the kind."),
    ] = None,
    fp16: Annotated[bool, Option("--fp16", help="Run the network in half precision.")] = False,
    data: DataOption = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a model as shaders, a web page or plain arrays."""
    from neuralpom.api.export import export

    paths = export(model, output, format=format, name=name, fp16=fp16, data=data, device=device)
    report_files(paths, as_json=as_json)

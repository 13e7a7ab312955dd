from pathlib import Path
from typing import Annotated

from typer import Option

from neuralpom.cli.options import DataOption, DeviceOption, JsonOption, ModelArgument
from neuralpom.cli.output import report_files
from neuralpom.cli.startup import opening


def render(
    model: ModelArgument,
    output: Annotated[
        Path | None, Option("-o", "--output", help="The picture; by default beside the model.")
    ] = None,
    turntable: Annotated[
        bool, Option("--turntable", help="Circle the surface, in a .gif or .webp.")
    ] = False,
    maps: Annotated[
        Path | None, Option(help="A texture model whose maps shade the model's panel.")
    ] = None,
    pom_steps: Annotated[int, Option(help="The steps of the classical rival.")] = 32,
    width: Annotated[int | None, Option(help="Of each panel, in pixels.")] = None,
    distance: Annotated[float | None, Option(help="Of the camera, in tiles.")] = None,
    elevation: Annotated[float | None, Option(help="Of the camera, in degrees.")] = None,
    azimuth: Annotated[float | None, Option(help="Of the camera, in degrees.")] = None,
    light_elevation: Annotated[float | None, Option(help="In degrees.")] = None,
    light_azimuth: Annotated[float | None, Option(help="In degrees.")] = None,
    data: DataOption = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw a model beside the ground truth, with its error."""
    with opening(device):
        from neuralpom.api.render import render

    camera = {
        "distance": distance,
        "elevation": elevation,
        "azimuth": azimuth,
        "light_elevation": light_elevation,
        "light_azimuth": light_azimuth,
    }
    path = render(
        model,
        output,
        turntable=turntable,
        maps=maps,
        pom_steps=pom_steps,
        width=width,
        data=data,
        device=device,
        **{name: value for name, value in camera.items() if value is not None},
    )
    report_files([path], as_json=as_json)

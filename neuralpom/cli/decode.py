from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from neuralpom.cli.options import DeviceOption, JsonOption
from neuralpom.cli.output import report_files
from neuralpom.cli.startup import opening


def decode(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A texture model, its run's folder or a packed file.")
    ],
    output: Annotated[Path, Option("-o", "--output", help="The folder for the images.")] = Path(
        "decoded"
    ),
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Turn a texture model or a packed file back into images."""
    with opening(device):
        from neuralpom.api.decode import decode

    report_files(decode(model, output, device=device), as_json=as_json)

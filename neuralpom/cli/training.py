from pathlib import Path
from typing import Annotated

from typer import Option

from neuralpom.cli.options import DeviceOption, JsonOption, SetOption, SourceArgument
from neuralpom.cli.output import report


def train(
    source: SourceArgument,
    output: Annotated[Path | None, Option("-o", "--output", help="The run's folder.")] = None,
    overrides: SetOption = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a model, and write it to DIR/model.safetensors."""
    from neuralpom.api.training import train

    run = train(source, output, overrides=overrides or (), device=device)
    report(run.figures, as_json=as_json)

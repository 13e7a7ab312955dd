from pathlib import Path
from typing import Annotated

from typer import Option

from neuralpom.cli.options import DeviceOption, JsonOption, SetOption, SourceArgument
from neuralpom.cli.output import report


def train(
    source: SourceArgument,
    output: Annotated[
        Path | None,
        Option("-o", "--output", help="The run's folder; by default, a new one under runs/."),
    ] = None,
    overrides: SetOption = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from the checkpoint; with no -o, of the newest run.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the run in the folder that -o names.")
    ] = False,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a model, and write it to DIR/model.safetensors."""
    from neuralpom.runs.sharing import open_early

    open_early(device)  # The imports below take a good part of that time.

    from neuralpom.api.training import train
    from neuralpom.cli.progress import training_progress

    with training_progress() as on_progress:
        run = train(
            source,
            output,
            overrides=overrides or (),
            resume=resume,
            overwrite=overwrite,
            device=device,
            on_progress=on_progress,
        )
    report(run.figures, as_json=as_json)

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from neuralpom.cli.options import JsonOption
from neuralpom.cli.output import report


def export(
    model: Annotated[
        Path | None,
        Argument(metavar="[MODEL]", help="A model file or its folder; by default, the newest run."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", help="The folder; by default, export/FORMAT beside the model."),
    ] = None,
    format: Annotated[str | None, Option("--format", "-f", help="raw or npz.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a model as shaders, a web page or plain arrays."""
    from neuralpom.api.export import export

    paths = export(model, output, format=format)
    if as_json:
        report({"files": paths}, as_json=True)
    else:
        print(*paths, sep="\n")

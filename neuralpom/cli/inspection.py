from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from neuralpom.cli.options import JsonOption, SetOption
from neuralpom.cli.output import report, report_files


def inspect(
    path: Annotated[
        Path, Argument(help="A material folder, record file, config, model, run or packed file.")
    ],
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a material folder, record file or model holds."""
    from neuralpom.api.inspection import inspect

    result = inspect(path, overrides or ())
    if not as_json:
        result.pop("conventions", None)  # The decisions say the same in words.
        result["summary"] = "\n".join(result.pop("decisions", ()))
    report(result, as_json=as_json)


def init(
    folder: Annotated[Path, Argument(help="A material folder.")],
    output: Annotated[
        Path | None, Option("-o", "--output", help="The config to write. Default: NAME.toml")
    ] = None,
    overrides: SetOption = None,
    force: Annotated[bool, Option("--force", help="Replace a config that is there.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a commented config for a material folder."""
    from neuralpom.api.inspection import init

    report_files([init(folder, output, overrides or (), force=force)], as_json=as_json)

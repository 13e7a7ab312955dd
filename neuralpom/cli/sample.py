from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from neuralpom.cli.options import DeviceOption, JsonOption, SetOption
from neuralpom.cli.output import report_files
from neuralpom.cli.startup import opening


def sample(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A TOML config or a material folder.")],
    output: Annotated[Path, Option("-o", "--output", help="A .bin, .npy or .csv file.")],
    n_records: Annotated[int, Option("-n", help="How many records.")] = 1_000_000,
    overrides: SetOption = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Trace random rays into a material, and write them as pom records."""
    with opening(device):
        from neuralpom.api.sample import sample

    path = sample(source, n_records, output, overrides=overrides or (), device=device)
    report_files([path], as_json=as_json)

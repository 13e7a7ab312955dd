"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

SourceArgument = Annotated[
    Path, Argument(metavar="SOURCE", help="A TOML config, a material folder or a record file.")
]
ModelArgument = Annotated[
    Path, Argument(metavar="MODEL", help="A model file, its run's folder or a packed file.")
]
DeviceOption = Annotated[
    str | None, Option("--device", help="An index, a kind or part of a name from `devices`.")
]
JsonOption = Annotated[bool, Option("--json", help="Print the result as JSON.")]
SetOption = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a config key, as in train.steps=500."),
]
DataOption = Annotated[
    Path | None, Option("--data", help="The material or records, if not where they were trained.")
]

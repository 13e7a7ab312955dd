"""The command line: a thin layer over the Python API, which each command imports when it runs."""

import io
import logging
import sys
from importlib import import_module
from typing import Annotated

import typer

from neuralpom.errors import NeuralPomError

# Each command's module and function, in the order of `--help`.
_COMMANDS = {
    "train": "training.train",
    "export": "export.export",
    "eval": "models.evaluate",
    "render": "render.render",
    "predict": "models.predict",
    "decode": "decode.decode",
    "sample": "sample.sample",
    "inspect": "inspection.inspect",
    "init": "inspection.init",
    "batch": "batch.batch",
    "devices": "devices.devices",
    "bench": "bench.bench",
}

app = typer.Typer(
    help="Train neural parallax occlusion mapping and texture compression on any Vulkan GPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"neuralpom {version('neuralpom')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


for _name, _home in _COMMANDS.items():
    _module, _function = f"neuralpom.cli.{_home}".rsplit(".", 1)
    app.command(_name)(getattr(import_module(_module), _function))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Redirected, it may not take every file name.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("neuralpom")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="neuralpom")
    except NeuralPomError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)

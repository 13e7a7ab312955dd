import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from neuralpom.cli.options import JsonOption, SetOption
from neuralpom.cli.output import print_table, report
from neuralpom.errors import RunError

_COLUMNS = ("material", "status", "seconds", "summary")


def batch(
    root: Annotated[Path, Argument(metavar="ROOT", help="A folder of material folders.")],
    output: Annotated[Path, Option("-o", "--output", help="The folder for all the runs.")],
    config: Annotated[
        Path | None, Option("--config", help="A TOML config whose settings every material gets.")
    ] = None,
    overrides: SetOption = None,
    devices: Annotated[
        list[str] | None,
        Option("--device", help="A device to use, once for each; by default, every GPU."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Train every material under a folder that is new or has changed."""
    from neuralpom.api.batch import batch

    def announce(row: dict[str, Any], n_done: int, n_materials: int) -> None:
        print(f"[{n_done}/{n_materials}] {row['material']}: {row['status']}", file=sys.stderr)

    rows = batch(
        root,
        output,
        config=config,
        overrides=overrides or (),
        devices=devices or (),
        scheduler=scheduler,
        on_row=announce,
    )
    if as_json:
        report(rows, as_json=True)
    else:
        print_table("", [{key: row.get(key) for key in _COLUMNS} for row in rows])
    if n_failed := sum(row["status"] == "failed" for row in rows):
        raise RunError(
            f"{n_failed} of {len(rows)} materials failed, and the summary says why.\n"
            "Mend them and run this again: it trains only what is missing or changed."
        )

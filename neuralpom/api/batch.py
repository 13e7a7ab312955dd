"""Training every material of a library."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from neuralpom.config import Config, ConfigSource, load_config
from neuralpom.errors import InputError
from neuralpom.models.kind import load_kind
from neuralpom.runs.folder import claimed
from neuralpom.runs.library import Row, Task, check_summary_place, find_materials, write_summary
from neuralpom.runs.pools import run_locally, run_on_cluster
from neuralpom.runs.sharing import TURN_FILES
from neuralpom.runs.stopping import stop_on_signals


def batch(
    root: str | Path,
    output: str | Path,
    *,
    config: ConfigSource | None = None,
    overrides: Iterable[str] = (),
    devices: Sequence[str | int] = (),
    scheduler: str | None = None,
    on_row: Callable[[Row, int, int], None] | None = None,
) -> list[Row]:
    """Train each material under `root` that `output` lacks, or has from other maps or settings.

    Returns the rows of `output/summary.csv`, where a bad material has the status "failed".
    `on_row` gets each row as it comes, with the numbers of materials done and in all.
    """
    if scheduler and len(devices) > 1:
        raise InputError(
            "--scheduler takes one --device at most.\nSet NEURALPOM_DEVICE for each of its workers."
        )
    output = Path(output).absolute()
    shared = _shared_config(config or {}, overrides)
    device = str(devices[0]) if scheduler and devices else None
    tasks = [
        Task(name, _for_material(shared, folder), output, device)
        for name, folder in find_materials(Path(root), output).items()
    ]
    rows: list[Row] = []
    with stop_on_signals(), claimed(output):
        check_summary_place(output)
        results = run_on_cluster(tasks, scheduler) if scheduler else run_locally(tasks, devices)
        try:
            with closing(results):
                for row in results:
                    rows.append(row)
                    if on_row:
                        on_row(row, len(rows), len(tasks))
        finally:
            for lock in output.glob(TURN_FILES):
                lock.unlink(missing_ok=True)
        rows.sort(key=lambda row: row["material"])
        write_summary(output, rows)
    return rows


def _shared_config(source: ConfigSource, overrides: Iterable[str]) -> Config:
    """The settings for every material, checked here so that a typo fails once, not in each row."""
    config = load_config(source, [*overrides, "data.material=."])
    if config.kind == "regression":
        raise InputError(
            "A regression model is fitted to a table, not to a library of materials.\n"
            "Set model.kind to relief, pom or texture."
        )
    config.model_settings(load_kind(config.kind, config.origin).SETTINGS)
    return config


def _for_material(config: Config, folder: Path) -> Config:
    """Any map that `[data.maps]` names is sought in each material's own folder."""
    maps: Mapping[str, Any] = {
        role: file and folder / file.name for role, file in config.data.maps.items()
    }
    data = config.data.model_copy(update={"material": folder, "maps": maps})
    return replace(config, data=data, name=folder.name)

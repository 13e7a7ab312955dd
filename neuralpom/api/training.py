"""Training a model from a config, a material folder or a record file."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from neuralpom.config import ConfigSource, load_config
from neuralpom.errors import InputError
from neuralpom.gpu import DeviceChoice
from neuralpom.runs.folder import FolderInUseError, claimed, default_folder
from neuralpom.runs.job import TrainingJob
from neuralpom.runs.meter import OnProgress, Progress
from neuralpom.runs.run import Mode, Run, complete_run
from neuralpom.runs.sharing import open_early
from neuralpom.runs.stopping import stop_on_signals

__all__ = ["Progress", "Run", "train"]


def train(
    source: ConfigSource,
    output: str | Path | None = None,
    *,
    overrides: Iterable[str] = (),
    resume: bool = False,
    overwrite: bool = False,
    device: DeviceChoice = None,
    on_progress: OnProgress | None = None,
) -> Run:
    """Train a model and write it to the folder `output`, by default a new one under `runs/`.

    A folder that holds a run needs `resume` or `overwrite`. Ctrl-C and SIGTERM save a checkpoint,
    then raise KeyboardInterrupt and SystemExit.
    """
    if resume and overwrite:
        raise InputError("--resume keeps a run and --overwrite replaces it.\nGive only one.")
    mode: Mode = "resume" if resume else "overwrite" if overwrite else "new"
    config = load_config(source, overrides)
    with ExitStack() as stack:
        stack.callback(open_early(device).join)
        stop = stack.enter_context(stop_on_signals())
        if output is None and not resume:
            folder = _claim_new_folder(stack, config.name)
        else:
            folder = default_folder(config.name, newest=True) if output is None else Path(output)
            stack.enter_context(claimed(folder))
        return complete_run(TrainingJob(config, folder, stop, device, on_progress), mode)


def _claim_new_folder(stack: ExitStack, name: str) -> Path:
    while True:
        with suppress(FolderInUseError):  # Another run took this number a moment ago.
            folder = default_folder(name, newest=False)
            stack.enter_context(claimed(folder))
            return folder

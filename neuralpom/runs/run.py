"""A whole run in its folder: starting, resuming or recalling it, and writing what it leaves."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from neuralpom.data.images import write_image
from neuralpom.errors import InputError, RunError
from neuralpom.models.kind import Figures, Kind, load_kind
from neuralpom.models.model import CHECKPOINT_FILE, MODEL_FILE, Model, load_model, save_model
from neuralpom.runs.checkpoint import load_checkpoint
from neuralpom.runs.curves import draw_curves
from neuralpom.runs.folder import (
    LOSS_FILE,
    PREVIEW_FILE,
    RECORD_FILE,
    Record,
    read_record,
    run_files,
    write_record,
)
from neuralpom.runs.job import TrainingJob
from neuralpom.runs.recipe import Recipe

log = logging.getLogger("neuralpom")

Mode = Literal["new", "resume", "overwrite", "update"]
"""What to do about an earlier run. "update" resumes the same one, and overwrites any other."""

Outcome = Literal["trained", "retrained", "resumed", "unchanged"]

_ALL_TABLES = ("data", "model", "train")


@dataclass(frozen=True)
class Run:
    """A finished run. `path` is its model's file."""

    model: Model
    path: Path
    figures: Figures
    decisions: tuple[str, ...]
    """What was decided about the material's maps, in sentences."""
    outcome: Outcome


def complete_run(job: TrainingJob, mode: Mode) -> Run:
    """Leave a model in the job's folder, which the caller has claimed."""
    started = time.perf_counter()
    kind = load_kind(job.config.kind, job.config.origin)
    folder, checkpoint = job.folder, job.checkpoint_path
    record = _consult_earlier_run(job, kind, mode)
    if record and record.figures is not None:
        figures = record.figures | {"model": str(folder / MODEL_FILE)}
        return Run(load_model(folder), folder / MODEL_FILE, figures, record.decisions, "unchanged")
    outcome: Outcome = "retrained" if (folder / MODEL_FILE).exists() else "trained"
    if record or job.state.fits:
        outcome = "resumed"

    try:
        with ThreadPoolExecutor(1) as background, job:
            model = load_model(folder) if record else kind.train(job)
            training_seconds = job.end_training()
            model = model if record else _save(job, model)
            drawing = background.submit(_draw_losses, job)
            figures = kind.evaluate(model, job.device, job.dataset)
            preview = kind.preview(model, job.device, job.dataset)
            figures |= {
                "model": str(folder / MODEL_FILE),
                "device": job.device.adapter.name,
                "path": job.path.name,
                "samples": job.meter.n_samples,
                "gpu_seconds": job.meter.gpu_seconds,
                "training_seconds": training_seconds,
                "peak_gpu_bytes": job.device.peak_memory,
            }
    except (KeyboardInterrupt, SystemExit, RunError):
        if checkpoint.exists():
            log.warning("%s is saved. Add --resume to go on from it.", checkpoint)
        raise
    drawing.result()
    if preview is not None:
        write_image(folder / PREVIEW_FILE, preview)
    figures["seconds"] = time.perf_counter() - started
    write_record(folder, Record(recipe=job.recipe, decisions=job.map_decisions, figures=figures))
    checkpoint.unlink(missing_ok=True)
    return Run(
        model,
        folder / MODEL_FILE,
        figures,
        job.map_decisions,
        outcome,
    )


def _save(job: TrainingJob, model: Model) -> Model:
    folder, stop = job.folder, job.stop
    model = replace(
        model,
        data=job.config.data.model_dump(mode="json"),
        data_fingerprint=job.recipe.data_fingerprint,
    )
    with stop.held_back():
        # Whenever this dies, no record or picture stands beside another run's model.
        for name in (RECORD_FILE, LOSS_FILE, PREVIEW_FILE):
            (folder / name).unlink(missing_ok=True)
        save_model(model, folder / MODEL_FILE)
        write_record(folder, Record(recipe=job.recipe))
    stop.check()
    return model


def _draw_losses(job: TrainingJob) -> None:
    if curves := {name: fit.curve for name, fit in job.state.fits.items()}:
        write_image(job.folder / LOSS_FILE, draw_curves(curves))


def _consult_earlier_run(job: TrainingJob, kind: Kind, mode: Mode) -> Record | None:
    """Give `job` the folder's checkpoint, or return its model's record, as far as `mode` allows."""
    folder = job.folder
    present = run_files(folder)
    if mode == "overwrite" or not present:
        if mode == "resume":
            log.info("%s has no checkpoint, so the run starts from the beginning.", folder)
        return None
    if mode == "new" or not {MODEL_FILE, CHECKPOINT_FILE} & set(present):
        raise _occupied(folder, present)
    recipe = _recipe_before_training(job, kind)
    record = read_record(folder)
    if CHECKPOINT_FILE in present:
        earlier, checkpoint = load_checkpoint(job.checkpoint_path)
        if mode == "resume":
            _refuse_changes(folder, "cannot be resumed", recipe, earlier, ("data", "model"))
            for change in recipe.changes_since(earlier, ("train",)):
                log.warning("%s. That holds for the rest of the run.", change)
        if mode == "resume" or recipe == earlier:
            log.info("Resuming %s after %s samples.", folder, f"{checkpoint.n_samples:,}")
            job.resume_from(checkpoint)
            return None
    if mode == "update":
        return record if record and record.recipe == recipe else None
    if record is None:
        raise _occupied(folder, present)
    _refuse_changes(folder, "holds another, finished run", recipe, record.recipe, _ALL_TABLES)
    log.info("%s is already trained.", folder)
    return record


def _recipe_before_training(job: TrainingJob, kind: Kind) -> Recipe:
    if job.dataset.is_table:
        job.dataset.table(kind.RECORD_COLUMNS, used=())  # The kind checks the columns that it uses.
    return job.recipe


def _refuse_changes(
    folder: Path, verdict: str, recipe: Recipe, earlier: Recipe, tables: tuple[str, ...]
) -> None:
    if changes := recipe.changes_since(earlier, tables):
        raise InputError(
            f"{folder}: {verdict}: {'; '.join(changes)}.\n"
            "Give the data and settings that it had, or start again with another -o or with "
            "--overwrite in place of --resume."
        )


def _occupied(folder: Path, present: list[str]) -> InputError:
    if CHECKPOINT_FILE in present:
        what, fix = "an interrupted run", "Go on with --resume, start again with --overwrite, or"
    else:
        what = "a finished run" if MODEL_FILE in present else "files that a run would replace"
        fix = "Replace that with --overwrite, or"
    return InputError(
        f"{folder}: already holds {what} ({', '.join(present)}).\n{fix} choose another -o."
    )

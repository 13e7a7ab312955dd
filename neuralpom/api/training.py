"""Training a model from a config, a material folder or a record file."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from neuralpom.config import ConfigSource, load_config
from neuralpom.data.images import write_image
from neuralpom.files import prepare_folder
from neuralpom.gpu import Device
from neuralpom.models.kind import load_kind
from neuralpom.models.model import MODEL_FILE, Model, save_model
from neuralpom.runs.job import Progress, TrainingJob


@dataclass(frozen=True)
class Run:
    model: Model
    path: Path
    figures: dict[str, Any]


def train(
    source: ConfigSource,
    output: str | Path | None = None,
    *,
    overrides: Iterable[str] = (),
    device: str | int | Device | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Run:
    """Train a model and write it to the folder `output`, by default `runs/NAME`."""
    started = time.perf_counter()
    config = load_config(source, overrides)
    kind = load_kind(config.kind, config.origin)
    folder = Path("runs", config.name) if output is None else Path(output)
    prepare_folder(folder)
    job = TrainingJob(config, device, on_progress)
    model = replace(
        kind.train(job),
        data=config.data.model_dump(mode="json"),
        data_fingerprint=job.dataset.fingerprint,
    )
    save_model(model, folder / MODEL_FILE)
    figures = kind.evaluate(model, job.device, job.dataset)
    if (picture := kind.preview(model, job.device, job.dataset)) is not None:
        write_image(folder / "preview.png", picture)
    figures |= {
        "model": str(folder / MODEL_FILE),
        "device": job.device.adapter.name,
        "path": job.path.name,
        "samples": job.n_samples,
        "gpu_seconds": job.gpu_seconds,
        "seconds": time.perf_counter() - started,
        "peak_gpu_bytes": job.device.peak_memory,
    }
    return Run(model, folder / MODEL_FILE, figures)

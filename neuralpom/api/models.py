"""Using a trained model: opening it, running it and judging it."""

import logging
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from neuralpom.arrays import Floats, in_background
from neuralpom.config import ConfigSource, load_config
from neuralpom.data.columns import arrange
from neuralpom.data.dataset import Dataset
from neuralpom.data.record_files import check_finite, iter_chunks, open_records
from neuralpom.errors import InputError
from neuralpom.files import atomic_path, prepare_folder
from neuralpom.gpu import DeviceChoice, open_device
from neuralpom.models.kind import Figures, Predictor, load_kind
from neuralpom.models.model import MODEL_FILE, Model, load_model
from neuralpom.models.texture.packing import is_packed, load_packed

ModelSource = Model | str | Path

_N_CHUNKS_AT_ONCE = 4  # Enough for one submission to outweigh its cost.


def open_model(model: ModelSource) -> Model:
    """A model as it is, or from its file, its run's folder or a packed file."""
    if isinstance(model, Model):
        return model
    return load_packed(Path(model)) if is_packed(Path(model)) else load_model(model)


def beside(model: ModelSource, name: str) -> Path:
    """Where an output goes by default. Models that share a folder put their own names first."""
    place = Path() if isinstance(model, Model) else Path(model)
    if place.is_dir():
        return place / name
    return place.with_name(name if place.name == MODEL_FILE else f"{place.stem}-{name}")


def open_dataset(model: Model, data: ConfigSource | None) -> Dataset:
    """What the model was trained on or, with its other `[data]` settings, what `data` names."""
    table = {key: value for key, value in model.data.items() if value is not None}
    if data is not None:
        given = load_config(data).data
        for key in ("material", "records", "builtin"):
            table.pop(key, None)
        maps = table.pop("maps", {})
        if given.material:  # Named maps move with their folder.
            table["maps"] = {role: it and Path(it).name for role, it in maps.items()}
        # The ground truth must have the geometry that the model's outputs are in.
        own = {"depth_scale", "shadow_softness"} & table.keys()
        if model.data.get("material"):
            own |= {"height_convention", "normal_convention"}
        table |= given.model_dump(mode="json", exclude_defaults=True, exclude=own)
    elif not table:
        raise InputError("A packed file does not say where its source is.\nGive it with --data.")
    elif (place := table.get("material") or table.get("records")) and not Path(place).exists():
        raise InputError(
            f"{place}: the model was trained on this, but it is no longer there.\n"
            "Give its new place with --data."
        )
    dataset = Dataset(load_config({"data": table}).data)
    comparable = not dataset.is_table and not model.data.get("records")
    if comparable and model.data_fingerprint not in ("", dataset.fingerprint):
        logging.getLogger("neuralpom").warning(
            "%s differs from the material that the model was trained on.", dataset.material.origin
        )
    return dataset


def open_material(model: Model, data: ConfigSource | None) -> Dataset:
    """As `open_dataset`, for what draws a surface."""
    if data is None and model.data.get("records"):
        raise InputError(
            "This model was trained on records, so there is no surface to draw.\n"
            "Name the material that they came from with --data."
        )
    return open_dataset(model, data)


def predict(
    model: ModelSource,
    records: str | Path | NDArray[Any],
    output: str | Path | None = None,
    *,
    device: DeviceChoice = None,
) -> dict[str, Floats]:
    """One (n_records, size) array for each named output, also saved to the .npz file `output`."""
    model = open_model(model)
    kind = load_kind(model.kind)
    needed = kind.input_columns(model)
    if isinstance(records, str | Path):
        place, rows = Path(records), open_records(Path(records), kind.RECORD_COLUMNS, len(needed))
        rows = arrange(place, rows, model.details.get("named_inputs", {}))
    else:
        place, rows = Path("records"), np.asarray(records, np.float32)
    if rows.ndim != 2 or not len(rows) or rows.shape[1] <= max(needed):
        raise InputError(
            f"{place}: has shape {rows.shape}, but this model reads {max(needed) + 1} columns.\n"
            "Give one record a row, laid out like those that it was trained on."
        )
    check_finite(rows, place, needed)
    if output is not None:
        output = Path(output)
        if output.suffix.lower() != ".npz" or output.is_dir():
            raise InputError(f"{output}: predictions go to a .npz file.\nEnd the name in .npz.")
        prepare_folder(output.parent)
    predictions = _predict_in_chunks(kind.predictor(model, open_device(device)), rows)
    if output is not None:
        # Not numpy.savez, which would take an output named "file" for its own argument.
        with atomic_path(output) as scratch, ZipFile(scratch, "w") as archive:
            for name, array in predictions.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
    return predictions


def _predict_in_chunks(predictor: Predictor, records: Floats) -> dict[str, Floats]:
    """Only the outputs stay in memory. Each chunk's are filed while the GPU works on the next."""
    predictions: dict[str, Floats] = {}
    n_done = 0

    def file(outputs: dict[str, Floats]) -> None:
        nonlocal n_done
        for name, values in outputs.items():
            if name not in predictions:
                predictions[name] = np.empty((len(records), values.shape[1]), np.float32)
            predictions[name][n_done : n_done + len(values)] = values
        n_done += len(values)

    in_background(file, map(predictor, iter_chunks(records, _N_CHUNKS_AT_ONCE)))
    return predictions


def evaluate(
    model: ModelSource, *, data: ConfigSource | None = None, device: DeviceChoice = None
) -> Figures:
    """The model's error on rays, texels or records that it is judged by. See each kind's page."""
    model = open_model(model)
    dataset = open_dataset(model, data)
    return load_kind(model.kind).evaluate(model, open_device(device), dataset)

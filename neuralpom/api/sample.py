"""Ground-truth `pom` records, for training here or elsewhere."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from neuralpom.arrays import Floats, spans
from neuralpom.config import ConfigSource, load_config
from neuralpom.data.dataset import Dataset
from neuralpom.data.rays import CHUNK_RAYS, N_COLUMNS
from neuralpom.data.record_files import check_suffix, write_records
from neuralpom.errors import InputError
from neuralpom.files import prepare_folder
from neuralpom.gpu import DeviceChoice, open_device
from neuralpom.models.pom import PomSettings
from neuralpom.runs.stopping import stop_on_signals


def sample(
    source: ConfigSource,
    n_records: int,
    output: str | Path,
    *,
    overrides: Iterable[str] = (),
    device: DeviceChoice = None,
) -> Path:
    """Trace random rays into the material of `source`, and write a .bin, .npy or .csv file."""
    config, output = load_config(source, overrides), Path(output)
    if n_records < 1:
        raise InputError(f"Cannot write {n_records} records.\nAsk for 1 or more with -n.")
    # The config may be of any kind, and this is the only key of its model that shapes records.
    shaping = {key: value for key, value in config.model.items() if key == "normal_strength"}
    settings = replace(config, model=shaping).model_settings(PomSettings)
    check_suffix(output)
    dataset = Dataset(config.data)
    prepare_folder(output.parent)

    def traced() -> Iterator[Floats]:
        gpu = open_device(device)
        sampler = dataset.surface(gpu).sampler(settings.normal_strength)
        buffer = gpu.buffer(4 * N_COLUMNS * min(n_records, CHUNK_RAYS))
        for part in spans(n_records, CHUNK_RAYS):
            count = part.stop - part.start
            seed = zlib.crc32(f"{config.train.seed} sample {part.start}".encode())
            with gpu.commands() as commands:
                sampler(commands, buffer, count, seed)
            yield buffer.read(np.float32, (count, N_COLUMNS))

    with stop_on_signals():  # SIGTERM would leave a partial file of any size behind.
        write_records(output, traced(), n_records)
    return output

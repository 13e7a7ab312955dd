"""The data that a config names, opened once and on demand."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neuralpom.config import DataConfig
from neuralpom.data.material import Material, load_material
from neuralpom.data.record_files import (
    check_finite,
    open_records,
    records_fingerprint,
    release_pages,
)
from neuralpom.data.sources import MAX_VALIDATION_RECORDS, Source, held_out_rows, shuffled
from neuralpom.data.surface import Surface
from neuralpom.errors import InputError
from neuralpom.gpu import Device


class Table:
    """A record file, split into the rows to train on and the rows to judge by."""

    def __init__(self, records: NDArray[np.float32], validation_share: float) -> None:
        self.records = records
        self.held_out = held_out_rows(len(records), validation_share)

    @cached_property
    def fingerprint(self) -> str:
        return records_fingerprint(self.records)

    @property
    def source(self) -> Source:
        return shuffled(self.records, self.held_out)

    @property
    def validation(self) -> NDArray[np.float32]:
        """The held-out rows or, if there are none, the first training rows."""
        if not len(self.held_out):
            return self.records[:MAX_VALIDATION_RECORDS]
        parts = []
        for rows in np.array_split(self.held_out, 64):  # Scattered reads map the whole file in.
            parts.append(self.records[rows])
            release_pages(self.records)
        return np.concatenate(parts)

    def to_judge(self, trained_on: str) -> tuple[NDArray[np.float32], str]:
        """The rows for a model of the table with this fingerprint, and any word that names them."""
        if self.fingerprint != trained_on:
            return self.records, ""
        return self.validation, "held-out " if len(self.held_out) else "training "


class Dataset:
    def __init__(self, config: DataConfig) -> None:
        self.config = config
        self._table: Table | None = None
        self._checked: list[Sequence[int] | slice] = []
        self._surfaces: dict[object, Surface] = {}

    @property
    def is_table(self) -> bool:
        return self.config.records is not None

    @cached_property
    def material(self) -> Material:
        if self.is_table:
            raise InputError(
                f"{self.config.records}: holds records, but this needs a material's maps.\n"
                "Give a material folder instead."
            )
        return load_material(self.config)

    def surface(
        self, device: Device, *, mips: bool = False, maps: Material | None = None
    ) -> Surface:
        """Training, judging and the preview all get the same one, so its maps are made once."""
        if (key := (device, mips, maps)) not in self._surfaces:
            geometry = self.config.depth_scale, self.config.shadow_softness
            self._surfaces[key] = Surface(device, self.material, *geometry, mips=mips, maps=maps)
        return self._surfaces[key]

    def table(self, n_columns: int | None, used: Sequence[int] | slice = slice(None)) -> Table:
        """The record file, with `open_records`' meaning of `n_columns`, and `used` all finite."""
        path = self.config.records
        if path is None:
            raise InputError(
                "This kind of model is fitted to a table, not to a material.\n"
                "Set data.records to a .csv or .npy file."
            )
        if self._table is None:
            self._table = Table(open_records(path, n_columns), self.config.validation_share)
        if used not in self._checked:
            check_finite(self._table.records, path, used)
            self._checked.append(used)
        return self._table

    @property
    def fingerprint(self) -> str:
        """Of the material, or of the table once it has been opened."""
        if self._table is None:
            return self.material.fingerprint
        return self._table.fingerprint

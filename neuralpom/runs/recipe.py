"""What went into a run, for telling whether a later command asks for the same one."""

import json
from typing import Any, Self

from neuralpom.config import Config
from neuralpom.data.dataset import Dataset
from neuralpom.nn.field import Description

# The fingerprint stands for the paths, so the data may move.
_PATHS = {"material", "records", "maps"}


class Recipe(Description):
    data_fingerprint: str
    settings: dict[str, Any]
    """Every key that bears on the model, under names such as "train.steps"."""

    @classmethod
    def of(cls, config: Config, dataset: Dataset) -> Self:
        tables = {
            "data": config.data.model_dump(exclude=_PATHS),
            "model": {**config.model, "kind": config.kind},
            "train": config.train.model_dump(exclude={"checkpoint_seconds"}),
        }
        settings = {
            f"{name}.{key}": value for name, table in tables.items() for key, value in table.items()
        }
        as_stored = json.loads(json.dumps(settings, default=str))
        return cls(data_fingerprint=dataset.fingerprint, settings=as_stored)

    def changes_since(self, earlier: Self, tables: tuple[str, ...]) -> list[str]:
        """A phrase for each difference in some of the tables "data", "model" and "train"."""
        changes = [
            f"{key} was {earlier._shown(key)} and is now {self._shown(key)}"
            for key in sorted(self.settings | earlier.settings)
            if key.startswith(tables) and self.settings.get(key) != earlier.settings.get(key)
        ]
        if "data" in tables and self.data_fingerprint != earlier.data_fingerprint:
            changes.insert(0, "the data is different")
        return changes

    def _shown(self, key: str) -> str:
        value = self.settings.get(key)
        return "left out" if value is None else json.dumps(value)

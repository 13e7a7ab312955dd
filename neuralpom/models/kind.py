"""What a model kind offers, and what a training run offers it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Literal, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import Field as Limits

from neuralpom.arrays import Floats
from neuralpom.config import Config, Settings, suggest
from neuralpom.data.dataset import Dataset
from neuralpom.data.sources import Source
from neuralpom.errors import InputError
from neuralpom.gpu import Device
from neuralpom.models.model import Model
from neuralpom.nn.field import Field, Norm, Parameters
from neuralpom.nn.paths import KernelPath
from neuralpom.nn.plan import Plan

KINDS = ("pom", "relief", "texture", "regression")

Json = TypeVar("Json")
Figures = dict[str, Any]
"""Named numbers as JSON. A list of dicts, or a dict of dicts, prints as a table."""
Predictor = Callable[[Floats], dict[str, Floats]]
"""Turns a chunk of records into an (n_records, size) array for each named output."""


class NormSettings(Settings):
    """The `[model]` keys that normalise the hidden layers."""

    norm: Literal["none", "layer", "rms"] = "none"
    norm_affine: bool = True
    norm_epsilon: float = Limits(default=1e-5, gt=0)

    @property
    def field_norm(self) -> Norm | None:
        if self.norm == "none":
            return None
        return Norm(kind=self.norm, affine=self.norm_affine, epsilon=self.norm_epsilon)


class Job(Protocol):
    """A training run. On resuming, a kind's `train` runs again, and finished work is recalled."""

    @property
    def config(self) -> Config: ...

    @property
    def dataset(self) -> Dataset: ...

    @property
    def device(self) -> Device:
        """Opened on first use, so check the input before asking for it."""

    @property
    def path(self) -> KernelPath: ...

    def expect(self, n_samples: int) -> None:
        """Say how many samples all the fits will take together, for the time left."""

    def fit(
        self, name: str, field: Field, source: Source, plan: Plan, start: Parameters | None = None
    ) -> Parameters:
        """Train one field, from `start` if given. Quantised grids come back rounded."""

    def decide(self, name: str, choose: Callable[[], Json]) -> Json:
        """Make a choice once, and remember it as JSON. Fits within `choose` are trials."""


class Kind(Protocol):
    """The module `neuralpom.models.NAME`."""

    SETTINGS: type[Settings]
    """The keys of its `[model]` table."""
    RECORD_COLUMNS: int | None
    """The width of the records that `predict` takes, as `open_records` means it."""

    def train(self, job: Job) -> Model: ...

    def input_columns(self, model: Model) -> list[int]:
        """The columns that `predict` reads."""

    def predictor(self, model: Model, device: Device) -> Predictor: ...

    def evaluate(self, model: Model, device: Device, dataset: Dataset) -> Figures:
        """Figures on data that training never saw. "summary" is one sentence for people."""

    def preview(self, model: Model, device: Device, dataset: Dataset) -> NDArray[np.uint8] | None:
        """A small RGB picture to leave beside the model, if there is anything to show."""


def load_kind(name: str, origin: str = "The model") -> Kind:
    if name not in KINDS:
        raise InputError(f"{origin}: model.kind = {name!r} is unknown.\n{suggest(name, KINDS)}")
    return cast(Kind, import_module(f"neuralpom.models.{name}"))

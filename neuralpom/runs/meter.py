"""How far a run has come, and how fast."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """The field being fitted and its latest loss. The counts are of the whole run."""

    field: str
    loss: float
    n_samples: int
    n_expected: int
    samples_per_second: float

    @property
    def seconds_left(self) -> float:
        return (self.n_expected - self.n_samples) / self.samples_per_second


OnProgress = Callable[[Progress], None]


class Meter:
    def __init__(self, on_progress: OnProgress | None) -> None:
        self.n_samples = self.n_expected = 0
        self.gpu_seconds = 0.0
        self._on_progress = on_progress
        self._first: tuple[int, float] | None = None

    def add(self, field: str, loss: float, n_samples: int, gpu_seconds: float) -> None:
        self.n_samples += n_samples
        self.gpu_seconds += gpu_seconds
        now = time.perf_counter()
        # The rate is by the wall clock, from after the first step, in which drivers compile.
        if self._first:
            rate = (self.n_samples - self._first[0]) / (now - self._first[1])
        else:
            self._first, rate = (self.n_samples, now), n_samples / max(gpu_seconds, 1e-9)
        if self._on_progress:
            expected = max(self.n_expected, self.n_samples)
            self._on_progress(Progress(field, loss, self.n_samples, expected, rate))

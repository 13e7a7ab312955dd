"""Ctrl-C and SIGTERM, held back while there is something to save first."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class Stop:
    """A request to stop. It raises what Python's convention has for its signal."""

    def __init__(self) -> None:
        self._signal: int | None = None
        self._n_holds = 0

    @property
    def requested(self) -> bool:
        return self._signal is not None

    def request(self, number: int = signal.SIGTERM) -> None:
        self._signal = self._signal or number

    def check(self) -> None:
        if self._signal == signal.SIGINT:
            raise KeyboardInterrupt
        if self._signal:
            raise SystemExit(128 + self._signal)

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """Within this, a signal only sets `requested`."""
        self._n_holds += 1
        try:
            yield
        finally:
            self._n_holds -= 1

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        # Launchers pass on a signal that the whole group already got. It must not cut a save short.
        is_first = not self.requested
        self.request(number)
        if is_first and not self._n_holds:
            self.check()


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """Python gives signals to the main thread alone, so in another one nothing is caught."""
    stop = Stop()
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    earlier = {number: signal.signal(number, stop._on_signal) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)

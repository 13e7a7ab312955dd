"""Opening a GPU takes about as long as a command's imports, so the two go side by side."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def opening(device: str | None) -> Iterator[None]:
    """Open the device while the block runs, which must not use it."""
    from neuralpom.runs.sharing import open_early

    thread = open_early(device)
    yield
    thread.join()

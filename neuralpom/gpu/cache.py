"""What is slow to make and safe to lose: compiled pipelines and self-check results."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from neuralpom.errors import RunError
from neuralpom.files import write_bytes
from neuralpom.gpu.adapters import Adapter


def _path(adapter: Adapter, name: str) -> Path:
    root = os.environ.get("NEURALPOM_CACHE") or user_cache_path("neuralpom")
    return Path(root, adapter.driver_id, name)


def read_cached(adapter: Adapter, name: str) -> bytes | None:
    with suppress(OSError):
        return _path(adapter, name).read_bytes()
    return None


def write_cached(adapter: Adapter, name: str, content: bytes) -> None:
    path = _path(adapter, name)
    with suppress(OSError, RunError):  # A read-only home costs time, nothing else.
        path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, content)

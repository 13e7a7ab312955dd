"""What is slow to make and safe to lose: compiled pipelines, self-check results and three.js."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from neuralpom.errors import RunError
from neuralpom.files import write_bytes


def _path(name: str) -> Path:
    return Path(os.environ.get("NEURALPOM_CACHE") or user_cache_path("neuralpom"), name)


def read_cached(name: str) -> bytes | None:
    with suppress(OSError):
        return _path(name).read_bytes()
    return None


def write_cached(name: str, content: bytes) -> None:
    path = _path(name)
    with suppress(OSError, RunError):  # A read-only home costs time, nothing else.
        path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, content)

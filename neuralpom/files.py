"""Writing files so that a crash or a full disk never leaves half of one, and hashing them."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from neuralpom.errors import InputError, RunError


def prepare_folder(folder: Path) -> None:
    """Create `folder` and prove that it takes files, before any work is spent."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write to this folder ({error.strerror}).\n"
            "Choose another place with -o."
        ) from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` once the block succeeds."""
    scratch = path.with_name(f".{path.stem[:48]}.{os.getpid()}.partial{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise RunError(
            f"{path}: could not be written ({error.strerror or error}).\n"
            "Free some space or choose another place. Any earlier file there is unchanged."
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def file_digest(path: Path) -> str:
    """The content's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

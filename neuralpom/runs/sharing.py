"""Overlapping the host's work with the GPU's: opening a device early, and taking turns on one."""

import platform
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from neuralpom.errors import NeuralPomError
from neuralpom.gpu import Device, DeviceChoice, open_device

DEVICE_LOCK = Lock()
"""Held by the one thread of this process that may use Vulkan."""

TURN_FILES = ".gpu-*.lock"


def open_early(choice: DeviceChoice) -> Thread:
    """Start opening a device, which takes most of a second. Its first user meets any error."""

    def open_quietly() -> None:
        with DEVICE_LOCK, suppress(NeuralPomError):
            open_device(choice)

    thread = Thread(target=open_quietly)
    thread.start()
    return thread


def wait_for_turn(folder: Path, device: Device) -> AbstractContextManager[Any]:
    """Of the processes that name `folder`, one trains on a GPU while the others read and write."""
    from filelock import FileLock

    name = TURN_FILES.replace("*", f"{platform.node()}-{device.adapter.index}")
    return FileLock(folder / name).acquire(poll_interval=0.005)

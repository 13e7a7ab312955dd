"""A worker process: pickled tasks in, rows out. It saves and exits when its input closes."""

import os
import pickle
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread

from neuralpom.runs.library import Task, train_material
from neuralpom.runs.stopping import Stop, stop_on_signals


def serve() -> None:
    tasks: SimpleQueue[Task | None] = SimpleQueue()
    requests, rows = os.dup(0), os.dup(1)
    # On Windows, loading a library can deadlock while a thread waits on standard input.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # Whatever a driver prints must not end up among the rows.
    with (
        suppress(BrokenPipeError, KeyboardInterrupt),
        os.fdopen(rows, "wb") as replies,
        stop_on_signals() as stop,
    ):
        Thread(target=_listen, args=(requests, tasks, stop), daemon=True).start()
        for task in iter(tasks.get, None):
            pickle.dump(train_material(task, stop), replies)
            replies.flush()


def _listen(descriptor: int, tasks: SimpleQueue[Task | None], stop: Stop) -> None:
    try:
        with suppress(EOFError), os.fdopen(descriptor, "rb") as requests:
            while True:
                tasks.put(pickle.load(requests))
    finally:
        stop.request()
        tasks.put(None)


if __name__ == "__main__":
    serve()

"""Where tasks run: in processes on this machine's GPUs, or on a Dask cluster."""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from queue import SimpleQueue
from threading import Lock

from neuralpom.errors import InputError, RunError
from neuralpom.gpu import Adapter, list_adapters
from neuralpom.gpu.adapters import choose_adapter
from neuralpom.models.model import MODEL_FILE
from neuralpom.runs.library import Row, Task, failure, train_material

log = logging.getLogger("neuralpom")

Rows = Generator[Row, None, None]
"""A row for each task, as they end. Closing it stops the rest."""

_CONNECT_SECONDS = 10
_ATTEMPTS = 2
_MOST_PROCESSES = 3
_GPU_BYTES_PER_PROCESS = 5 << 30


def run_locally(tasks: Sequence[Task], devices: Sequence[str | int]) -> Rows:
    """On the named devices or, by default, on all of the best kind."""
    adapters = list(dict.fromkeys(map(choose_adapter, devices))) or _best_adapters()
    places = [it for rank in range(_MOST_PROCESSES) for it in adapters if rank < _n_processes(it)]
    workers = [_Worker(adapter) for adapter in places[: len(tasks)]]
    idle: SimpleQueue[_Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(task: Task) -> Row:
        worker = idle.get()
        try:
            return worker.run(task)
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(len(workers))
    try:
        for future in as_completed([pool.submit(run, task) for task in tasks]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for process in [worker.dismiss() for worker in workers]:
            if process:
                process.wait()


def _n_processes(adapter: Adapter) -> int:
    """One trains while the others read the next maps or judge the last model, if memory allows."""
    return max(1, adapter.memory // _GPU_BYTES_PER_PROCESS) if adapter.kind == "discrete" else 1


def _best_adapters() -> list[Adapter]:
    adapters = list_adapters()
    best = [adapter for adapter in adapters if adapter.kind == adapters[0].kind]
    return best[:1] if best[0].kind == "cpu" else best


class _Worker:
    """A process of worker.py, which is started again if it dies.

    `multiprocessing` would run the caller's script again in it, and leave it behind after kill -9.
    """

    def __init__(self, adapter: Adapter) -> None:
        self._device = str(adapter.index)
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._is_dismissed = Lock(), False

    def run(self, task: Task) -> Row:
        code = 0
        for _ in range(_ATTEMPTS):
            with self._lock:
                if self._is_dismissed:
                    break
                process = self._process = self._process or _start_worker()
            assert process.stdin and process.stdout
            with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
                pickle.dump(replace(task, device=self._device), process.stdin)
                process.stdin.flush()
                row: Row = pickle.load(process.stdout)
                return row
            code, self._process = process.wait(), None
        return failure(task, RunError(f"Its worker died twice, with exit status {code}."))

    def dismiss(self) -> "subprocess.Popen[bytes] | None":
        with self._lock, suppress(OSError):
            self._is_dismissed, process = True, self._process
            if process and process.stdin:
                process.stdin.close()
        return process


def _start_worker() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "neuralpom.runs.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C reaches it through `dismiss`, not as a death.
    )


def run_on_cluster(tasks: Sequence[Task], address: str) -> Rows:
    """Dask gives a dead worker's task to another one, which resumes it from its checkpoint."""
    try:
        distributed = import_module("distributed")
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask, which is not installed.\n"
            'In the project\'s folder, run: pip install ".[cluster]"'
        ) from error
    try:
        distributed.comm.resolve_address(address)  # A client that fails on this hangs at exit.
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler {address}: no Dask scheduler answers there ({error}).\n"
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error
    with distributed.utils.silence_logging_cmgr(logging.CRITICAL), client:
        if not client.nthreads():
            log.warning("%s has no workers yet. Waiting for one.", address)
        futures = dict(zip(client.map(train_material, tasks, pure=False), tasks, strict=True))
        for future in distributed.as_completed(futures, loop=client.loop):
            task = futures[future]
            try:
                row = future.result()
                if (
                    row["status"] != "failed"
                    and not (task.output / task.name / MODEL_FILE).exists()
                ):
                    raise RunError(f"Its worker wrote to another {task.output}. Share that folder.")
            except distributed.CancelledError as error:
                raise RunError(
                    f"The scheduler at {address} was lost, or cancelled the batch.\n"
                    "Start it and run this again: finished materials are kept."
                ) from error
            except Exception as error:
                row = failure(task, error)
            yield row

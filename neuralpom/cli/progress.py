"""Progress on standard error: a live bar on a terminal, and a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import cache

from neuralpom.runs.meter import OnProgress, Progress

_SECONDS_BETWEEN_LINES = 10


def describe(progress: Progress) -> str:
    rate = progress.samples_per_second
    speed = f"{rate / 1e6:,.1f}M" if rate >= 1e6 else f"{rate / 1e3:.1f}k"
    left = timedelta(seconds=round(progress.seconds_left))
    return f"loss {progress.loss:.4g}, {speed} samples/s, {left} left"


@contextmanager
def training_progress() -> Iterator[OnProgress]:
    with ExitStack() as stack:
        # It starts with the first step, below the messages and never before an input error.
        start: Callable[[], OnProgress] = cache(
            lambda: stack.enter_context(_live_bar() if sys.stderr.isatty() else _log_lines())
        )
        yield lambda progress: start()(progress)


@contextmanager
def _log_lines() -> Iterator[OnProgress]:
    due = time.monotonic() + 1  # By then the rate means something.
    latest: list[Progress] = []

    def flush() -> None:
        for progress in latest:
            percent = 100 * progress.n_samples // progress.n_expected
            print(f"{progress.field}: {percent}%, {describe(progress)}", file=sys.stderr)
        latest.clear()

    def show(progress: Progress) -> None:
        nonlocal due
        latest[:] = [progress]
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            flush()

    yield show
    flush()


@contextmanager
def _live_bar() -> Iterator[OnProgress]:
    from rich import progress as rich
    from rich.console import Console

    bar = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(bar_width=20),
        rich.TaskProgressColumn(),
        rich.TextColumn("{task.fields[details]}", markup=False),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
    )
    task = bar.add_task("", details="")

    def show(progress: Progress) -> None:
        bar.update(
            task,
            description=progress.field,
            completed=progress.n_samples,
            total=progress.n_expected,
            details=describe(progress),
        )

    with bar, ExitStack() as stack:
        # Rich has replaced sys.stderr with a stream that prints above the bar.
        for handler in logging.getLogger("neuralpom").handlers:
            if isinstance(handler, logging.StreamHandler):
                stack.callback(handler.setStream, handler.stream)
                handler.setStream(sys.stderr)
        yield show

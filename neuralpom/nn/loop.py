"""The training loop: many steps a submission, the next one recorded while the last one runs."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from neuralpom.gpu import Commands
from neuralpom.gpu.memory import MappedBuffer
from neuralpom.nn.engine import Batch
from neuralpom.nn.trainer import MAX_STEPS_PER_SUBMISSION, Trainer

Feed = Callable[[Commands, int], Batch]
"""Records whatever makes a step's batch. The batch depends on the step alone, so runs resume."""

# Far below the 2 s after which drivers reset the GPU, and short enough for a lively progress bar.
SUBMISSION_SECONDS = 0.04


def next_submission_size(n_steps: int, seconds: float) -> int:
    """From the last one's size and time. It grows gently, since only some steps make records."""
    fitting = int(n_steps * SUBMISSION_SECONDS / max(seconds, 1e-6))
    return max(1, min(fitting, 2 * n_steps, MAX_STEPS_PER_SUBMISSION))


def run_steps(
    trainer: Trainer,
    feed: Feed,
    first_step: int = 0,
    *,
    on_losses: Callable[[NDArray[np.float32], float], None] = lambda losses, seconds: None,
    should_pause: Callable[[], bool] = lambda: False,
) -> int:
    """Train to the plan's end or until `should_pause`, and return the number of steps then done.

    `on_losses` gets each submission's mean losses and its GPU time. The GPU is idle on return.
    """
    device, n_steps = trainer.network.device, trainer.plan.steps
    mailboxes = deque(MappedBuffer(device, trainer.reports.n_bytes) for _ in range(2))
    running: deque[tuple[Commands, MappedBuffer, int]] = deque()
    step, size, pausing = first_step, 1, False
    while running or (step < n_steps and not pausing):
        if step < n_steps and not pausing and mailboxes:
            commands, mailbox, count = device.commands(), mailboxes.pop(), min(size, n_steps - step)
            for index in range(count):
                trainer.step(commands, feed(commands, step + index), step + index, index)
            commands.copy(trainer.reports, mailbox, 8 * count)
            running.append((commands.submit(), mailbox, count))
            step += count
        else:
            commands, mailbox, count = running.popleft()
            seconds = commands.wait()
            on_losses(trainer.mean_losses(mailbox.view(np.float32, (count, 2))), seconds)
            mailboxes.append(mailbox)
            size = next_submission_size(count, seconds)
            pausing = pausing or should_pause()
    return step

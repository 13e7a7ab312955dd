"""Time one training step of a 784-256-256-10 MLP here and in PyTorch, which must be installed.

A step is forward, a squared-error loss, backward and Adam, on a batch that is already on the GPU.
Times are by the wall clock, so each side pays for its Python.
"""

import argparse
import time
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from neuralpom.gpu import Device, open_device
from neuralpom.nn.engine import Batch
from neuralpom.nn.field import Field, Head, columns
from neuralpom.nn.loop import run_steps
from neuralpom.nn.network import Network
from neuralpom.nn.plan import Plan
from neuralpom.nn.self_check import Precision, choose_path
from neuralpom.nn.trainer import Trainer

FIELD = Field(
    n_columns=794,
    inputs=columns(0, 784),
    hidden=(256, 256),
    activation="relu",
    heads=(Head(name="digit", size=10, target_column=784),),
)
LEARNING_RATE = 1e-4
EAGER_STEPS = 100


def seconds_per_step(run: Callable[[], object], n_steps: int) -> float:
    """The better of two runs, so the first can warm up."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times) / n_steps


def time_neuralpom(
    device: Device, records: np.ndarray, precision: Precision, n_steps: int
) -> float:
    network = Network(device, FIELD, FIELD.initial_parameters(0), choose_path(device, precision))
    trainer = Trainer(network, Plan(n_steps, len(records), LEARNING_RATE))
    batch = Batch(device.upload(records), 0, len(records))
    return seconds_per_step(lambda: run_steps(trainer, lambda commands, step: batch), n_steps)


def time_pytorch(records: np.ndarray, precision: Precision, n_steps: int) -> tuple[float, float]:
    """Eagerly, and replayed as a CUDA graph. It is spared loss scaling and logging."""
    import torch

    layers = [it for n in pairwise(FIELD.widths) for it in (torch.nn.Linear(*n), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers[:-1]).cuda()
    adam = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True, capturable=True)
    inputs, targets = (it.contiguous() for it in torch.tensor(records).cuda().split([784, 10], 1))

    def step() -> None:
        adam.zero_grad()
        with torch.autocast("cuda", enabled=precision == "fp16", cache_enabled=False):
            loss = torch.nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        adam.step()

    def repeat(call: Callable[[], None], count: int) -> None:
        for _ in range(count):
            call()
        torch.cuda.synchronize()

    with torch.cuda.stream(torch.cuda.Stream()):
        eager = seconds_per_step(lambda: repeat(step, EAGER_STEPS), EAGER_STEPS)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step()
    return eager, seconds_per_step(lambda: repeat(graph.replay, n_steps), n_steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[128, 1024, 8192, 65536])
    arguments, device = parser.parse_args(), open_device()
    print(f"Microseconds a step on {device.adapter.name}")
    print("precision    batch  neuralpom    PyTorch  as a graph")
    for batch_size in arguments.batch_sizes:
        records = np.random.default_rng(0).random((batch_size, FIELD.n_columns), np.float32)
        n_steps = min(1000, max(EAGER_STEPS, 2**23 // batch_size))
        for precision in ("fp32", "fp16"):
            ours = time_neuralpom(device, records, precision, n_steps)
            times = (ours, *time_pytorch(records, precision, n_steps))
            print(f"{precision:9} {batch_size:8}", *(f"{1e6 * it:10.0f}" for it in times))


if __name__ == "__main__":
    main()

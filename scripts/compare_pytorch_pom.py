"""Time the `pom` field's fp32 training step here and in PyTorch, which must be installed.

PyTorch gets torch.compile for the forward and backward passes, fused Adam, and on a GPU a replayed
CUDA graph. TF32 is off, as it is by default. Both sides take uniformly random records.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch

from neuralpom.benchmarks.kernels import TUNED, KernelBench
from neuralpom.gpu import open_device
from neuralpom.nn import reference
from neuralpom.nn.field import Field
from neuralpom.nn.paths import PORTABLE
from neuralpom.nn.plan import WEIGHT_LIMIT


def pom_loss(field: Field, place: str) -> Callable:
    def by_output(value: Callable) -> torch.Tensor:
        return torch.tensor([value(it) for it in field.heads for _ in range(it.size)], device=place)

    weights, by_importance = by_output(lambda it: it.weight), by_output(lambda it: it.by_importance)
    is_tanh = by_output(lambda it: it.activation == "tanh")
    side = field.grids[0].width

    def loss(parameters: dict, records: torch.Tensor) -> torch.Tensor:
        position = records[:, :2] % 1 * side - 0.5
        (x, y), (fx, fy) = position.floor().long().T, (position % 1).split(1, dim=1)
        texels = parameters["grid0"].flatten(0, 1)
        latent = sum(
            wx * wy * texels.index_select(0, (y + dy) % side * side + (x + dx) % side)
            for dy, wy in enumerate((1 - fy, fy))
            for dx, wx in enumerate((1 - fx, fx))
        )
        z = torch.cat([latent, records[:, 2:8], torch.ones_like(fx), records[:, 8:9]], dim=1)
        for layer in range(3):
            weight, bias = parameters[f"weight{layer}"], parameters[f"bias{layer}"]
            z = torch.nn.functional.linear(z.tanh() if layer else z, weight, bias)
        error = torch.where(is_tanh, z.tanh(), z.sigmoid()) - records[:, 9:22]
        divisor = torch.where(by_importance, records[:, 4:5].clamp(0.25, 1), 1)
        return (weights / divisor * error**2).sum(dim=1).mean()

    return loss


def pytorch_step(field: Field, batch_size: int, place: str) -> Callable[[], None]:
    start = field.initial_parameters(0)
    records = np.random.default_rng(0).random((batch_size, field.n_columns), np.float32)
    parameters = {k: torch.tensor(v, device=place, requires_grad=True) for k, v in start.items()}
    batch, loss = torch.tensor(records, device=place), pom_loss(field, place)
    expected = reference.loss_and_gradients(field, start, records[:256])[0] / 256
    with torch.no_grad():
        np.testing.assert_allclose(loss(parameters, batch[:256]).item(), expected, rtol=1e-4)

    compiled = torch.compile(loss, dynamic=False, fullgraph=True)
    adam = torch.optim.Adam(parameters.values(), 1e-3, fused=True, capturable=place == "cuda")

    def step() -> None:
        adam.zero_grad()
        compiled(parameters, batch).backward()
        adam.step()
        with torch.no_grad():
            for name, value in parameters.items():
                limit = field.latent_limit if name == "grid0" else WEIGHT_LIMIT
                value.clamp_(-limit, limit)

    if place == "cpu":
        step()
        return step
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step()
    return graph.replay


def seconds_per_step(step: Callable[[], None], place: str) -> float:
    """The best of several runs, so the first can warm up."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        for _ in range(50):
            step()
        if place == "cuda":
            torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / 50)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=262_144)
    batch_size, device = parser.parse_args().batch_size, open_device()
    place = "cpu" if device.adapter.kind == "cpu" else "cuda"
    print(f"Million samples a second on {device.adapter.name}, PyTorch {torch.__version__}")
    print("width  neuralpom    PyTorch  ratio")
    for shape in TUNED:
        step = pytorch_step(shape.field, batch_size, place)
        theirs = batch_size / seconds_per_step(step, place) / 1e6
        row = KernelBench(device, PORTABLE, 0.3).training(shape, batch_size)
        ours = row["million_samples_per_second"]
        print(f"{shape.width:5} {ours:10.4g} {theirs:10.4g} {ours / theirs:6.2f}")


if __name__ == "__main__":
    main()

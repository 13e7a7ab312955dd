"""What the kernels compute, in plain float64 NumPy. Quantisation noise is not part of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralpom.nn.field import Activation, Field, Grid, Head, Norm
from neuralpom.nn.plan import WEIGHT_LIMIT, Plan

Array = NDArray[Any]
Arrays = Mapping[str, Array]


def taps(grid: Grid, records: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Each of the four taps as its row, its column and its (n_records, 1) weight."""
    uv = records[:, grid.uv_column : grid.uv_column + 2].astype(np.float64)
    position = uv % 1 * (grid.width, grid.height) - 0.5
    x, y = np.floor(position).astype(int).T
    fx, fy = np.hsplit(position - np.floor(position), 2)
    for dy, wy in enumerate((1 - fy, fy)):
        for dx, wx in enumerate((1 - fx, fx)):
            yield (y + dy) % grid.height, (x + dx) % grid.width, wx * wy


def encode(field: Field, parameters: Arrays, records: Array) -> Array:
    """The MLP's input, (n_records, n_inputs)."""
    parts: list[Array] = []
    for index, grid in enumerate(field.grids):
        weighted = [
            weight * parameters[f"grid{index}"][y, x] for y, x, weight in taps(grid, records)
        ]
        parts += weighted if grid.corners else [np.sum(weighted, axis=0)]
    parts += [
        records[:, [it.column]].astype(np.float64) * it.scale + it.offset for it in field.inputs
    ]
    return np.hstack(parts)


def activate(name: Activation | str, z: Array) -> tuple[Array, Array]:
    """The activation's value and its slope."""
    if name == "linear":
        return z, np.ones_like(z)
    if name == "relu":
        return np.maximum(z, 0), (z > 0).astype(np.float64)
    if name == "tanh":
        return np.tanh(z), 1 - np.tanh(z) ** 2
    if name == "sigmoid":
        value = 1 / (1 + np.exp(-np.clip(z, -40, 40)))
        return value, value * (1 - value)
    gain = np.sqrt(2 / np.pi)
    gate = np.tanh(gain * (z + 0.044715 * z**3))
    gate_slope = (1 - gate**2) * gain * (1 + 3 * 0.044715 * z**2)
    return z * (1 + gate) / 2, (1 + gate + z * gate_slope) / 2


def normalize(norm: Norm, z: Array) -> tuple[Array, Array]:
    """Each row of `z` before any learned scale and shift, and what it was divided by."""
    if norm.kind == "layer":
        z = z - z.mean(axis=1, keepdims=True)
    deviation = np.sqrt(np.mean(z**2, axis=1, keepdims=True) + norm.epsilon)
    return z / deviation, deviation


@dataclass
class Trace:
    """For each layer, its input and its sums: what the activation or the heads then take."""

    inputs: list[Array]
    sums: list[Array]
    normalized: list[tuple[Array, Array]]


def forward(field: Field, parameters: Arrays, records: Array) -> Trace:
    trace = Trace([encode(field, parameters, records)], [], [])
    for layer in range(len(field.hidden) + 1):
        weight, bias = parameters[f"weight{layer}"], parameters[f"bias{layer}"]
        sums = trace.inputs[-1] @ weight.T + bias
        if layer < len(field.hidden):
            if field.norm:
                trace.normalized.append(normalize(field.norm, sums))
                sums = trace.normalized[-1][0] * parameters.get(f"norm_scale{layer}", 1)
                sums += parameters.get(f"norm_shift{layer}", 0)
            trace.inputs.append(activate(field.activation, sums)[0])
        trace.sums.append(sums)
    return trace


def predict(field: Field, parameters: Arrays, records: Array) -> Array:
    """(n_records, n_outputs)."""
    sums = field.split_heads(forward(field, parameters, records).sums[-1])
    return np.hstack(
        [activate(it.activation, sums[it.name])[0] * it.scale + it.offset for it in field.heads]
    )


def _head_loss(field: Field, head: Head, sums: Array, records: Array) -> tuple[float, Array]:
    value, slope = activate(head.activation, sums)
    targets = records[:, head.target_column : head.target_column + head.size].astype(np.float64)
    error = value - (targets - head.offset) / head.scale
    weight = np.full((len(records), 1), head.weight)
    if head.by_importance:
        importance = field.importance
        weight /= np.clip(records[:, [importance.column]], importance.low, importance.high)
    if head.loss == "l1":
        side = weight * (np.sign(error) + 1 - 2 * head.quantile)
        return float(np.sum(side * error)), side * slope
    return float(np.sum(weight * error**2)), 2 * weight * error * slope


def loss_and_gradients(
    field: Field, parameters: Arrays, records: Array
) -> tuple[float, dict[str, Array]]:
    """Both are sums over the records."""
    trace = forward(field, parameters, records)
    sums = field.split_heads(trace.sums[-1])
    by_head = [_head_loss(field, head, sums[head.name], records) for head in field.heads]
    gradients = {}
    delta = np.hstack([gradient for _, gradient in by_head])
    for layer in reversed(range(len(trace.sums))):
        if field.norm and layer < len(field.hidden):
            normalized, deviation = trace.normalized[layer]
            if field.norm.affine:
                gradients[f"norm_scale{layer}"] = np.sum(delta * normalized, axis=0)
                gradients[f"norm_shift{layer}"] = delta.sum(axis=0)
                delta *= parameters[f"norm_scale{layer}"]
            delta -= normalized * np.mean(delta * normalized, axis=1, keepdims=True)
            if field.norm.kind == "layer":
                delta -= delta.mean(axis=1, keepdims=True)
            delta /= deviation
        gradients[f"weight{layer}"] = delta.T @ trace.inputs[layer]
        gradients[f"bias{layer}"] = delta.sum(axis=0)
        delta = delta @ parameters[f"weight{layer}"]
        if layer:
            delta *= activate(field.activation, trace.sums[layer - 1])[1]

    by_grid = np.hsplit(delta, np.cumsum([grid.n_features for grid in field.grids], dtype=int))
    for index, grid in enumerate(field.grids):
        by_tap = np.hsplit(by_grid[index], 4) if grid.corners else [by_grid[index]] * 4
        gradient = gradients[f"grid{index}"] = np.zeros(field.shapes[f"grid{index}"])
        for (y, x, weight), tap_delta in zip(taps(grid, records), by_tap, strict=True):
            np.add.at(gradient, (y, x), weight * tap_delta)
    return sum(loss for loss, _ in by_head), gradients


class Adam:
    """Updates its own float64 copy of the parameters."""

    def __init__(self, field: Field, parameters: Arrays, plan: Plan) -> None:
        self.field, self.plan = field, plan
        self.parameters = {name: value.astype(np.float64) for name, value in parameters.items()}
        self.moments = {name: np.zeros((2, *value.shape)) for name, value in parameters.items()}

    def step(self, step: int, gradient_sums: Arrays) -> None:
        plan = self.plan
        for name, value in self.parameters.items():
            rate, l2, limit = plan.learning_rate, plan.l2, WEIGHT_LIMIT
            active = np.full(value.shape, True)
            if name.startswith("grid"):
                rate, l2, limit = plan.latent_learning_rate, plan.latent_l2, self.field.latent_limit
                if plan.skip_untouched:
                    active = gradient_sums[name] != 0
            gradient = gradient_sums[name] / plan.batch_size + l2 * value
            m, v = self.moments[name]
            m[active] = (plan.beta1 * m + (1 - plan.beta1) * gradient)[active]
            v[active] = (plan.beta2 * v + (1 - plan.beta2) * gradient**2)[active]
            m_hat, v_hat = m / (1 - plan.beta1 ** (step + 1)), v / (1 - plan.beta2 ** (step + 1))
            change = rate * plan.rate_factor(step) * m_hat / (np.sqrt(v_hat) + plan.epsilon)
            value[active] = np.clip(value - change, -limit, limit)[active]

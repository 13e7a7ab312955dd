"""Seeded fields, parameters and awkward records, and the checks of a kernel against float64."""

import numpy as np

from neuralpom.nn import reference
from neuralpom.nn.engine import Batch
from neuralpom.nn.field import Field, Grid, Head, Importance, Input, columns
from neuralpom.nn.network import Network
from neuralpom.nn.plan import Plan
from neuralpom.nn.trainer import Trainer

# fp32 sums of a few thousand terms; and fp16 operands, which each round by up to 5e-4.
TOLERANCE = {"portable": 1e-4, "matrix": 2e-3}

TWO_GRIDS = (
    Grid(width=7, height=4, channels=3, corners=True),
    Grid(width=2, height=9, channels=5, uv_column=5),
)
MIXED_HEADS = (
    Head(name="a", size=2, target_column=9, activation="tanh", weight=8, by_importance=True),
    Head(name="b", size=3, target_column=11, activation="sigmoid", weight=0.5),
    Head(
        name="c", target_column=14, loss="l1", quantile=0.3, by_importance=True, scale=3, offset=-1
    ),
)


def make_field(hidden=(16,), grids=((5, 3, 4),), n_inputs=6, heads=MIXED_HEADS, **options):
    """Grids are Grid or (width, height, channels). Column 4 is the importance."""
    grids = [
        it if isinstance(it, Grid) else Grid(width=it[0], height=it[1], channels=it[2])
        for it in grids
    ]
    inputs = columns(2, n_inputs)
    return Field(
        n_columns=max(2 + n_inputs, *(head.target_column + head.size for head in heads)),
        grids=grids,
        inputs=(*inputs[:-1], Input(column=2, scale=-0.5, offset=0.25)) if inputs else (),
        hidden=hidden,
        heads=heads,
        importance=Importance(column=4, low=0.25, high=1),
        **options,
    )


def random_parameters(field, seed=0):
    rng = np.random.default_rng(seed)
    parameters = field.initial_parameters(seed)
    for name, value in parameters.items():
        if not name.startswith("weight"):
            value += rng.uniform(-1, 1, value.shape) * (1 if name.startswith("grid") else 0.3)
    return parameters


def random_records(field, parameters, n_records, seed=0):
    """uv lies on the wrap and far outside [0, 1]. None is so near a kink that rounding flips it."""
    rng = np.random.default_rng(seed)
    records = rng.uniform(-1, 1, (40 * n_records + 200, field.n_columns)).astype(np.float32)
    records[:, :2] *= 3
    # Off-centre targets, as in training: where a gradient cancels to zero, rounding is all of it.
    records[:, min(head.target_column for head in field.heads) :] += 0.75
    records[:8, :2] = [(0, 0), (1, 1), (-1e-9, 1 - 1e-7), (-2, 0.5)] * 2
    trace = reference.forward(field, parameters, records)
    margins = [np.ones((len(records), 1))]
    if field.activation == "relu":
        margins += trace.sums[:-1]
    predictions = field.split_heads(reference.predict(field, parameters, records))
    for head in field.heads:
        if head.loss == "l1":
            targets = records[:, head.target_column : head.target_column + head.size]
            margins.append((predictions[head.name] - targets) / head.scale)
    records = records[np.abs(np.hstack(margins)).min(axis=1) > 4e-3][:n_records]
    assert len(records) == n_records
    return records


def assert_close(actual, expected, tolerance, what=""):
    """By the norm of the difference over that of the reference. NaN fails."""
    error = np.linalg.norm(np.asarray(actual) - expected) / np.linalg.norm(expected)
    assert error < tolerance, f"{what}: relative error {error:.2e}"


def check_gradients(device, field, path, n_records, *, slack=1, **options):
    """`slack` widens the tolerance, for a network that rounds its gradients many times."""
    parameters = random_parameters(field)
    records = random_records(field, parameters, n_records)
    network = Network(device, field, parameters, path)
    trainer = Trainer(network, Plan(steps=1, batch_size=n_records), **options)
    # NaN on both sides of the batch shows any read outside it.
    fenced = np.pad(records, ((3, 70), (0, 0)), constant_values=np.nan)

    loss, gradients = trainer.loss_and_gradients(Batch(device.upload(fenced), 3, n_records))

    expected_loss, expected = reference.loss_and_gradients(field, parameters, records)
    assert_close(loss, expected_loss, TOLERANCE[path.name], "loss")
    assert gradients.keys() == expected.keys()
    for name in expected:
        assert_close(gradients[name], expected[name], slack * TOLERANCE[path.name], name)


def check_predictions(device, field, path, n_records):
    parameters = random_parameters(field)
    records = random_records(field, parameters, n_records)

    actual = Network(device, field, parameters, path).predict_array(records)

    assert_close(actual, reference.predict(field, parameters, records), TOLERANCE[path.name])

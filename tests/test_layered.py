"""The layer-by-layer kernels against float64."""

import numpy as np
import pytest
from fields import (
    TOLERANCE,
    TWO_GRIDS,
    assert_close,
    check_gradients,
    check_predictions,
    make_field,
    random_parameters,
    random_records,
)
from sklearn.datasets import load_digits

from neuralpom.data.sources import shuffled
from neuralpom.nn import layered, layered_product, reference
from neuralpom.nn.engine import Batch
from neuralpom.nn.field import Field, Head, Norm, columns
from neuralpom.nn.layered import LayeredEngine
from neuralpom.nn.loop import run_steps
from neuralpom.nn.network import Network, choose_engine
from neuralpom.nn.plan import Plan
from neuralpom.nn.self_check import choose_path
from neuralpom.nn.trainer import Trainer

FIELDS = {
    "wide": make_field(hidden=(200, 135), grids=TWO_GRIDS, activation="gelu"),
    "many inputs": make_field(hidden=(40,), grids=(), n_inputs=150, activation="sigmoid"),
    "many outputs": make_field(n_inputs=0, heads=[Head(name="a", size=130, target_column=5)]),
    "deep": make_field(hidden=(9,) * 5, activation="relu"),
    "layer norm": make_field(hidden=(37, 20), norm=Norm(kind="layer"), activation="gelu"),
    "rms norm": make_field(hidden=(21,), norm=Norm(kind="rms", epsilon=0.1), activation="sigmoid"),
    "fixed norm": make_field(hidden=(16, 16), norm=Norm(kind="layer", affine=False)),
}
WIDE_MLP = Field(
    n_columns=794,
    inputs=columns(0, 784),
    hidden=(256, 256),
    activation="relu",
    heads=[Head(name="digit", size=10, target_column=784)],
)


@pytest.mark.parametrize("name", FIELDS)
def test_gradients_match_float64(device, path, name):
    assert isinstance(choose_engine(device, FIELDS[name], path), LayeredEngine)
    check_gradients(device, FIELDS[name], path, 333, slack=1.5)
    check_gradients(device, FIELDS[name], path, 1, slack=4)  # No other record evens it out.


@pytest.mark.parametrize("name", ["wide", "many outputs", "layer norm", "rms norm"])
def test_predictions_match_float64(device, path, name):
    for n_records in (1, 333):
        check_predictions(device, FIELDS[name], path, n_records)


@pytest.mark.parametrize("index", range(3))
def test_every_tile_matches_float64(device, path, monkeypatch, require, index):
    tile = layered_product.TILES[path.name][index]
    require(tile.fits(device.adapter, path), "a larger workgroup")
    if device.adapter.kind == "cpu":
        tile = tile._replace(depth=8)  # Far quicker to compile.
    monkeypatch.setattr(layered_product.Product, "choose_tile", lambda *_: tile)
    check_gradients(device, make_field(hidden=(150,), activation="relu"), path, 333)


def test_a_batch_of_several_chunks_matches_float64(device, path, monkeypatch):
    monkeypatch.setattr(layered, "MAX_VALUES", 300 * 48)
    assert LayeredEngine(device, FIELDS["layer norm"], path).chunk_rows(1001) == 256
    check_gradients(device, FIELDS["layer norm"], path, 1001, deterministic=True)
    check_predictions(device, FIELDS["layer norm"], path, 1001)


def test_the_largest_chunk_matches_float64(device, path):
    check_gradients(device, FIELDS["rms norm"], path, 8192)


@pytest.mark.parametrize("name", ["layer norm", "rms norm", "fixed norm"])
def test_the_norms_reference_gradients_match_finite_differences(name):
    field, rng = FIELDS[name], np.random.default_rng(0)
    parameters = random_parameters(field)
    records = random_records(field, parameters, 20)
    _, gradients = reference.loss_and_gradients(field, parameters, records)
    for key, value in parameters.items():
        nudge = 1e-6 * rng.normal(size=value.shape)
        up, down = (
            reference.loss_and_gradients(field, parameters | {key: value + it}, records)[0]
            for it in (nudge, -nudge)
        )
        assert_close(np.sum(gradients[key] * nudge), (up - down) / 2, 1e-5, key)


def test_steps_match_float64(device, path):
    field = FIELDS["layer norm"]
    parameters = random_parameters(field)
    records = random_records(field, parameters, 333)
    # With a large epsilon, a gradient near zero cannot turn its rounding into a whole step.
    plan = Plan(steps=3, batch_size=333, learning_rate=0.05, epsilon=0.1)
    network = Network(device, field, parameters, path)
    batch = Batch(device.upload(records), 0, 333)
    run_steps(Trainer(network, plan), lambda commands, step: batch)

    adam = reference.Adam(field, parameters, plan)
    for step in range(plan.steps):
        adam.step(step, reference.loss_and_gradients(field, adam.parameters, records)[1])
    for name, value in network.read_parameters().items():
        start = parameters[name]
        assert_close(value - start, adam.parameters[name] - start, 10 * TOLERANCE[path.name], name)


def test_a_norm_of_equal_sums_does_not_overflow(device, path):
    """Latents start at zero, so on its first step this field divides by sqrt(epsilon) twice."""
    field = make_field(hidden=(16, 16), n_inputs=0, norm=Norm(kind="layer", affine=False))
    records = random_records(field, random_parameters(field), 333)
    trainer = Trainer(Network(device, field, field.initial_parameters(0), path), Plan(1, 333))
    _, gradients = trainer.loss_and_gradients(Batch(device.upload(records), 0, 333))
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())
    assert gradients["grid0"].any()


def test_the_published_value(device):
    """Each layer of 784-256-256-10 gives z + sigmoid(z + bias), where z = W x."""

    def layer(x, n_outputs, bias, activation):
        field = Field(
            n_columns=max(x.shape[1], n_outputs),
            inputs=columns(0, x.shape[1]),
            hidden=(n_outputs,),
            activation=activation,
            heads=[Head(name="y", size=n_outputs, target_column=0)],
        )
        parameters = field.initial_parameters(0)
        parameters["weight0"][:], parameters["bias0"][:] = 0.1123, bias
        parameters["weight1"][:] = np.eye(n_outputs)
        return Network(device, field, parameters).predict_array(x)

    x = np.full((3, 784), 0.03246, np.float32)
    for width in WIDE_MLP.widths[1:]:
        x = layer(x, width, 0, "relu") + layer(x, width, 0.1123, "sigmoid")  # z is positive.
    np.testing.assert_allclose(x, np.full((3, 10), 3177.93), rtol=1e-5, equal_nan=False)


def test_a_wide_network_learns_digits(device):
    digits = load_digits()
    nearest = np.arange(28) * 8 // 28
    pixels = digits.images[:, nearest][:, :, nearest].reshape(-1, 784) / 16
    records = np.hstack([pixels, np.eye(10)[digits.target]]).astype(np.float32)
    held_out = np.arange(0, len(records), 5)
    field = WIDE_MLP
    plan = Plan(steps=200, batch_size=64, learning_rate=1e-3)
    network = Network(device, field, field.initial_parameters(0), choose_path(device))

    run_steps(Trainer(network, plan), shuffled(records, held_out)(device, field, plan, 0))

    guesses = network.predict_array(records[held_out]).argmax(axis=1)
    assert np.mean(guesses == digits.target[held_out]) > 0.95

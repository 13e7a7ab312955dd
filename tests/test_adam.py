"""Whole training steps against float64."""

from dataclasses import replace

import numpy as np
import pytest
from fields import TOLERANCE, assert_close, make_field, random_parameters, random_records

from neuralpom.nn import reference
from neuralpom.nn.engine import Batch
from neuralpom.nn.field import Grid
from neuralpom.nn.network import Network
from neuralpom.nn.paths import PORTABLE
from neuralpom.nn.plan import WEIGHT_LIMIT, Plan
from neuralpom.nn.trainer import Trainer

FIELD = make_field(hidden=(24, 13), grids=[(5, 37, 3)])


def train(device, path, field, parameters, plan, records, **options):
    network = Network(device, field, parameters, path)
    trainer = Trainer(network, plan, **options)
    buffer = device.upload(records)
    with device.commands() as commands:
        for step in range(plan.steps):
            trainer.step(
                commands, Batch(buffer, step * plan.batch_size, plan.batch_size), step, step
            )
    losses = trainer.mean_losses(trainer.reports.read(np.float32, (plan.steps, 2)))
    return network.read_parameters(), trainer.read_moments(), losses


def train_reference(field, parameters, plan, records):
    adam, losses = reference.Adam(field, parameters, plan), []
    for step, batch in enumerate(np.split(records, plan.steps)):
        loss, gradients = reference.loss_and_gradients(field, adam.parameters, batch)
        adam.step(step, gradients)
        losses.append(loss / plan.batch_size)
    return adam, losses


@pytest.mark.parametrize(
    "skip_untouched, deterministic", [(False, False), (True, False), (False, True)]
)
def test_steps_match_float64(device, path, skip_untouched, deterministic):
    # With a tiny epsilon, Adam takes the sign of a gradient that is all rounding.
    plan = Plan(
        5, 40, 1e-3, 2e-3, l2=0.01, latent_l2=0.02, epsilon=0.03, skip_untouched=skip_untouched
    )
    start = random_parameters(FIELD)
    records = random_records(FIELD, start, 5 * 40)[8:]  # Taps of weight zero count as untouched.
    records = np.vstack([records, records[:8]])

    actual, moments, losses = train(
        device, path, FIELD, start, plan, records, deterministic=deterministic
    )

    adam, expected_losses = train_reference(FIELD, start, plan, records)
    tolerance = TOLERANCE[path.name]
    assert_close(losses, expected_losses, tolerance, "losses")
    for name, expected in adam.parameters.items():
        # By the change alone: the parameters would match even if Adam did nothing.
        changes = actual[name].astype(np.float64) - start[name], expected - start[name]
        assert_close(*changes, max(tolerance, 3e-4), name)  # fp32 rounds a value, not its change.
        assert_close(actual[name], expected, tolerance, name)
        for order in (0, 1):
            assert_close(
                moments[order][name], adam.moments[name][order], tolerance, f"{name} moment"
            )


def test_weights_and_latents_stop_at_their_limits(device, path):
    plan = Plan(1, 500, learning_rate=20, latent_learning_rate=20)
    start = random_parameters(FIELD)
    records = random_records(FIELD, start, 500)

    actual, _, _ = train(device, path, FIELD, start, plan, records)

    expected = train_reference(FIELD, start, plan, records)[0].parameters
    for name, limit in [("weight1", WEIGHT_LIMIT), ("bias1", WEIGHT_LIMIT), ("grid0", 4)]:
        assert (actual[name].min(), actual[name].max()) == (-limit, limit)
        assert np.mean(actual[name] == expected[name]) > 0.98  # A few gradients are near zero.


def test_padding_neurons_stay_dead_under_an_activation_that_is_not_zero_at_zero(device, path):
    field = make_field(hidden=(5,), activation="sigmoid")
    start = random_parameters(field)
    records = random_records(field, start, 64)
    network = Network(device, field, start, path)
    trainer = Trainer(network, Plan(1, 64, learning_rate=0.5))
    with device.commands() as commands:
        trainer.step(commands, Batch(device.upload(records), 0, 64), 0)

    expected = reference.predict(field, network.read_parameters(), records)
    assert_close(network.predict_array(records), expected, TOLERANCE[path.name])


def test_frozen_latents_read_rounded_and_do_not_move(device, path):
    field = make_field(grids=[Grid(width=6, height=6, channels=4, levels=4)])
    plan = Plan(1, 300, noise=1, freezing=(-2, -1))
    start = random_parameters(field)
    records = random_records(field, field.rounded(start), 300)

    actual, _, losses = train(device, path, field, start, plan, records)

    expected, _ = reference.loss_and_gradients(field, field.rounded(start), records)
    assert_close(losses[0] * 300, expected, TOLERANCE[path.name])
    np.testing.assert_array_equal(actual["grid0"], start["grid0"])


def test_latents_that_fill_the_largest_buffer_can_be_trained(device, monkeypatch):
    field = make_field(grids=[(2048, 1024, 4)])
    limit = 4 * field.grids[0].n_latents
    monkeypatch.setattr(device, "adapter", replace(device.adapter, max_buffer=limit))
    start = field.initial_parameters(0)

    after = train(device, PORTABLE, field, start, Plan(1, 50), random_records(field, start, 50))[0]

    top, bottom = np.split(after["grid0"], 2)
    assert top.any()
    assert bottom.any()


def test_deterministic_steps_repeat_exactly(device, path):
    start = random_parameters(FIELD)
    records = random_records(FIELD, start, 3000)

    first, second = (
        train(device, path, FIELD, start, Plan(3, 1000), records, deterministic=True)[0]
        for _ in range(2)
    )

    assert all(first[name].tobytes() == second[name].tobytes() for name in first)
    assert not np.array_equal(first["grid0"], start["grid0"])


def test_more_workgroups_than_an_axis_holds_update_everything(device, monkeypatch):
    start, plan = random_parameters(FIELD), Plan(1, 500)
    records = random_records(FIELD, start, 500)
    expected = train(device, PORTABLE, FIELD, start, plan, records, deterministic=True)[0]

    monkeypatch.setattr("neuralpom.gpu.commands.MAX_WORKGROUPS", 2)
    actual = train(device, PORTABLE, FIELD, start, plan, records, deterministic=True)[0]

    for name in start:
        np.testing.assert_array_equal(actual[name], expected[name])
        assert not np.array_equal(actual[name], start[name])

"""Submissions, the count of processed records, and the matrix path's self-check."""

from dataclasses import replace

import numpy as np
import pytest
from fields import make_field, random_parameters, random_records
from hypothesis import given
from hypothesis import strategies as st

from neuralpom.errors import InputError, RunError
from neuralpom.nn import self_check
from neuralpom.nn.engine import Batch
from neuralpom.nn.loop import SUBMISSION_SECONDS, next_submission_size, run_steps
from neuralpom.nn.network import Network
from neuralpom.nn.paths import PORTABLE, KernelPath
from neuralpom.nn.plan import Plan
from neuralpom.nn.trainer import Trainer


@pytest.fixture
def trainer_and_records(device):
    field = make_field()
    parameters = random_parameters(field)
    trainer = Trainer(Network(device, field, parameters), Plan(300, 64))
    return trainer, device.upload(random_records(field, parameters, 64))


@given(st.integers(1, 1024), st.floats(0, 10))
def test_a_submission_is_one_step_or_fits_its_time(n_steps, seconds):
    size = next_submission_size(n_steps, seconds)

    assert size == 1 or size * seconds / n_steps <= SUBMISSION_SECONDS * 1.001


def test_a_paused_loop_goes_on_with_every_step_once(trainer_and_records):
    trainer, records = trainer_and_records
    fed, losses = [], []

    def feed(commands, step):
        fed.append(step)
        return Batch(records, 0, 64)

    def on_losses(submitted, seconds):
        losses.extend(submitted)

    paused = run_steps(trainer, feed, on_losses=on_losses, should_pause=lambda: True)
    assert 0 < paused == len(losses) < 300
    assert run_steps(trainer, feed, paused, on_losses=on_losses) == 300
    assert fed == list(range(300))
    assert losses[-1] < losses[0] / 2


def test_dropped_records_stop_the_run(trainer_and_records):
    trainer, records = trainer_and_records

    with pytest.raises(RunError, match="processed 63 of a batch's 64 records"):
        run_steps(trainer, lambda commands, step: Batch(records, 0, 63))


@pytest.fixture
def matrix_gpu(device, require, monkeypatch, tmp_path):
    require(device.adapter.matrix_shape, "a device with cooperative matrices, such as lavapipe 26")
    monkeypatch.setenv("NEURALPOM_CACHE", str(tmp_path))
    monkeypatch.setattr(device, "adapter", replace(device.adapter, kind="discrete"))
    return device


def test_a_sound_matrix_path_is_checked_once(matrix_gpu, monkeypatch):
    assert self_check.choose_path(matrix_gpu).name == "matrix"
    monkeypatch.delattr(self_check, "agrees_with_reference")
    assert self_check.choose_path(matrix_gpu).name == "matrix"
    assert self_check.choose_path(matrix_gpu, "fp32") is PORTABLE


def test_a_faulty_matrix_path_is_not_used(matrix_gpu, monkeypatch, caplog):
    # To the host, this is a driver that reads weights in the wrong order.
    order = KernelPath.operand_order
    monkeypatch.setattr(
        KernelPath,
        "operand_order",
        lambda path, *shape: (
            np.flip(order(path, *shape)) if path.is_matrix else order(path, *shape)
        ),
    )

    assert self_check.choose_path(matrix_gpu) is PORTABLE
    assert "wrong results" in caplog.text
    with pytest.raises(InputError, match=r"train\.precision"):
        self_check.choose_path(matrix_gpu, "fp16")


def test_wrong_predictions_alone_rule_the_matrix_path_out(matrix_gpu, monkeypatch):
    monkeypatch.setattr(Network, "predict", lambda *arguments: None)

    assert self_check.choose_path(matrix_gpu) is PORTABLE


def test_running_out_of_memory_is_not_blamed_on_the_matrices(matrix_gpu, monkeypatch):
    def fail(trainer, batch):
        raise RunError("out of memory")

    monkeypatch.setattr(Trainer, "loss_and_gradients", fail)

    with pytest.raises(RunError, match="out of memory"):
        self_check.choose_path(matrix_gpu)

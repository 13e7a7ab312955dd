"""Noise and freezing of quantised latents, through the trainer's own kernels."""

import numpy as np
import pytest

from neuralpom.nn.engine import Batch
from neuralpom.nn.field import Field, Grid, Head
from neuralpom.nn.network import Network
from neuralpom.nn.plan import Plan
from neuralpom.nn.trainer import Trainer

FIELD = Field(
    n_columns=3,
    grids=(
        Grid(width=8, height=8, channels=1, levels=3),
        Grid(width=8, height=8, channels=1, levels=9),
    ),
    hidden=(1,),
    activation="relu",
    heads=(Head(name="sum", target_column=2),),
)
N_REPEATS = 64


def summing_trainer(device, plan):
    """A network that adds the two grids, and a batch of every cell with a target of zero."""
    rng = np.random.default_rng(0)
    given = {"weight0": [[1, 1]], "bias0": [4], "weight1": [[1]], "bias1": [-4]}
    given |= {name: rng.uniform(-0.98, 0.98, (8, 8, 1)) for name in ("grid0", "grid1")}
    parameters = {name: np.array(value, np.float32) for name, value in given.items()}
    uv = (np.indices((8, 8)).reshape(2, -1).T + 0.5) / 8
    records = np.tile(np.c_[uv, np.zeros(64)], (N_REPEATS, 1)).astype(np.float32)
    trainer = Trainer(Network(device, FIELD, parameters), plan)
    return trainer, Batch(device.upload(records), 0, len(records)), parameters


@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_latents_near_a_level_read_rounded_and_stay_while_others_read_with_noise(device, share):
    plan = Plan(10, 64 * N_REPEATS, latent_learning_rate=0.01, noise=1, freezing=(0, 0.5))
    trainer, batch, before = summing_trainer(device, plan)
    with device.commands() as commands:
        trainer.step(commands, batch, round(5 * share))

    after, rounded = trainer.network.read_parameters(), FIELD.rounded(before)
    total, variance = np.zeros((2, 8, 8, 1))
    for name, grid in zip(("grid0", "grid1"), FIELD.grids, strict=True):
        frozen = np.abs(before[name] - rounded[name]) < 0.501 * share * grid.level_step
        np.testing.assert_array_equal(after[name] == before[name], frozen)
        total += np.where(frozen, rounded[name], before[name])
        variance += ~frozen * grid.level_step**2 / 12
    (loss,) = trainer.mean_losses(trainer.reports.read(np.float32, (1, 2)))
    # The mean of 4,096 noisy squares deviates by about 0.007; the noise adds up to 0.09 to it.
    assert loss == pytest.approx(np.mean(total**2 + variance), abs=0.02 if share < 1 else 1e-5)


def test_the_channels_of_a_cell_get_unrelated_noise(device):
    grid = Grid(width=1, height=1, channels=4, levels=3)
    field = FIELD.model_copy(update={"grids": (grid,)})
    given = {"weight0": [[1] * 4], "bias0": [4], "weight1": [[1]], "bias1": [-4]}
    parameters = field.initial_parameters(0) | {k: np.float32(v) for k, v in given.items()}
    trainer = Trainer(Network(device, field, parameters), Plan(1, 8192, noise=1))

    loss, gradients = trainer.loss_and_gradients(Batch(device.buffer(12 * 8192), 0, 8192))

    # Four variances of 1/12 add up to 1/3, give or take 0.005. One noise for all would give 4/3.
    assert loss / 8192 == pytest.approx(1 / 3, abs=0.02)
    assert abs(gradients["bias1"][0] / 8192) < 0.05


def test_held_rates_warm_up_and_then_fall_linearly():
    plan = Plan(2000, 1, decay_share=0.4)

    factors = [plan.rate_factor(step) for step in (0, 49, 100, 1200, 1600, 2000)]
    assert factors == pytest.approx([0.01, 0.5, 1, 1, 0.5, 0])

"""Batches from tables and samplers."""

import gc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuralpom.data.blocks import Blocks
from neuralpom.data.sources import held_out_rows, shuffled
from neuralpom.gpu.memory import STAGING_BYTES
from neuralpom.nn.field import Field, Head, columns
from neuralpom.nn.plan import Plan

FIELD = Field(
    n_columns=3, inputs=columns(0, 1), hidden=(4,), heads=[Head(name="y", target_column=1)]
)


def numbered(n_records):
    """Two columns, as when a file leaves out the padding."""
    return np.arange(n_records, dtype=np.float32)[:, None] * np.float32([1, -1])


def draw(device, source, batch_size, steps):
    """Records all the steps before running any, as training does."""
    feed = source(device, FIELD, Plan(max(steps) + 1, batch_size), 7)
    n_bytes = 12 * batch_size
    drawn = device.buffer(n_bytes * len(steps))
    with device.commands() as commands:
        for index, step in enumerate(steps):
            commands.copy(
                feed(commands, step).records, drawn, n_bytes, target_offset=index * n_bytes
            )
    records = drawn.read(np.float32, (len(steps) * batch_size, 3))
    np.testing.assert_array_equal(records, records[:, :1] * [1, -1, 0])
    return records[:, 0].astype(int)


@given(st.integers(1, 5000), st.integers(1, 700), st.sampled_from([0, 0.05, 0.5]))
def test_each_pass_draws_every_training_record_once(device, n_records, batch_size, share):
    held_out = held_out_rows(n_records, share)
    training = np.setdiff1d(np.arange(n_records), held_out)
    batch_size = max(batch_size, n_records // 20)

    source = shuffled(numbered(n_records), held_out)
    rows = draw(device, source, batch_size, range(2 * len(training) // batch_size + 1))

    first, second = rows[: len(training)], rows[len(training) : 2 * len(training)]
    np.testing.assert_array_equal(np.sort(first), training)
    np.testing.assert_array_equal(np.sort(second), training)
    if len(training) > 500:
        assert abs(np.corrcoef([training, first, second])[np.triu_indices(3, 1)]).max() < 0.2


def test_a_streamed_table_is_covered_and_mixed_without_its_held_out_rows(device):
    held_out = held_out_rows(60_000, 0.05)
    source = shuffled(numbered(60_000), held_out, chunk_bytes=12 * 16_384)

    rows = draw(device, source, 1000, range(120))

    assert not np.isin(rows, held_out).any()
    assert len(np.unique(rows)) > 0.99 * 57_000
    assert np.ptp(rows[:1000]) > 30_000


@pytest.mark.parametrize("chunk_bytes", [None, 12 * 4096])
def test_a_batch_depends_on_its_step_alone(device, chunk_bytes):
    source = shuffled(numbered(20_000), held_out_rows(20_000, 0.05), chunk_bytes)

    resumed = draw(device, source, 500, range(47, 60))

    np.testing.assert_array_equal(resumed, draw(device, source, 500, range(60))[47 * 500 :])


def test_a_table_leaves_the_gpu_with_its_feed(device):
    gc.collect()
    before = device.memory_in_use + STAGING_BYTES  # Which the first upload may allocate.
    gc.disable()
    try:
        draw(device, shuffled(numbered(2_000_000), held_out_rows(2_000_000, 0)), 10, range(1))
        assert device.memory_in_use <= before
    finally:
        gc.enable()


@pytest.mark.parametrize("n_records, share", [(20_000, 0.05), (4097, 0.999)])
def test_a_card_with_room_reads_a_streamed_table_once(device, monkeypatch, n_records, share):
    source = shuffled(numbered(n_records), held_out_rows(n_records, share), 12 * 4096)
    read, n_rows_read = Blocks._read, []

    def counted(*arguments):
        n_rows_read.append(len(rows := read(*arguments)))
        return rows

    def draw_on(kind):
        n_rows_read.clear()
        monkeypatch.setattr(device, "adapter", replace(device.adapter, kind=kind))
        return draw(device, source, 1000, range(60)), sum(n_rows_read)

    monkeypatch.setattr(Blocks, "_read", counted)
    (streamed, n_streamed), (kept, n_kept) = draw_on("integrated"), draw_on("discrete")

    np.testing.assert_array_equal(kept, streamed)
    assert n_kept == n_records - len(held_out_rows(n_records, share)) < n_streamed

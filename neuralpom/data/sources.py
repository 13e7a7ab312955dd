"""Where a field's batches come from: a kernel that makes them, or a table that holds them."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from neuralpom.data.blocks import BLOCK_RECORDS, Blocks
from neuralpom.gpu import BoundKernel, Buffer, Commands, Device, flat_dispatch
from neuralpom.nn.engine import Batch
from neuralpom.nn.field import Field
from neuralpom.nn.loop import Feed
from neuralpom.nn.plan import Plan

Source = Callable[[Device, Field, Plan, int], Feed]
"""Starts the feed for one fit, given its seed."""

Sampler = Callable[[Commands, Buffer, int, int], None]
"""Records the work that fills the start of a buffer with so many records, from a seed."""

MAX_VALIDATION_RECORDS = 2**18
_POOL_RECORDS = 2**19  # Enough to fill a large GPU with one dispatch.
_POOL_BYTES = 64 << 20
_SHUFFLE_WORKGROUP_SIZE = 128


def sampled(sampler: Sampler) -> Source:
    """Fresh records for every step, made several steps' worth at a time."""

    def start(device: Device, field: Field, plan: Plan, seed: int) -> Feed:
        record_bytes = 4 * field.n_columns
        most = min(_POOL_RECORDS, _POOL_BYTES // record_bytes)
        n_steps = max(1, most // plan.batch_size) if device.adapter.kind == "discrete" else 1
        pool = device.buffer(n_steps * plan.batch_size * record_bytes)
        filled = -1

        def feed(commands: Commands, step: int) -> Batch:
            nonlocal filled
            fill, index = divmod(step, n_steps)
            if fill != filled:
                sampler(commands, pool, n_steps * plan.batch_size, (seed + fill) % 2**32)
                filled = fill
            return Batch(pool, index * plan.batch_size, plan.batch_size)

        return feed

    return start


def held_out_rows(n_records: int, share: float) -> NDArray[np.int64]:
    """The sorted rows that training never sees. They depend on nothing else, so `eval` agrees."""
    count = min(math.ceil(share * n_records), n_records - 1, MAX_VALIDATION_RECORDS)
    return np.sort(np.random.default_rng(0).choice(n_records, count, replace=False))


def shuffled(
    records: NDArray[np.float32], held_out: NDArray[np.int64], chunk_bytes: int | None = None
) -> Source:
    """Passes over a table, less its `held_out` rows, each pass in a new order.

    A table larger than `chunk_bytes`, by default a share of the GPU's memory, is streamed. Each
    chunk is then blocks from all over the file, and is shuffled on the GPU.
    """

    def start(device: Device, field: Field, plan: Plan, seed: int) -> Feed:
        adapter, batch_size = device.adapter, plan.batch_size
        limit = chunk_bytes or min(adapter.max_buffer, adapter.memory // 8, 2**31)
        blocks = Blocks(device, records, held_out, field.n_columns)
        n_chunks = math.ceil(len(blocks) / max(1, limit // (4 * field.n_columns * BLOCK_RECORDS)))
        n_training = len(records) - len(held_out)
        steps_per_chunk = (
            plan.steps if n_chunks == 1 else math.ceil(n_training / n_chunks / batch_size)
        )
        has_room = (
            adapter.kind == "discrete" and 4 * field.n_columns * n_training <= adapter.memory // 4
        )
        if has_room and plan.steps > n_chunks * steps_per_chunk:
            blocks.keep_on_device(n_chunks)
        kernel = device.kernel("shuffle", N_COLUMNS=field.n_columns)
        batch = Batch(device.buffer(4 * field.n_columns * batch_size), 0, batch_size)
        groups = flat_dispatch(math.ceil(batch_size / _SHUFFLE_WORKGROUP_SIZE))

        # Each chunk gets a new buffer, since steps that are recorded but not yet run need the last.
        @lru_cache(maxsize=1)
        def load(visit: int) -> tuple[BoundKernel, int]:
            n_rows = 0
            while not n_rows:  # A short last block can be held out whole.
                epoch, chunk = divmod(visit, n_chunks)
                order = np.random.default_rng([seed, epoch]).permutation(len(blocks))
                table, n_rows = blocks.table(np.sort(order[chunk::n_chunks]))
                visit += 1
            return kernel.bind(table=table, records=batch.records), n_rows

        def feed(commands: Commands, step: int) -> Batch:
            visit, index = divmod(step, steps_per_chunk)
            bound, n_rows = load(visit)
            n_passes, position = divmod(index * batch_size, n_rows)
            commands.dispatch(
                bound,
                groups,
                n_rows=n_rows,
                first_position=position,
                pass_seed=(seed + visit + n_passes) % 2**32,
                n_records=batch_size,
            )
            return batch

        return feed

    return start

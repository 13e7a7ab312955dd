"""A table's training rows in blocks, any choice of which can be put into one buffer."""

import numpy as np
from numpy.typing import NDArray

from neuralpom.arrays import Floats, spans
from neuralpom.data.record_files import release_pages
from neuralpom.gpu import Buffer, Device
from neuralpom.gpu.memory import STAGING_BYTES

BLOCK_RECORDS = 2048
"""A run of a file that is read in one piece."""

Indices = NDArray[np.int64]


class Blocks:
    """On the GPU, the `held_out` rows are left out, and the others are padded to `n_columns`."""

    def __init__(self, device: Device, records: Floats, held_out: Indices, n_columns: int) -> None:
        self._device, self._records, self._n_columns = device, records, n_columns
        edges = np.array([*range(0, len(records), BLOCK_RECORDS), len(records)])
        cuts = np.searchsorted(held_out, edges)
        self._held_out = np.split(held_out % BLOCK_RECORDS, cuts[1:-1])
        self._sizes = 4 * n_columns * np.diff(edges - cuts)  # In bytes.
        self._kept: list[tuple[Indices, Buffer]] = []

    def __len__(self) -> int:
        return len(self._sizes)

    def keep_on_device(self, n_buffers: int) -> None:
        """Upload every block now, so that later tables are copies within the GPU's memory."""
        parts = np.array_split(np.arange(len(self)), n_buffers)
        self._kept = [(blocks, self.table(blocks)[0]) for blocks in parts]

    def table(self, blocks: Indices) -> tuple[Buffer, int]:
        """The rows of the sorted `blocks`, and their number."""
        n_bytes, offsets = int(self._sizes[blocks].sum()), self._offsets(blocks)
        table = self._device.buffer(n_bytes)
        for kept, source in self._kept:
            shared, there, here = np.intersect1d(kept, blocks, return_indices=True)
            table.gather(
                source, np.c_[self._offsets(kept)[there], offsets[here], self._sizes[shared]]
            )
        if not self._kept:
            for part in spans(len(blocks), STAGING_BYTES // (4 * self._n_columns * BLOCK_RECORDS)):
                table.write(self._read(blocks[part]), int(offsets[part.start]))
        return table, n_bytes // (4 * self._n_columns)

    def _offsets(self, blocks: Indices) -> Indices:
        """The byte at which each of `blocks` starts in their table."""
        offsets: Indices = np.cumsum(self._sizes[blocks]) - self._sizes[blocks]
        return offsets

    def _read(self, blocks: Indices) -> Floats:
        records, n_columns = self._records, self._n_columns
        rows = np.concatenate(
            [
                np.delete(records[start : start + BLOCK_RECORDS], self._held_out[block], axis=0)
                for block, start in zip(blocks, blocks * BLOCK_RECORDS, strict=True)
            ]
        )[:, :n_columns]
        release_pages(records[blocks[0] * BLOCK_RECORDS : (blocks[-1] + 1) * BLOCK_RECORDS])
        n_missing = n_columns - rows.shape[1]
        return np.pad(rows, [(0, 0), (0, n_missing)]) if n_missing else rows

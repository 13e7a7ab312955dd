"""Sizing a tiled product for a device: the host's side of layered_product.comp."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

from neuralpom.gpu import Adapter
from neuralpom.nn.paths import KernelPath

PADDING = 16
"""Every side of every matrix is a multiple of this, which any device's fragments divide."""

Job = Literal["forward", "backward", "weights"]


class Tile(NamedTuple):
    """A workgroup's units, each unit's fragments, and the depth of one step. All powers of two."""

    units_down: int
    units_across: int
    fragments_down: int
    fragments_across: int
    depth: int
    n_resident: int
    """The workgroups that a multiprocessor has registers for, as measured on an H100."""

    def size(self, path: KernelPath) -> tuple[int, int]:
        m, n, _ = path.shape
        return (
            self.units_down * self.fragments_down * m,
            self.units_across * self.fragments_across * n,
        )

    def fits(self, adapter: Adapter, path: KernelPath) -> bool:
        rows, columns = self.size(path)
        padding = path.row_padding * (max(rows, self.depth) + self.depth)
        n_bytes = ((rows + columns) * self.depth + padding) * path.scalar.itemsize
        n_invocations = self.units_down * self.units_across * path.unit_size
        return n_bytes <= adapter.shared_memory and n_invocations <= adapter.max_invocations


# From the largest, which loads least for each sum, to one for narrow layers.
TILES: Mapping[str, tuple[Tile, ...]] = {
    "matrix": (Tile(2, 2, 4, 4, 32, 2), Tile(2, 2, 2, 2, 64, 4), Tile(4, 1, 1, 1, 64, 6)),
    "portable": (Tile(8, 16, 2, 2, 16, 3), Tile(16, 8, 2, 1, 16, 3), Tile(16, 4, 1, 1, 32, 8)),
}


class Product(NamedTuple):
    """An (n_rows, n_columns) result, once for each of up to `max_parts` shares of the depth."""

    job: Job
    n_rows: int
    n_columns: int
    depth: int
    max_parts: int = 1

    def workgroups(self, adapter: Adapter, path: KernelPath, tile: Tile) -> tuple[int, int, int]:
        """Across, down and in parts: no more parts than can run at once."""
        rows, columns = tile.size(path)
        n_bias_rows = path.shape[0] * (self.job == "weights")
        across, down = -(-self.n_columns // columns), -(-(self.n_rows + n_bias_rows) // rows)
        n_parts = adapter.n_multiprocessors * tile.n_resident // (across * down)
        return across, down, max(min(n_parts, self.max_parts), 1)

    def choose_tile(self, adapter: Adapter, path: KernelPath) -> Tile:
        """The largest that is not mostly empty and leaves few multiprocessors idle."""
        tiles = [tile for tile in TILES[path.name] if tile.fits(adapter, path)]
        if adapter.kind == "cpu":  # It takes seconds to compile a deep step or emulated fragments.
            tiles = [
                tile._replace(depth=max(8, path.shape[2]))
                for tile in tiles[-1 if path.is_matrix else 0 :]
            ]
        *larger, smallest = tiles
        for tile in larger:
            rows, columns = tile.size(path)
            is_filled = columns <= self.n_columns and rows <= 2 * max(self.n_rows, 2 * PADDING)
            n_workgroups = math.prod(self.workgroups(adapter, path, tile))
            if is_filled and n_workgroups >= 0.9 * adapter.n_multiprocessors:
                return tile
        return smallest

    def constants(self, path: KernelPath, tile: Tile) -> dict[str, float]:
        return path.constants(tile.units_down * tile.units_across) | {
            "JOB": get_args(Job).index(self.job),
            "UNITS_ACROSS": tile.units_across,
            "FRAGMENTS_DOWN": tile.fragments_down,
            "FRAGMENTS_ACROSS": tile.fragments_across,
            "TILE_DEPTH": tile.depth,
        }

    def push_constants(self, tile: Tile, n_parts: int) -> dict[str, float]:
        return {
            "n_rows": self.n_rows,
            "n_columns": self.n_columns,
            "depth": self.depth,
            "part_depth": -(-self.depth // (n_parts * tile.depth)) * tile.depth,
        }


def padded(size: int) -> int:
    return -(-size // PADDING) * PADDING

"""Sizing the fused kernels from the device's limits. The host's side of shaders/fused/."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

from neuralpom.gpu import MAX_WORKGROUPS, Adapter
from neuralpom.nn.field import Field
from neuralpom.nn.paths import KernelPath

MAX_WIDTH, MAX_HIDDEN_LAYERS = 128, 4
MAX_REGISTERS = 255
# A multiprocessor has room for this many invocations at MAX_REGISTERS each, and for workgroups
# that together use as much shared memory as one may.
_HEAVY_INVOCATIONS = 256
_REGISTERS_TO_HOLD = 184  # The rest are for working.
# lavapipe silently leaves its loops after 65,535 iterations in one invocation, all loops counted.
_CPU_ITERATIONS = 40_000


@dataclass(frozen=True)
class Tiling:
    path: KernelPath
    widths: tuple[int, ...]
    n_columns: int
    training: bool
    n_units: int
    tile: int
    """Records that a workgroup takes at a time."""
    resident_products: int = 0
    hold_tables: bool = False
    written_out: bool = False
    """See shaders/field/unroll.glsl."""
    steps_at_once: int = 1
    slice_depth: int = 0

    @property
    def workgroup_size(self) -> int:
        return self.n_units * self.path.unit_size

    @property
    def record_floats(self) -> int:
        """Room for a tile's records and, at the end, for each invocation's tally."""
        skew = 4 if self.n_columns % 4 else 0
        return max(self.tile * self.n_columns + skew, 2 * self.workgroup_size * self.training)

    @property
    def shared_bytes(self) -> int:
        inputs, *rest = self.widths
        row = inputs + (sum(rest) if self.training else max(rest))
        n_padded = self.tile if self.path.is_matrix else self.tile // self.path.shape[0]
        n_scalars = self.tile * row + n_padded * self.path.row_padding
        return n_scalars * self.path.scalar.itemsize + 4 * self.record_floats

    @property
    def max_rows(self) -> int:
        results = self.widths if self.training else self.widths[1:]
        return max(self._turns(self.tile, width) for width in results)

    @property
    def gradient_rows(self) -> list[int]:
        """For each layer, the fragments of its weight gradient that one unit holds."""
        return [self._turns(*shape) for shape in pairwise(self.widths)] if self.training else []

    def _turns(self, n_rows: int, width: int) -> int:
        """The most rows of fragments that one unit takes of an (n_rows, width) result."""
        m, n, _ = self.path.shape
        return math.ceil(n_rows // m / (self.n_units // (width // n)))

    def fits(self, adapter: Adapter, n_side_by_side: int = 1) -> bool:
        within_loops = self.max_rows <= 4 and max(self.gradient_rows, default=0) <= 8
        return (
            self.tile % max(self.path.shape) == 0
            and self.shared_bytes * n_side_by_side <= adapter.shared_memory
            and self.workgroup_size <= adapter.max_invocations
            and (within_loops or not self.written_out)
        )

    def constants(self) -> dict[str, float]:
        return self.path.constants(self.n_units) | {
            "TILE": self.tile,
            "N_HIDDEN": len(self.widths) - 2,
            "INPUT_WIDTH": self.widths[0],
            "HIDDEN_WIDTH": self.widths[1],
            "OUTPUT_WIDTH": self.widths[-1],
            "TILE_RECORD_FLOATS": self.record_floats,
            "MAX_ROWS": self.max_rows,
            "MAX_GRADIENT_ROWS": max(self.gradient_rows, default=1),
            "RESIDENT_PRODUCTS": self.resident_products,
            "STEPS_AT_ONCE": self.steps_at_once,
            "SLICE_DEPTH": self.slice_depth,
            "HOLD_TABLES": self.hold_tables,
        }

    def n_workgroups(self, adapter: Adapter, n_records: int, n_registers: int) -> int:
        """As many as run at once: one more would only start when another has ended."""
        n_tiles = math.ceil(n_records / self.tile)
        if adapter.kind == "cpu":
            iterations = 3 * len(self.widths) * (max(self.widths) + self.tile) // 4
            wanted = max(adapter.n_multiprocessors, n_tiles // (_CPU_ITERATIONS // iterations) + 1)
        else:
            n_invocations = _HEAVY_INVOCATIONS // 2 * (512 // (math.ceil(n_registers / 8) * 8))
            side_by_side = min(
                n_invocations // self.workgroup_size, adapter.shared_memory // self.shared_bytes
            )
            wanted = adapter.n_multiprocessors * max(side_by_side, 1)
        return min(wanted, n_tiles, MAX_WORKGROUPS)


def padded_widths(field: Field, path: KernelPath) -> tuple[int, ...]:
    hidden = [path.padded(max(field.hidden))] * len(field.hidden)
    return (path.padded(field.n_inputs), *hidden, path.padded(field.n_outputs))


def choose_tiling(
    adapter: Adapter, field: Field, path: KernelPath, *, training: bool
) -> Tiling | None:
    """The fastest tiling that the device has room for, or None if the field cannot be fused."""
    if field.norm or max(field.widths) > MAX_WIDTH or len(field.hidden) > MAX_HIDDEN_LAYERS:
        return None
    if adapter.vendor == "swiftshader":
        return None  # It compiles the branches that constants rule out too, which takes a minute.
    widths, on_gpu = padded_widths(field, path), adapter.kind != "cpu"
    is_wide = widths[1] > 64
    if is_wide and on_gpu and not path.is_matrix:
        return None  # So few fp32 records fit in shared memory that layer by layer is faster.

    # Every column of fragments needs a unit, and every column of scalars an invocation.
    n_columns = widths[1] // path.shape[1]
    fewest = max(widths) / min(path.shape[1], path.unit_size)
    if not path.is_matrix or n_columns == 1:
        fewest = max(fewest, 128 / path.unit_size)
    n_units = math.ceil(fewest / n_columns) * n_columns
    n_units = min(n_units, adapter.max_invocations // path.unit_size)
    written_out = adapter.vendor == "nvidia" and path.shape == (16, 16, 16)
    tiling = Tiling(path, widths, field.n_columns, training, n_units, 0, written_out=written_out)
    if on_gpu:
        tiling = replace(tiling, steps_at_once=4, slice_depth=0 if path.is_matrix else 4)

    larger = (64, 48) if path.is_matrix and on_gpu and (training or is_wide) else ()
    for side_by_side in range(max(1, _HEAVY_INVOCATIONS // tiling.workgroup_size), 0, -1):
        # A small tile leaves units idle, which is worse than having fewer workgroups.
        smaller = (16, 8, 4) if side_by_side == 1 else ()
        for tile in (*larger, 32, *smaller):
            sized = replace(tiling, tile=tile)
            if n_units >= fewest and sized.fits(adapter, side_by_side):
                return _holding(sized) if path.is_matrix and on_gpu else sized
    return None


def _holding(tiling: Tiling) -> Tiling:
    """Keep in registers what there is room for: hidden weights, then the others, then tables."""
    m, n, k = tiling.path.shape
    per_sums, per_weights = m * n / tiling.path.unit_size, k * n / tiling.path.unit_size / 2
    n_layers = len(tiling.widths) - 1
    free = _REGISTERS_TO_HOLD - per_sums * sum(rows + 1 for rows in tiling.gradient_rows)

    def products(layers: list[int]) -> list[int]:
        return [2 * layer + back for back in range(1 + tiling.training) for layer in layers]

    groups = [[product] for product in products(list(range(1, n_layers - 1)))]
    for group in (*groups, products([0, n_layers - 1])):
        free -= per_weights * sum(tiling.widths[(product + 1) // 2] // k for product in group)
        if free < 0:
            return tiling
        bits = sum(1 << product for product in group)
        tiling = replace(tiling, resident_products=tiling.resident_products | bits)
    table_registers = 27 + n_layers * per_sums / 2
    if not tiling.training and tiling.widths[1] > 64:
        return tiling  # A second workgroup is worth more than the tables.
    return replace(tiling, hold_tables=free >= table_registers)

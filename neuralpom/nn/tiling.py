"""A fused kernel's sizes, and what they ask of a device. The host's side of shaders/fused/."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from neuralpom.gpu import MAX_WORKGROUPS, Adapter
from neuralpom.nn.field import Field
from neuralpom.nn.paths import KernelPath
from neuralpom.nn.tables import channels_at_once

MAX_REGISTERS = 255
# What a multiprocessor has room for, as measured on an H100.
_REGISTERS_PER_LANE, _N_LANES, _MOST_WORKGROUPS = 512, 128, 32
_SHARED_MEMORY_IN_WORKGROUPS = 2  # times the most that one may use
# lavapipe silently leaves its loops after 65,535 iterations in one invocation, all loops counted.
_CPU_ITERATIONS = 40_000


@dataclass(frozen=True)
class Tiling:
    field: Field
    path: KernelPath
    training: bool
    n_units: int = 1
    tile: int = 0
    """Records that a workgroup takes at a time."""
    chained: bool = False
    """See shaders/fused/chain.glsl."""
    written_out: bool = False
    """See shaders/field/unroll.glsl."""
    resident_products: int = 0
    hold_tables: bool = False
    turns_ahead: int = 0
    steps_at_once: int = 1
    slice_depth: int = 0
    hidden_slices: int = 1

    @cached_property
    def widths(self) -> tuple[int, ...]:
        field, padded = self.field, self.path.padded
        hidden = [padded(max(field.hidden))] * len(field.hidden)
        return (padded(field.n_inputs), *hidden, padded(field.n_outputs))

    @property
    def variant_suffix(self) -> str:
        return "_chained" * self.chained + "_written_out" * self.written_out

    @property
    def workgroup_size(self) -> int:
        return self.n_units * self.path.unit_size

    @property
    def record_floats(self) -> int:
        """Room for a tile's records and, at the end, for each invocation's tally."""
        n_columns = self.field.n_columns
        skew = 4 if n_columns % 4 else 0
        return max(self.tile * n_columns + skew, 2 * self.workgroup_size * self.training)

    @property
    def shared_bytes(self) -> int:
        inputs, *rest = self.widths
        row = inputs + (sum(rest) if self.training else rest[-1] if self.chained else max(rest))
        n_padded = self.tile if self.path.is_matrix else self.tile // self.path.shape[0]
        n_scalars = self.tile * row + n_padded * self.path.row_padding
        n_kept_taps = max(self.tile * len(self.field.grids) * self.training, 1)
        return n_scalars * self.path.scalar.itemsize + 4 * self.record_floats + 32 * n_kept_taps

    @property
    def max_rows(self) -> int:
        """The most fragments of a product's column that one unit takes."""
        if self.chained:
            return self.tile // self.path.shape[0] // self.n_units
        results = self.widths if self.training else self.widths[1:]
        return max(self._turns(self.tile, width) for width in results) * self.hidden_slices

    @property
    def gradient_rows(self) -> list[int]:
        """For each layer, the fragments of its weight gradient that one unit holds."""
        return [self._turns(*shape) for shape in pairwise(self.widths)] if self.training else []

    @property
    def feature_turns(self) -> int:
        """How often an invocation reads four taps for a tile."""
        n_readers = self.field.n_channels // channels_at_once(self.field)
        return math.ceil(self.tile / (self.workgroup_size // n_readers)) if n_readers else 0

    def _turns(self, n_rows: int, width: int) -> int:
        """The most rows of fragments that one unit takes of an (n_rows, width) result."""
        m, n, _ = self.path.shape
        return math.ceil(n_rows // m / (self.n_units // (width // n)))

    def fits(self, adapter: Adapter) -> bool:
        within_loops = self.max_rows <= 4 and max(self.gradient_rows, default=0) <= 8
        return (
            self.tile % max(self.path.shape) == 0
            and self.shared_bytes <= adapter.shared_memory
            and self.workgroup_size <= adapter.max_invocations
            and (within_loops or not self.written_out)
        )

    def n_side_by_side(self, adapter: Adapter, n_registers: int = MAX_REGISTERS) -> int:
        """How many workgroups run on a multiprocessor at once."""
        n_invocations = _N_LANES * (_REGISTERS_PER_LANE // (math.ceil(n_registers / 8) * 8))
        by_memory = _SHARED_MEMORY_IN_WORKGROUPS * adapter.shared_memory // self.shared_bytes
        return max(min(n_invocations // self.workgroup_size, by_memory, _MOST_WORKGROUPS), 1)

    def n_workgroups(self, adapter: Adapter, n_records: int, n_registers: int) -> int:
        """As many as run at once: one more would only start when another has ended."""
        n_tiles = math.ceil(n_records / self.tile)
        if adapter.kind == "cpu":
            iterations = 3 * len(self.widths) * (max(self.widths) + self.tile) // 4
            wanted = max(adapter.n_multiprocessors, n_tiles // (_CPU_ITERATIONS // iterations) + 1)
        else:
            wanted = adapter.n_multiprocessors * self.n_side_by_side(adapter, n_registers)
        return min(wanted, n_tiles, MAX_WORKGROUPS)

    def constants(self) -> dict[str, float]:
        return self.path.constants(self.n_units) | {
            "TILE": self.tile,
            "N_HIDDEN": len(self.widths) - 2,
            "INPUT_WIDTH": self.widths[0],
            "HIDDEN_WIDTH": self.widths[1],
            "OUTPUT_WIDTH": self.widths[-1],
            "MOST_STEPS": max(self.widths) // self.path.shape[2],
            "TILE_RECORD_FLOATS": self.record_floats,
            "MAX_ROWS": self.max_rows,
            "MAX_GRADIENT_ROWS": max(self.gradient_rows, default=1),
            "RESIDENT_PRODUCTS": self.resident_products,
            "HOLD_TABLES": self.hold_tables,
            "TURNS_AHEAD": self.turns_ahead,
            "STEPS_AT_ONCE": self.steps_at_once,
            "SLICE_DEPTH": self.slice_depth,
            "HIDDEN_SLICES": self.hidden_slices,
        }

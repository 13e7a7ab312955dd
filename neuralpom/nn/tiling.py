"""Sizing the fused kernels from the device's limits. The host's side of shaders/fused/tile.glsl."""

from dataclasses import dataclass
from itertools import pairwise

from neuralpom.gpu import Adapter
from neuralpom.nn.field import Field
from neuralpom.nn.paths import KernelPath

MAX_WIDTH, MAX_HIDDEN_LAYERS = 128, 4
_MAX_WORKGROUPS = 65535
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
    workgroups_per_multiprocessor: int = 1
    resident_products: int = 0
    column_run: int = 1
    written_out: bool = False
    """See shaders/fused/unroll.glsl."""
    prefetch: bool = False

    @property
    def tile_scalars(self) -> int:
        inputs, *hidden, outputs = self.widths
        levels = [inputs, outputs, *(hidden if self.training else hidden[:2])]
        n_padded = self.tile if self.path.is_matrix else self.tile // self.path.shape[0]
        return sum(self.tile * width + n_padded * self.path.row_padding for width in levels)

    @property
    def record_floats(self) -> int:
        """Room for a tile's records and, at the end, for each invocation's tally."""
        return max(self.tile * self.n_columns, 2 * self.n_units * self.path.unit_size)

    @property
    def shared_bytes(self) -> int:
        return self.tile_scalars * self.path.scalar.itemsize + 4 * self.record_floats

    def turns(self, n_rows: int, width: int) -> int:
        """The most fragments that one unit takes of an (n_rows, width) result."""
        m, n, _ = self.path.shape
        return -(-(n_rows // m) // (self.n_units // (width // n)))

    @property
    def max_rows(self) -> int:
        return self.turns(self.tile, max(self.widths))

    @property
    def max_gradient_rows(self) -> int:
        return max(self.turns(*shape) for shape in pairwise(self.widths))

    def fits(self, adapter: Adapter) -> bool:
        within_loops = self.max_rows <= 4 and self.max_gradient_rows <= 8
        return (
            self.shared_bytes <= adapter.shared_memory
            and self.n_units * self.path.unit_size <= adapter.max_invocations
            and (within_loops or not self.written_out)
        )

    def constants(self) -> dict[str, float]:
        return self.path.constants(self.n_units) | {
            "TILE": self.tile,
            "N_HIDDEN": len(self.widths) - 2,
            "INPUT_WIDTH": self.widths[0],
            "HIDDEN_WIDTH": self.widths[1],
            "OUTPUT_WIDTH": self.widths[-1],
            "TILE_SCALARS": self.tile_scalars,
            "TILE_RECORD_FLOATS": self.record_floats,
            "PREFETCH": self.prefetch,
            "MAX_ROWS": self.max_rows,
            "MAX_GRADIENT_ROWS": self.max_gradient_rows,
            "COLUMN_RUN": self.column_run,
            "RESIDENT_PRODUCTS": self.resident_products,
        }

    def n_workgroups(self, adapter: Adapter, n_records: int) -> int:
        n_tiles = -(-n_records // self.tile)
        wanted = adapter.n_multiprocessors * self.workgroups_per_multiprocessor
        if adapter.kind == "cpu":
            iterations = 3 * len(self.widths) * (max(self.widths) + self.tile) // 4
            wanted = max(wanted, -(-n_tiles // (_CPU_ITERATIONS // iterations)))
        return min(wanted, n_tiles, _MAX_WORKGROUPS)


def padded_widths(field: Field, path: KernelPath) -> tuple[int, ...]:
    hidden = [path.padded(max(field.hidden))] * len(field.hidden)
    return (path.padded(field.n_inputs), *hidden, path.padded(field.n_outputs))


def choose_tiling(
    adapter: Adapter, field: Field, path: KernelPath, *, training: bool
) -> Tiling | None:
    """The fastest tiling that the device has room for, or None if the field cannot be fused."""
    if field.norm or max(field.widths) > MAX_WIDTH or len(field.hidden) > MAX_HIDDEN_LAYERS:
        return None
    widths = padded_widths(field, path)
    n_columns = widths[1] // path.shape[1]
    wide = widths[1] > 64
    fewest = max(
        max(widths) // path.shape[1], -(-max(widths) // path.unit_size), 128 // path.unit_size
    )
    if not path.is_matrix and wide and adapter.kind != "cpu":
        fewest = 256
    n_units = -(-fewest // n_columns) * n_columns
    written_out = path.is_matrix and adapter.is_nvidia
    per = 1 if wide else 2 if widths[1] > 32 else 3
    resident = 0 if adapter.kind == "cpu" or (wide and len(widths) > 4) else 12 if wide else 1023
    for units in (n_units, 2 * n_units):
        for tile in (48, 32, 16, 8, 4)[not (wide and path.is_matrix) :]:
            tiling = Tiling(
                path,
                widths,
                field.n_columns,
                training,
                units,
                tile,
                per * (2 - training),
                resident,
                1 if path.is_matrix else 2,
                written_out,
            )
            if tile % max(path.shape) == 0 and tiling.fits(adapter):
                return tiling
    return None

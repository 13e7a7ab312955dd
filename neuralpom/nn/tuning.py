"""Choosing a tiling for a field and a device. The rules come from sweeps on an H100."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from neuralpom.gpu import Adapter
from neuralpom.nn.field import Field
from neuralpom.nn.paths import KernelPath
from neuralpom.nn.tables import channels_at_once
from neuralpom.nn.tiling import Tiling

MAX_WIDTH, MAX_HIDDEN_LAYERS = 128, 4
# Of an invocation's 255 registers. The rest are for working.
_REGISTERS_FOR_GRADIENTS, _REGISTERS_TO_HOLD = 224, 184
_REGISTERS_FOR_A_CHAIN = 96


def choose_tiling(
    adapter: Adapter, field: Field, path: KernelPath, *, training: bool
) -> Tiling | None:
    """The fastest tiling that the device has room for, or None if layer by layer is better."""
    if field.norm or max(field.widths) > MAX_WIDTH or len(field.hidden) > MAX_HIDDEN_LAYERS:
        return None
    if adapter.vendor == "swiftshader":
        return None  # It compiles the branches that constants rule out too, which takes a minute.
    tiling = Tiling(field, path, training)
    if adapter.kind == "cpu":
        n_units = _fewest_units(tiling, n_rows=1 if path.is_matrix else 512 // tiling.widths[1])
        return next(_fitting(adapter, tiling, (32, 16, 8, 4), n_units), None)
    chosen = _for_matrices(adapter, tiling) if path.is_matrix else _for_scalars(adapter, tiling)
    return chosen and _fetching_ahead(chosen)


def _fewest_units(tiling: Tiling, n_rows: int = 1) -> int:
    """Every column of fragments needs a unit, and every column of scalars an invocation."""
    path, widths = tiling.path, tiling.widths
    n_columns = widths[1] // path.shape[1]
    needed = max(widths) / min(path.shape[1], path.unit_size)
    return max(math.ceil(needed / n_columns), n_rows) * n_columns


def _keeps_inputs(tiling: Tiling) -> bool:
    """GELU's slope needs its input, which stays in the registers of the unit that worked it out."""
    return tiling.training and tiling.field.activation == "gelu"


def _fitting(
    adapter: Adapter, tiling: Tiling, tiles: Iterable[int], n_units: int
) -> Iterator[Tiling]:
    sized = (replace(tiling, n_units=n_units, tile=tile) for tile in tiles)
    return (it for it in sized if it.fits(adapter))


def _for_scalars(adapter: Adapter, tiling: Tiling) -> Tiling | None:
    """One fragment for each invocation, in the smallest workgroup of whole subgroups."""
    width = tiling.widths[1]
    n_slices = 2 if width > 64 and not _keeps_inputs(tiling) else 1
    tiling = replace(
        tiling, steps_at_once=2, slice_depth=8 if width > 32 else 4, hidden_slices=n_slices
    )
    # A wide network loads too many weights for each record of a small tile.
    tiles = (32, 64, 128) if width > 64 else (32, 64, 128, 16, 8)
    sized = [
        replace(tiling, tile=tile, n_units=_fewest_units(tiling, n_rows=tile // 4))
        for tile in tiles
    ]
    fitting = [it for it in sized if it.fits(adapter)]
    whole = [it for it in fitting if it.tile >= 32 and it.n_units % adapter.subgroup_size == 0]
    return next(iter(whole + fitting), None)


def _for_matrices(adapter: Adapter, tiling: Tiling) -> Tiling | None:
    path = tiling.path
    can_write_out = adapter.vendor == "nvidia" and path.shape == (16, 16, 16)
    if path.chains and not tiling.training:
        chain = _chained(replace(tiling, written_out=can_write_out))
        if chain.fits(adapter):
            return chain
    tiling = replace(tiling, written_out=can_write_out and tiling.training, steps_at_once=4)
    n_units = _fewest_units(tiling, n_rows=2 if tiling.widths[1] == path.shape[1] else 1)

    def merit(it: Tiling) -> tuple[object, ...]:
        """Busy units first. The narrow products are shared out by rows."""
        is_even = it.tile // path.shape[0] % n_units == 0
        return it.tile >= 32, it.n_side_by_side(adapter), is_even, it.tile

    is_cramped = _keeps_inputs(tiling) and tiling.widths[1] > 32
    tiles = (32, 16, 8) if is_cramped else (64, 48, 32, 16, 8)
    best = max(_fitting(adapter, tiling, tiles, n_units), key=merit, default=None)
    if best is None or _gradient_registers(best) > _REGISTERS_FOR_GRADIENTS:
        return None
    return _holding(best)


def _chained(tiling: Tiling) -> Tiling:
    """Two rows of fragments for each unit. Holding only some of the weights gains nothing."""
    field, path = tiling.field, tiling.path
    n_units = math.ceil(max(field.n_inputs, field.n_outputs) / path.unit_size)
    n_weights = sum(n_in * n_out for n_in, n_out in pairwise(tiling.widths))
    is_resident = n_weights / path.unit_size / 2 <= _REGISTERS_FOR_A_CHAIN
    return replace(
        tiling,
        chained=True,
        n_units=n_units,
        tile=2 * n_units * path.shape[0],
        hold_tables=tiling.widths[1] > 32,  # Otherwise they cost a narrow one a workgroup.
        resident_products=is_resident * sum(4**layer for layer in range(len(field.hidden) + 1)),
    )


def _gradient_registers(tiling: Tiling) -> float:
    m, n, _ = tiling.path.shape
    return m * n / tiling.path.unit_size * sum(rows + 1 for rows in tiling.gradient_rows)


def _could_run_in_pairs(tiling: Tiling) -> bool:
    """Two such workgroups fit a multiprocessor if they keep to 168 registers."""
    return tiling.path.is_matrix and tiling.n_units in (5, 6) and len(tiling.field.hidden) == 1


def _holding(tiling: Tiling) -> Tiling:
    """Keep in registers what there is room for: hidden weights, then the others, then tables."""
    m, n, k = tiling.path.shape
    per_sums, per_weights = m * n / tiling.path.unit_size, k * n / tiling.path.unit_size / 2
    n_layers = len(tiling.widths) - 1
    free = _REGISTERS_TO_HOLD - _gradient_registers(tiling)
    free -= _keeps_inputs(tiling) * (n_layers - 1) * tiling.max_rows * per_sums / 2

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
    return replace(tiling, hold_tables=free >= table_registers and not _could_run_in_pairs(tiling))


def _fetching_ahead(tiling: Tiling) -> Tiling:
    is_full = tiling.path.is_matrix and _gradient_registers(tiling) > _REGISTERS_TO_HOLD
    if is_full or _could_run_in_pairs(tiling):
        return tiling
    most = 2 if channels_at_once(tiling.field) == 4 else 4  # About 48 registers.
    return replace(tiling, turns_ahead=min(tiling.feature_turns, most))

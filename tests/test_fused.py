"""The fused kernels against float64."""

from dataclasses import replace

import pytest
from fields import TWO_GRIDS, check_gradients, check_predictions, make_field
from hypothesis import given, settings
from hypothesis import strategies as st

from neuralpom.nn.field import Head
from neuralpom.nn.fragment_probe import probed_matrix_path
from neuralpom.nn.paths import PORTABLE, matrix_path
from neuralpom.nn.tuning import choose_tiling

FIELDS = {
    "odd widths": make_field(hidden=(24, 13), grids=[(5, 37, 3)]),
    "1x1 grid": make_field(hidden=(16,), grids=[(1, 1, 8)], activation="sigmoid"),
    "corners": make_field(hidden=(20, 20), grids=TWO_GRIDS, activation="gelu"),
    "no grid": make_field(hidden=(8, 16, 8), grids=(), activation="relu"),
    "only a grid": make_field(n_inputs=0, heads=[Head(name="wide", size=21, target_column=5)]),
}
OTHER_GPUS = [
    {"matrix_shape": (16, 16, 16), "subgroup_size": 32, "shared_memory": 49152, "vendor": "nvidia"},
    {"matrix_shape": (16, 16, 16), "subgroup_size": 64, "shared_memory": 32768},
    {"matrix_shape": (8, 8, 16), "subgroup_size": 32, "shared_memory": 65536},
    {"matrix_shape": (8, 16, 16), "subgroup_size": 16, "shared_memory": 65536},
    {"matrix_shape": None, "shared_memory": 16384, "max_invocations": 128},
]


@pytest.mark.parametrize("name", FIELDS)
def test_gradients_match_float64(device, path, name):
    tiling = choose_tiling(device.adapter, FIELDS[name], path, training=True)
    for n_records in (1, tiling.tile + 1 if tiling else 65, 1500):
        check_gradients(device, FIELDS[name], path, n_records)


@pytest.mark.parametrize("name", ["odd widths", "corners", "no grid"])
def test_predictions_match_float64(device, path, name):
    for n_records in (1, 1001):
        check_predictions(device, FIELDS[name], path, n_records)


def test_fixed_point_gradients_match_float64(device, path):
    check_gradients(device, FIELDS["corners"], path, 300, deterministic=True)


def test_compare_and_swap_gradients_match_float64(device, path, monkeypatch):
    features = device.adapter.features - {"shaderBufferFloat32AtomicAdd"}
    monkeypatch.setattr(device, "adapter", replace(device.adapter, features=features))
    check_gradients(device, FIELDS["1x1 grid"], path, 300)


def test_the_largest_network_matches_float64(device, path):
    field = make_field(hidden=(128,) * 4, grids=[(3, 3, 16)], n_inputs=112)
    check_gradients(device, field, path, 2000)


@pytest.fixture
def as_a_gpu(device, monkeypatch):
    monkeypatch.setattr(device, "adapter", replace(device.adapter, kind="discrete"))


@pytest.fixture
def matrices(device, require):
    require(device.adapter.matrix_shape, "a device with cooperative matrices, such as lavapipe 26")
    return probed_matrix_path(device)


def retile(monkeypatch, **changes):
    def changed(*arguments, **options):
        return replace(choose_tiling(*arguments, **options), **changes)

    monkeypatch.setattr("neuralpom.nn.network.choose_tiling", changed)


def test_the_tiling_of_a_gpu_matches_float64(device, as_a_gpu, matrices):
    """A GPU also keeps weights and tables in registers, fetches ahead, and runs more workgroups."""
    field = make_field(grids=[(5, 3, 4), (2, 2, 8)])
    tiling = choose_tiling(device.adapter, field, matrices, training=True)
    assert (tiling.resident_products, tiling.hold_tables) == (0b1111, True)
    assert tiling.turns_ahead

    check_gradients(device, field, matrices, 1500)


def test_a_driver_that_allows_no_short_cuts_matches_float64(device, as_a_gpu, matrices):
    path = replace(matrices, held_order=(), chains=False)

    check_gradients(device, make_field(), path, 300)
    check_predictions(device, make_field(), path, 1001)


@pytest.mark.parametrize("name, resident", [("corners", 0b010001), ("no grid", 0b1010101)])
def test_chained_predictions_match_float64(
    device, as_a_gpu, matrices, require, monkeypatch, name, resident
):
    require(matrices.chains, "a driver that holds results as operands, such as lavapipe 26")
    assert choose_tiling(device.adapter, FIELDS[name], matrices, training=False).chained
    retile(monkeypatch, resident_products=resident)

    for n_records in (1, 3001):  # Several tiles for each workgroup, and a last one not full.
        monkeypatch.setattr(device, "adapter", replace(device.adapter, n_multiprocessors=1))
        check_predictions(device, FIELDS[name], matrices, n_records)


@pytest.mark.parametrize("deterministic", [False, True])
def test_the_written_out_kernels_match_float64(
    device, as_a_gpu, matrices, monkeypatch, deterministic
):
    """NVIDIA's variants, on a network small enough for their loops with any fragment size."""
    side = matrices.shape[0]
    retile(monkeypatch, n_units=32 // side, tile=32, written_out=True, resident_products=0b0110)

    check_gradients(device, make_field(), matrices, 300, deterministic=deterministic)
    if not deterministic:
        check_predictions(device, make_field(), matrices, 301)


def test_the_portable_tiling_of_a_gpu_matches_float64(device, as_a_gpu, monkeypatch):
    """A GPU deals out the depth of the narrow products, here in three uneven slices, and that
    of the others in two."""
    field = make_field(hidden=(52, 50), grids=[(5, 3, 7)])
    assert choose_tiling(device.adapter, field, PORTABLE, training=True).slice_depth
    retile(monkeypatch, slice_depth=4, hidden_slices=2)

    check_gradients(device, field, PORTABLE, 1500)
    check_predictions(device, field, PORTABLE, 1001)


def test_more_channels_than_fetch_ahead_match_float64(device, as_a_gpu, monkeypatch):
    """They also outnumber half of the invocations, which then scatter both sides each."""
    monkeypatch.setattr(device, "adapter", replace(device.adapter, n_multiprocessors=1))
    field = make_field(hidden=(8,), grids=[(3, 2, 21), (2, 5, 14)])
    tiling = choose_tiling(device.adapter, field, PORTABLE, training=True)
    assert 0 < tiling.turns_ahead < tiling.feature_turns
    assert 2 * field.n_channels > tiling.workgroup_size

    check_gradients(device, field, PORTABLE, 1500)


@given(
    hidden=st.lists(st.integers(1, 128), min_size=1, max_size=4),
    n_inputs=st.integers(1, 124),
    limits=st.sampled_from(OTHER_GPUS),
    training=st.booleans(),
    chains=st.booleans(),
)
@settings(max_examples=400)
def test_a_tiling_keeps_to_the_limits_of_any_gpu(
    device, hidden, n_inputs, limits, training, chains
):
    adapter = replace(device.adapter, kind="discrete", **limits)
    path = replace(matrix_path(adapter), chains=chains) if adapter.matrix_shape else PORTABLE

    tiling = choose_tiling(adapter, make_field(hidden, n_inputs=n_inputs), path, training=training)

    if tiling:  # Otherwise it runs layer by layer.
        assert tiling.shared_bytes <= adapter.shared_memory
        assert tiling.field.n_inputs <= tiling.workgroup_size <= adapter.max_invocations
        assert tiling.chained or tiling.n_units >= max(tiling.widths) // path.shape[1]
        assert tiling.turns_ahead <= tiling.feature_turns
    else:
        assert max(hidden) > 64 or n_inputs > 32

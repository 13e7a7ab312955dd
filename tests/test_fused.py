"""The fused kernels against float64."""

from dataclasses import replace

import pytest
from fields import TWO_GRIDS, check_gradients, check_predictions, make_field
from hypothesis import given, settings
from hypothesis import strategies as st

from neuralpom.nn.field import Head
from neuralpom.nn.paths import PORTABLE, matrix_path
from neuralpom.nn.tiling import choose_tiling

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


def test_the_tiling_of_a_gpu_matches_float64(device, require, monkeypatch):
    """A GPU also keeps weights and tables in registers, and runs more workgroups."""
    require(device.adapter.matrix_shape, "a device with cooperative matrices, such as lavapipe 26")
    monkeypatch.setattr(device, "adapter", replace(device.adapter, kind="discrete"))
    path, field = matrix_path(device.adapter), make_field(grids=[(5, 3, 4), (2, 2, 8)])
    tiling = choose_tiling(device.adapter, field, path, training=True)
    assert (tiling.resident_products, tiling.hold_tables) == (0b1111, True)

    check_gradients(device, field, path, 1500)
    check_predictions(device, field, path, 1001)


@pytest.mark.parametrize("deterministic", [False, True])
def test_the_written_out_kernels_match_float64(device, require, monkeypatch, deterministic):
    """NVIDIA's variants, on a network small enough for their loops with any fragment size."""
    require(device.adapter.matrix_shape, "a device with cooperative matrices, such as lavapipe 26")

    def written_out(*arguments, **options):
        tiling = choose_tiling(*arguments, **options)
        return replace(
            tiling, tile=16, written_out=True, resident_products=0b0110, hold_tables=True
        )

    monkeypatch.setattr("neuralpom.nn.network.choose_tiling", written_out)
    path, field = matrix_path(device.adapter), make_field()

    check_gradients(device, field, path, 300, deterministic=deterministic)
    if not deterministic:
        check_predictions(device, field, path, 301)


def test_the_portable_tiling_of_a_gpu_matches_float64(device, monkeypatch):
    """A GPU deals out the depth of the narrow products, here in three uneven slices."""
    monkeypatch.setattr(device, "adapter", replace(device.adapter, kind="discrete"))
    field = make_field(hidden=(52, 50), grids=[(5, 3, 7)])
    assert choose_tiling(device.adapter, field, PORTABLE, training=True).slice_depth

    check_gradients(device, field, PORTABLE, 1500)
    check_predictions(device, field, PORTABLE, 1001)


@given(
    hidden=st.lists(st.integers(1, 128), min_size=1, max_size=4),
    n_inputs=st.integers(1, 124),
    limits=st.sampled_from(OTHER_GPUS),
    training=st.booleans(),
)
@settings(max_examples=400)
def test_a_tiling_keeps_to_the_limits_of_any_gpu(device, hidden, n_inputs, limits, training):
    adapter = replace(device.adapter, kind="discrete", **limits)
    path = matrix_path(adapter) if adapter.matrix_shape else PORTABLE

    tiling = choose_tiling(adapter, make_field(hidden, n_inputs=n_inputs), path, training=training)

    if tiling:  # Otherwise it runs layer by layer.
        assert tiling.shared_bytes <= adapter.shared_memory
        assert max(tiling.widths) <= tiling.workgroup_size <= adapter.max_invocations
        assert tiling.n_units >= max(tiling.widths) // path.shape[1]
    else:
        assert max(hidden) > 64 or n_inputs > 32

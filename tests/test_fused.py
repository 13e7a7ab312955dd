"""The fused kernels against float64."""

import pytest
from fields import check_gradients, check_predictions, make_field

from neuralpom.nn.field import Grid, Head
from neuralpom.nn.tiling import choose_tiling

TWO_GRIDS = (
    Grid(width=7, height=4, channels=3, corners=True),
    Grid(width=2, height=9, channels=5, uv_column=5),
)
FIELDS = {
    "odd widths": make_field(hidden=(24, 13), grids=[(5, 37, 3)]),
    "1x1 grid": make_field(hidden=(16,), grids=[(1, 1, 8)], activation="sigmoid"),
    "corners": make_field(hidden=(20, 20), grids=TWO_GRIDS, activation="gelu"),
    "no grid": make_field(hidden=(8, 16, 8), grids=(), activation="relu"),
    "only a grid": make_field(n_inputs=0, heads=[Head(name="wide", size=21, target_column=5)]),
}


@pytest.mark.parametrize("name", FIELDS)
def test_gradients_match_float64(device, path, name):
    tile = choose_tiling(device.adapter, FIELDS[name], path, training=True).tile
    for n_records in (1, tile + 1, 1500):
        check_gradients(device, FIELDS[name], path, n_records)


@pytest.mark.parametrize("name", ["odd widths", "corners", "no grid"])
def test_predictions_match_float64(device, path, name):
    for n_records in (1, 1001):
        check_predictions(device, FIELDS[name], path, n_records)


def test_fixed_point_gradients_match_float64(device, path):
    check_gradients(device, FIELDS["corners"], path, 300, deterministic=True)


def test_the_largest_network_matches_float64(device, path):
    field = make_field(hidden=(128,) * 4, grids=[(3, 3, 16)], n_inputs=112)
    check_gradients(device, field, path, 2000)

import dataclasses
import math

import numpy as np
import pytest
from onnx import helper
from onnx.backend.test.case.node import conv as onnx_cases
from onnx.reference import ReferenceEvaluator

from neuralpom.errors import InputError
from neuralpom.gpu import flat_dispatch
from neuralpom.nn.convolution import Convolution, Window

PADDINGS = ["explicit", "VALID", "SAME_UPPER", "SAME_LOWER"]


def run_node(device, node, inputs, weights, biases=None, **options):
    given = {it.name: helper.get_attribute_value(it) for it in node.attribute}
    return Convolution(
        device,
        weights,
        biases,
        strides=given.get("strides"),
        dilations=given.get("dilations"),
        groups=given.get("group", 1),
        padding=given.get("pads") or given.get("auto_pad", b"VALID").decode(),
        **options,
    )(inputs)


def evaluate(node, *arrays):
    feeds = {name: array.astype(np.float64) for name, array in zip("xwb", arrays, strict=True)}
    return ReferenceEvaluator(node).run(None, feeds)[0]


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    # Sums of a few hundred terms of about 1, each rounded to 6e-8.
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=2e-5, equal_nan=False)


def random_case(seed, padding):
    rng = np.random.default_rng(seed)
    n_axes, groups = seed % 3 + 1, int(rng.integers(1, 4))
    taps, strides, dilations = rng.integers(1, 4, (3, n_axes))
    size = (taps - 1) * dilations + rng.integers(1, [3000, 80, 14][n_axes - 1], n_axes)
    n_images, n_group_inputs, n_group_outputs = rng.integers(1, 4, 3)
    pads = rng.integers(0, 4, 2 * n_axes).tolist()
    node = helper.make_node(
        "Conv",
        list("xwb"),
        ["y"],
        strides=strides.tolist(),
        dilations=dilations.tolist(),
        group=groups,
        **({"pads": pads} if padding == "explicit" else {"auto_pad": padding}),
    )
    n_outputs = groups * n_group_outputs
    shapes = [(n_images, groups * n_group_inputs, *size), (n_outputs, n_group_inputs, *taps)]
    return node, [rng.uniform(-1, 1, shape).astype(np.float32) for shape in [*shapes, n_outputs]]


def test_the_cases_that_onnx_ships(device, monkeypatch):
    cases = []
    monkeypatch.setattr(onnx_cases, "expect", lambda node, **case: cases.append((node, case)))
    for name in dir(onnx_cases.Conv):
        if name.startswith("export"):
            getattr(onnx_cases.Conv, name)()
    assert len(cases) >= 6
    for node, case in cases:
        assert_close(run_node(device, node, *case["inputs"]), case["outputs"][0])


@pytest.mark.parametrize("seed", range(24))
def test_random_shapes_agree_with_onnx(device, seed):
    node, arrays = random_case(seed, PADDINGS[seed % 4])
    assert_close(run_node(device, node, *arrays), evaluate(node, *arrays))


@pytest.mark.parametrize("seed", range(3))
def test_channels_last_is_the_same_filter(device, seed):
    node, (inputs, *rest) = random_case(seed, "explicit")
    actual = run_node(device, node, np.moveaxis(inputs, 1, -1), *rest, channels_last=True)
    assert_close(np.moveaxis(actual, -1, 1), evaluate(node, inputs, *rest))


@pytest.mark.parametrize("size", [(1,), (2, 37), (5, 3, 4)])
def test_wrapping_repeats_the_input(device, size):
    rng = np.random.default_rng(0)
    inputs, weights = rng.random((2, 2, *size)), rng.random((3, 2, *[3] * len(size)))
    repeated = np.pad(inputs, [(0, 0), (0, 0), *[(4, 1)] * len(size)], "wrap")
    padding = [4] * len(size) + [1] * len(size)
    expected = evaluate(
        helper.make_node("Conv", list("xwb"), ["y"]), repeated, weights, np.zeros(3)
    )
    assert_close(Convolution(device, weights, padding=padding, wrap=True)(inputs), expected)


def test_taps_that_span_more_than_shared_memory(device):
    gap = device.adapter.shared_memory
    signal = np.random.default_rng(0).random((1, 1, gap + 70))
    actual = Convolution(device, [[[2, -1]]], dilations=[gap])(signal)
    assert_close(actual, 2 * signal[..., :70] - signal[..., gap:])


@pytest.mark.parametrize(
    "shared_memory, block", [(49152, (32, 32)), (4 * 65 * 33, (16, 32)), (36, (1, 1)), (35, None)]
)
def test_the_workgroup_is_the_largest_that_fits(device, shared_memory, block):
    adapter = dataclasses.replace(device.adapter, shared_memory=shared_memory, max_invocations=1024)
    assert Window((3, 3), (2, 2), (1, 1)).largest_block(adapter) == block


@pytest.mark.parametrize("n_workgroups", [1, 65535, 65536, 10**7 + 1])
def test_a_long_dispatch_folds_within_vulkans_limit(n_workgroups):
    axes = flat_dispatch(n_workgroups)
    assert max(axes) <= 65535
    assert 0 <= math.prod(axes) - n_workgroups < axes[1]


@pytest.mark.parametrize(
    "options, shape, message",
    [
        ({"strides": [0]}, (1, 2, 9), "1 strides"),
        ({"dilations": [1, 1]}, (1, 2, 9), "1 dilations"),
        ({"groups": 3}, (1, 6, 9), "divide its 4 outputs"),
        ({"biases": [1]}, (1, 2, 9), "4 biases"),
        ({"padding": "SAME"}, (1, 2, 9), "SAME_UPPER"),
        ({}, (1, 3, 9), "2 channels"),
        ({}, (1, 2, 2), "Add padding"),
    ],
)
def test_bad_settings_are_named(device, options, shape, message):
    with pytest.raises(InputError, match=message):
        Convolution(device, np.ones((4, 2, 3)), **options)(np.ones(shape))

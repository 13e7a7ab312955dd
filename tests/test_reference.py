"""The float64 reference, against finite differences and values worked out on paper."""

import numpy as np
from fields import make_field, random_parameters, random_records
from hypothesis import given
from hypothesis import strategies as st

from neuralpom.nn import reference
from neuralpom.nn.field import Grid
from neuralpom.nn.plan import Plan

sides = st.integers(1, 5)
grids = st.builds(
    Grid,
    width=sides,
    height=sides,
    channels=sides,
    uv_column=st.integers(0, 3),
    corners=st.booleans(),
)
fields = st.builds(
    make_field,
    hidden=st.lists(st.integers(3, 9), min_size=1, max_size=4),
    grids=st.lists(grids, max_size=3),
    activation=st.sampled_from(["tanh", "relu", "gelu", "sigmoid"]),
)


@given(fields, st.integers(0, 99))
def test_gradients_match_finite_differences(field, seed):
    parameters = {k: v.astype(np.float64) for k, v in random_parameters(field, seed).items()}
    records = random_records(field, parameters, 7, seed)
    rng, step = np.random.default_rng(seed), 1e-6

    _, gradients = reference.loss_and_gradients(field, parameters, records)

    for name, value in parameters.items():
        direction = rng.normal(size=value.shape)
        ahead, behind = (
            reference.loss_and_gradients(field, parameters | {name: value + it}, records)[0]
            for it in (step * direction, -step * direction)
        )
        np.testing.assert_allclose(
            np.sum(gradients[name] * direction),
            (ahead - behind) / (2 * step),
            rtol=1e-5,
            atol=1e-6,
            equal_nan=False,
        )


def test_texel_centres_read_exactly_and_edges_wrap():
    field = make_field(grids=[(2, 2, 1)], n_inputs=0)
    grid = np.array([[[1.0], [2.0]], [[4.0], [8.0]]])
    uv = np.array([[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0, 0.25], [-0.25, 1.25], [1, 1]])

    features = reference.encode(field, {"grid0": grid}, uv)

    np.testing.assert_array_equal(features[:, 0], [1, 2, 4, 1.5, 2, 3.75])


def test_adams_first_step_is_the_rate_against_the_gradient():
    plan = Plan(10, 4, learning_rate=0.1, latent_learning_rate=0.5, l2=1)
    start = {"bias0": np.array([1.0, 1.0]), "grid0": np.array([0.0, 3.9])}
    adam = reference.Adam(make_field(), start, plan)

    # With l2, the mean gradients are 0.5 and -0.5 for the biases.
    adam.step(0, {"bias0": np.array([-2.0, -6.0]), "grid0": np.array([7.0, -7.0])})

    np.testing.assert_allclose(adam.parameters["bias0"], [0.9, 1.1])
    np.testing.assert_allclose(adam.parameters["grid0"], [-0.5, 4])

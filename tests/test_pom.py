import numpy as np
import pytest
from surface_reference import bilinear

import neuralpom
from neuralpom.data.rays import draw_rays
from neuralpom.data.record_files import open_records
from neuralpom.models.parallax import equivalent_steps

DATA = {"builtin": "cobbles", "builtin_size": 32}
MODEL = {
    "kind": "pom",
    "hidden": [16, 16],
    "latent_channels": 4,
    "latent_resolution": 32,
    "normal_strength": 0.5,
}
TRAIN = {"steps": 250, "batch_size": 1024, "learning_rate": 0.02}
CONFIG = {"data": DATA, "model": MODEL, "train": TRAIN}
WEIGHTS = np.repeat([8, 2, 2.5, 0.8, 1.5, 0.25, 0.2], [2, 1, 2, 1, 1, 3, 3])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return neuralpom.train(CONFIG, tmp_path_factory.mktemp("pom"))


def loss_of(outputs, records):
    weights = np.tile(WEIGHTS, (len(records), 1))
    weights[:, :5] *= np.clip(1 / np.maximum(records[:, 4:5], 0.16), 1, 4)
    return np.sum(weights * (outputs - records[:, 9:22]) ** 2) / len(records)


def test_it_learns_a_material(run, tmp_path):
    records = np.load(neuralpom.sample(CONFIG, 4000, tmp_path / "records.npy"))
    outputs = np.hstack(list(neuralpom.predict(run.path, records).values()))
    assert loss_of(outputs, records) < 0.4 * loss_of(records[:, 9:22].mean(axis=0), records)
    assert run.figures["hit_error"] < 0.7  # Without parallax it is about 1.3.
    assert (run.path.parent / "preview.png").exists()


def test_predictions_follow_the_documented_network(run):
    rays, it = draw_rays(100, 0), run.model.parameters["pom"]
    rays[:, 8], rays[:, 9:] = np.linspace(0, 1, 100), np.nan
    x = np.c_[bilinear(it["grid0"], rays[:, :2]), rays[:, 2:8], [0.5] * 100, rays[:, 8]]
    for layer in "01":
        x = np.tanh(x @ it[f"weight{layer}"].T + it[f"bias{layer}"])
    z = x @ it["weight2"].T + it["bias2"]
    expected = np.where(np.isin(np.arange(13), [0, 1, 3, 4]), np.tanh(z), 1 / (1 + np.exp(-z)))

    outputs = neuralpom.predict(run.path, rays)
    assert " ".join(outputs) == "offset depth normal occlusion shadow color specular"
    np.testing.assert_allclose(np.hstack(list(outputs.values())), expected, atol=1e-4)


def test_it_learns_from_a_record_file_and_reports_the_documented_loss(tmp_path):
    path = neuralpom.sample(CONFIG, 30_000, tmp_path / "records.bin")
    data = {"records": str(path), "validation_share": 0}
    run = neuralpom.train({**CONFIG, "data": data}, tmp_path / "run")
    records = open_records(path, 24)
    loss = loss_of(np.hstack(list(neuralpom.predict(run.model, path).values())), records)
    assert run.figures["loss"] == pytest.approx(loss, rel=1e-4)
    assert loss < 0.4 * loss_of(records[:, 9:22].mean(axis=0), records)


def test_samples_depend_on_the_seed_alone(tmp_path):
    first, again, other = (
        np.load(neuralpom.sample(CONFIG, 9, tmp_path / "it.npy", overrides=[f"train.seed={seed}"]))
        for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.isin(first[:, 0], other[:, 0]).any()
    with pytest.raises(neuralpom.InputError, match="-n"):
        neuralpom.sample(CONFIG, 0, tmp_path / "none.npy")


@pytest.mark.parametrize("error, n_steps", [(1, 32), (2 / 3, 48), (0, 256), (32, 1), (40, 0)])
def test_errors_rank_among_classical_step_counts(error, n_steps):
    assert equivalent_steps(error, {2**k: 32 / 2**k for k in range(9)}) == n_steps

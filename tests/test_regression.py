import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import neuralpom
from neuralpom.data.columns import measure
from neuralpom.errors import InputError

ROOT = Path(__file__).parent.parent


def write_csv(path, **columns):
    table = np.column_stack(list(columns.values()))
    np.savetxt(path, table, "%.9g", ",", header=",".join(columns), comments="")
    return path


def fit(records, steps=300, train=(), **model):
    config = {
        "data": {"records": records},
        "model": {"kind": "regression", "hidden": [16], **model},
        "train": {"steps": steps, "batch_size": 256, **dict(train)},
    }
    return neuralpom.train(config, tempfile.mkdtemp(dir=records.parent))


@pytest.fixture(scope="module")
def houses(tmp_path_factory):
    """Columns in everyday units, with the target first, a constant, and gaps in an unused one."""
    rng = np.random.default_rng(0)
    area, year = rng.uniform(20, 300, 2000), rng.uniform(1900, 2020, 2000)
    columns = {
        "price ($)": 3e3 * area + 50 * (year - 1900) ** 2,
        "area": area,
        "rating": np.full(2000, np.nan),
        "year": year,
        "floors": np.full(2000, 2.0),
    }
    path = write_csv(tmp_path_factory.mktemp("houses") / "houses.csv", **columns)
    return fit(path, inputs=["area", "Year", -1], targets="price ($)"), columns, path


def test_the_polynomial_loss_falls_a_hundredfold(path, tmp_path):
    table = tmp_path / "polynomial.csv"
    subprocess.run([sys.executable, ROOT / "scripts" / "make_polynomial.py", table], check=True)
    precision = "fp16" if path.is_matrix else "fp32"

    def run(*overrides):
        overrides = [f"data.records={table}", f"train.precision={precision}", *overrides]
        config = ROOT / "configs" / "polynomial.toml"
        return neuralpom.train(config, tmp_path, overrides=overrides, overwrite=True)

    before, after = run("train.steps=1", "train.learning_rate=0"), run("train.batch_size=256")

    assert after.model.fields["regression"].widths == (4, 16, 4)
    assert after.figures["loss"] < before.figures["loss"] / 100


def test_predictions_and_figures_are_in_the_tables_units(houses, tmp_path):
    run, columns, path = houses
    neuralpom.predict(run.path, path, tmp_path / "out.npz")
    errors = np.load(tmp_path / "out.npz")["price"][:, 0] - columns["price ($)"]
    assert np.abs(errors).mean() < 0.02 * columns["price ($)"].std()
    figures = neuralpom.evaluate(run.path)
    assert figures["records"] == 100
    assert figures["outputs"]["price"]["mean_error"] == pytest.approx(np.abs(errors).mean(), 0.3)


def test_another_table_is_judged_whole_and_by_name(houses, tmp_path):
    run, columns, path = houses
    other = write_csv(tmp_path / "a.csv", **{k: v[:50] for k, v in reversed(columns.items())})
    errors = neuralpom.predict(run.path, path)["price"][:50, 0] - columns["price ($)"][:50]
    figures = neuralpom.evaluate(run.path, data=other)
    assert figures["records"] == 50
    assert figures["outputs"]["price"] == pytest.approx(
        {
            "rms_error": np.sqrt(np.mean(errors**2)),
            "mean_error": np.abs(errors).mean(),
            "r_squared": 1 - np.mean(errors**2) / columns["price ($)"][:50].var(),
        },
        rel=1e-3,
    )


def test_predict_finds_inputs_by_name(houses, tmp_path):
    run, columns, path = houses
    inputs = {name: columns[name] for name in ("floors", "year", "area")}
    actual = neuralpom.predict(run.path, write_csv(tmp_path / "a.csv", **inputs))
    np.testing.assert_array_equal(actual["price"], neuralpom.predict(run.path, path)["price"])
    renamed = {name.replace("year", "age"): values for name, values in columns.items()}
    with pytest.raises(InputError, match="no column named 'year'"):
        neuralpom.predict(run.path, write_csv(tmp_path / "b.csv", **renamed))


def test_labels_are_left_out_and_amounts_are_not(tmp_path, caplog):
    table = tmp_path / "a.csv"
    table.write_text("id,x,on,y\n" + "".join(f"lot {x},{x},1.3.2024,{x}\n" for x in range(40)))
    run = fit(table, steps=1)
    assert run.model.details["named_inputs"] == {"x": 1}
    assert "'id' holds text" in caplog.text
    assert np.isfinite(neuralpom.predict(run.path, table)["y"]).all()
    table.write_text(table.read_text().replace("lot ", "$"))
    with pytest.raises(InputError, match=r"'id' holds text, such as '\$0'"):
        fit(table)


def test_a_grid_learns_what_the_mlp_cannot(tmp_path):
    u, v = np.random.default_rng(0).uniform(-2, 2, (2, 8000))
    np.save(tmp_path / "a.npy", np.c_[u, v, np.sin(8 * np.pi * u) * np.cos(6 * np.pi * v)])
    run = fit(tmp_path / "a.npy", uv=[0, 1], uv_tiles=True, latent_resolution=32)
    assert run.figures["outputs"]["column_2"]["r_squared"] > 0.98


def test_a_normalised_model_trains_and_reloads(houses, tmp_path):
    run = fit(write_csv(tmp_path / "a.csv", **houses[1]), inputs=[1, 3], targets=[0], norm="rms")
    assert neuralpom.evaluate(run.path)["outputs"]["price"]["r_squared"] > 0.95


def test_an_outlier_and_a_constant_target_stay_finite(path, tmp_path):
    x = np.linspace(0, 1, 40_000)
    spike = np.where(np.arange(len(x)) == 7, 1e9, x)
    table = write_csv(tmp_path / "a.csv", x=x, spike=spike, file=np.full(len(x), 0.1))
    train = {"precision": "fp16" if path.is_matrix else "fp32", "batch_size": 8000}
    run = fit(table, steps=6, train=train, targets=[1, 2])
    outputs = neuralpom.predict(run.path, table, tmp_path / "out.npz")
    assert np.isfinite(outputs["spike"]).all()
    assert np.all(outputs["file"] == np.float32(0.1))


def test_statistics_survive_a_large_mean():
    records = np.random.default_rng(0).normal([1e7, 0], [3, 1e-9], (700_000, 2)).astype(np.float32)
    exact = records.astype(np.float64)
    expected = [exact.mean(axis=0), exact.std(axis=0), exact.min(axis=0), exact.max(axis=0)]
    np.testing.assert_allclose(measure(records), expected, rtol=1e-9, equal_nan=False)


@pytest.mark.parametrize(
    "model, message",
    [
        ({"targets": ["aera"]}, "(?s)model.targets.*Did you mean area"),
        ({"inputs": [5]}, "has no column 5"),
        ({"inputs": [True]}, "model.inputs"),
        ({"inputs": ["floors"]}, "column 4 is both"),
        ({"targets": [4, -1]}, "twice"),
        ({"targets": []}, "model.targets"),
        ({"inputs": []}, "no column is left"),
        ({}, "record 0, column 2"),
        ({"inputs": [], "uv": [1, 3]}, "right after u"),
        ({"inputs": [], "uv": [0, 1]}, "model.uv_tiles"),
        ({"inputs": [1], "latent_channels": 4}, "Set model.uv"),
    ],
)
def test_bad_columns_are_named(houses, model, message):
    with pytest.raises(InputError, match=message):
        fit(houses[2], **model)


def test_an_output_may_have_the_name_of_an_argument_of_numpy(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("x,file\n" + "".join(f"{it},{2 * it}\n" for it in range(20)))
    config = {"data": {"records": table}, "model": {"kind": "regression"}, "train": {"steps": 2}}
    run = neuralpom.train(config, tmp_path / "run")

    predictions = neuralpom.predict(run.model, table, tmp_path / "out.npz")

    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["file"], predictions["file"])

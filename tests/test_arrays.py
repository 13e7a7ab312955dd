import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_runs import listing, write_material

import neuralpom
from neuralpom import arrays
from neuralpom.arrays import by_bands, in_background, spans
from neuralpom.data import procedural


@given(st.integers(0, 50), st.integers(0, 60))
def test_spans_cover_each_row_once(n_rows, size):
    parts = [range(it.start, it.stop) for it in spans(n_rows, size)]

    assert [row for part in parts for row in part] == list(range(n_rows))
    assert all(0 < len(part) <= max(size, 1) for part in parts)


@pytest.mark.parametrize("band_values", [1, 40, 1000])
def test_bands_give_what_the_whole_gives(monkeypatch, band_values):
    monkeypatch.setattr(arrays, "_BAND_VALUES", band_values)
    image, gains = np.arange(77).reshape(11, 7), np.arange(11)

    def scaled(rows, gains):
        return np.dstack([rows * gains[:, None], rows]).astype(np.float16)

    out = np.zeros((11, 7, 3))
    by_bands(scaled, image, gains, out=out[..., 1:])

    np.testing.assert_array_equal(by_bands(scaled, image, gains), scaled(image, gains), strict=True)
    np.testing.assert_array_equal(out, np.dstack([0 * image, scaled(image, gains)]))


@pytest.mark.parametrize("kind", ["relief", "texture"])
def test_the_size_of_a_band_changes_no_file(tmp_path, monkeypatch, kind):
    config = {
        "data": {"material": write_material(tmp_path / "stone")},
        "model": {"kind": kind},
        "train": {"steps": 4, "batch_size": 64, "deterministic": True},
    }

    def files():
        run = neuralpom.train(config, tmp_path / "run", overwrite=True)
        neuralpom.export(run.path, format="godot")
        (tmp_path / "run" / "run.json").unlink()  # It holds times.
        return listing(tmp_path / "run")

    whole = files()
    monkeypatch.setattr(arrays, "_BAND_VALUES", 100)
    assert files() == whole


@pytest.mark.parametrize("failing", [0, 4])
def test_background_work_keeps_its_order_and_stops_at_a_failure(failing):
    seen = []

    def take(item):
        seen.append(item)
        if item == failing:
            raise OSError

    with pytest.raises(OSError):
        in_background(take, range(5))
    assert seen == list(range(failing + 1))


@pytest.mark.parametrize("name", procedural.BUILTINS)
def test_a_builtin_material_has_no_seams_between_its_bands(monkeypatch, name):
    whole = procedural.make_maps(name, 50)
    monkeypatch.setattr(procedural, "_BAND_TEXELS", 7 * 50)

    np.testing.assert_equal(procedural.make_maps(name, 50), whole)

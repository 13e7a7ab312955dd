"""The frames that time an exported shader. No test here depends on a time."""

import numpy as np
import pytest
from export_models import trained

from neuralpom.api.models import open_dataset
from neuralpom.benchmarks import shader_compiler
from neuralpom.benchmarks.shader import against_rivals, bench_model, time_at
from neuralpom.errors import InputError
from neuralpom.models import parallax


def test_the_frame_agrees_with_eval(device, require, tmp_path_factory):
    require(shader_compiler.find_glslang(), "glslang")
    model = trained("relief", tmp_path_factory.getbasetemp())
    dataset = open_dataset(model, None)
    methods = bench_model(model, device, dataset, pom_steps=(8,), arithmetics=("fp32",))["methods"]
    judged = parallax.evaluate(model, device, dataset)["methods"]
    for name, in_eval in ("relief fp32", "relief"), ("POM 8", "POM 8"):
        # Different rays from one distribution, and colours rounded to 8 bits.
        assert methods[name]["random_ray_psnr"] == pytest.approx(judged[in_eval]["lit_psnr"], abs=1)
        assert methods[name]["lit_psnr"] > methods["flat"]["lit_psnr"] + 6
        assert methods[name]["ns_per_pixel"] > 0


def test_a_texture_is_timed_beside_ordinary_maps(device, require, tmp_path_factory):
    require(shader_compiler.find_glslang(), "glslang")
    model = trained("texture", tmp_path_factory.getbasetemp())
    figures = bench_model(model, device, open_dataset(model, None), arithmetics=("fp32",))
    assert list(figures["methods"]) == ["flat", "texture fp32"]


def test_time_at_interpolates_and_never_extrapolates():
    psnrs, times = [20, 30, 40, 39], [1, 4, 16, 64]
    assert time_at(25, psnrs, times) == pytest.approx(2)
    assert time_at(39.5, psnrs, times) == pytest.approx(16 / np.exp2(0.1))
    assert [time_at(it, psnrs, times) for it in (19, 41)] == pytest.approx([1, 16])


@pytest.mark.parametrize("psnr, bound", [(10, "at least"), (25, "about"), (35, "at most")])
def test_a_ratio_beyond_the_rivals_is_called_a_bound(psnr, bound):
    def row(time, psnr):
        return {"ns_per_pixel": time, "lit_psnr": psnr, "random_ray_psnr": psnr}

    assert against_rivals([row(1, 20), row(4, 30)], row(2, psnr))["ratio_is"] == bound


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setattr(shader_compiler.shutil, "which", lambda *_, **__: None)
    with pytest.raises(InputError, match="glslang-tools"):
        shader_compiler.compile_shader("")

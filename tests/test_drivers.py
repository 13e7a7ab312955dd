"""The product on other drivers, under the validation layer, and with no Vulkan at all."""

import json
import os
from pathlib import Path

import pytest
from tiny_runs import MODELS, ROOT, finish, run_cli, start_python, tiny_config

import neuralpom

TOOLS = ROOT / ".tools"
LAYER = "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json"
DRIVERS = {
    "llvmpipe": ((TOOLS, "/usr"), "share/vulkan/icd.d/lvp_icd*.json"),
    "SwiftShader": (("/usr/lib", "/usr/lib64", "/opt/google"), "chrom*/vk_swiftshader_icd.json"),
}


def on_driver(name, require):
    folders, pattern = DRIVERS[name]
    files = [str(file) for folder in folders for file in Path(folder).glob(pattern)]
    file = os.pathsep.join(require(files, f"the {name} driver, which scripts/test.sh installs"))
    return {"VK_DRIVER_FILES": file, "VK_ICD_FILENAMES": file}


@pytest.fixture
def validated(tmp_path, require):
    """Run Python under the layer, which prints every message, and return all that it printed."""
    require((TOOLS / LAYER).exists(), "the validation layer, from test.sh with micromamba")
    env = {
        "LD_LIBRARY_PATH": str(TOOLS / "lib"),
        "XDG_CACHE_HOME": str(tmp_path),
        "VK_LAYER_PATH": str((TOOLS / LAYER).parent),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_KHRONOS_VALIDATION_REPORT_FLAGS": "error,warn,perf",
        "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "true",
        "VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "true",
    }
    is_loaded = "assert 'libVkLayer_khronos_validation' in open('/proc/self/maps').read()"

    def run(code, **settings):
        program = f"import neuralpom\n{code}\n{is_loaded}"
        result = finish(start_python("-c", program, env=env | settings))
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    return run


@pytest.mark.parametrize("driver", DRIVERS)
def test_train_then_export(tmp_path, require, driver):
    config, env = tiny_config(tmp_path, "relief"), on_driver(driver, require)
    trained = run_cli("train", config, "--json", cwd=tmp_path, env=env)
    assert trained.returncode == 0, trained.stderr
    assert driver in json.loads(trained.stdout)["device"]

    exported = run_cli("export", "--json", cwd=tmp_path, env=env)
    assert exported.returncode == 0, exported.stderr
    files = json.loads(exported.stdout)["files"]
    assert files
    assert all((tmp_path / file).stat().st_size for file in files)


def test_portable_kernels_match_float64_on_swiftshader(require):
    arguments = ("-m", "pytest", "-qx", "-p", "no:cacheprovider", "tests/test_fused.py")
    env = on_driver("SwiftShader", require)
    result = finish(start_python(*arguments, "-k", "portable and not tiling", cwd=ROOT, env=env))
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout


@pytest.mark.parametrize("kind", MODELS)
def test_the_validation_layer_has_nothing_to_say(tmp_path, validated, path, kind):
    config, precision = tiny_config(tmp_path, kind, steps=3), "fp16" if path.is_matrix else "fp32"
    messages = validated(
        f"run = neuralpom.train({str(config)!r}, {str(tmp_path / 'run')!r}, "
        f"overrides=['train.precision={precision}'])\n"
        f"assert run.figures['path'] == {path.name!r}"
    )
    assert messages == ""


def test_the_validation_layer_finds_a_missing_barrier_between_dispatches(validated):
    messages = validated(
        "from neuralpom.gpu import Commands, open_device\n"
        "device = open_device()\n"
        "a, b = device.buffer(64), device.buffer(64)\n"
        "kernel = device.kernel('shuffle', N_COLUMNS=4)\n"
        "Commands.barrier = lambda self: None\n"
        "with device.commands() as commands:\n"
        "    for bound in (kernel.bind(table=a, records=b), kernel.bind(table=b, records=a)):\n"
        "        commands.dispatch(bound, 1, n_rows=4, first_position=0, pass_seed=0, n_records=4)"
    )
    assert "SYNC-HAZARD-READ-AFTER-WRITE" in messages


def test_no_shader_of_a_run_leaves_its_buffers(tmp_path, validated, require):
    """GPUs need not check. The layer's checks crash lavapipe 26, so SwiftShader runs them."""
    checks = {"GPUAV_ENABLE": "true", "VALIDATE_SYNC": "false", "REPORT_FLAGS": "error"}
    settings = {f"VK_KHRONOS_VALIDATION_{name}": value for name, value in checks.items()}
    settings |= on_driver("SwiftShader", require)
    runs = []
    for kind in MODELS:
        (folder := tmp_path / kind).mkdir()
        runs.append((str(tiny_config(folder, kind, steps=3)), str(folder / "run")))
    overrun = (
        "device = neuralpom.gpu.open_device()\n"
        "bound = device.kernel('shuffle', N_COLUMNS=4).bind(\n"
        "    table=device.buffer(16), records=device.buffer(64))\n"
        "with device.commands() as commands:\n"
        "    commands.dispatch(bound, 1, n_rows=4, first_position=0, pass_seed=0, n_records=4)"
    )

    messages = validated(
        f"for run in {runs!r}: neuralpom.train(*run)\nprint('overrun', flush=True)\n{overrun}",
        **settings,
    )

    of_the_runs, of_the_overrun = messages.split("overrun\n")
    assert of_the_runs == ""
    assert "out of bounds" in of_the_overrun


def test_without_vulkan_train_says_so_and_the_rest_works(tmp_path):
    config = tiny_config(tmp_path)
    model = neuralpom.train(config, tmp_path / "run").path
    (tmp_path / "libvulkan.so.1").touch()  # The dynamic linker finds this first, and gives up.
    no_loader = {"LD_LIBRARY_PATH": str(tmp_path)}
    no_driver = dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(tmp_path / "none.json"))

    for env, cause in ((no_loader, "Vulkan loader"), (no_driver, "No Vulkan")):
        refused = run_cli("train", config, cwd=tmp_path, env=env)
        assert refused.returncode == 2
        problem, fix = refused.stderr.splitlines()
        assert cause in problem
        assert "scripts/setup.sh" in fix
        assert not (tmp_path / "runs").exists()
    for arguments in (["--help"], ["inspect", model], ["export", model]):
        assert run_cli(*arguments, cwd=tmp_path, env=no_loader).returncode == 0

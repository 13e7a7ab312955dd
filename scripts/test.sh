#!/usr/bin/env bash
# Install what the tests need, then run every check. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/setup_steps.sh

# Another release of glslang writes other bytes, which would look like stale SPIR-V.
GLSLANG_VERSION=16.6
CONDA_PACKAGES=("glslang=$GLSLANG_VERSION" "mesa-lavapipe>=26" vulkan-validation-layers)

find_lavapipe() {
    local file
    for file in {"$PWD/.tools",/usr}/share/vulkan/icd.d/lvp_icd{".$(uname -m)",}.json; do
        [ -f "$file" ] && echo "$file" && return
    done
}

install_conda_tools() {
    [ -x .tools/bin/glslang ] && return
    has micromamba || { skip "micromamba is not installed"; return; }
    say "Installing from conda-forge into .tools: ${CONDA_PACKAGES[*]}"
    micromamba create --quiet --yes --prefix "$PWD/.tools" --override-channels \
        --channel conda-forge "${CONDA_PACKAGES[@]}" >/dev/null ||
        skip "conda-forge's packages could not be installed"
}

install_chromium() {
    has chromium && return
    if grep -qsi '^ID.*ubuntu' /etc/os-release; then
        skip "Ubuntu has Chromium only as a snap"
    else
        install_system chromium || skip "Chromium could not be installed"
    fi
}

install_everything() {
    make_venv
    install_package "[test]" &
    local pip=$!
    install_conda_tools &
    local conda=$!
    install_loader
    install_chromium
    has npm || install_system npm || skip "npm could not be installed"
    wait "$pip"
    wait "$conda"
    find_lavapipe >/dev/null || install_system lavapipe || fail "lavapipe could not be installed."
}

check_spirv() {
    if [[ $(PATH=$PWD/.tools/bin:$PATH glslang --version 2>&1) == *":$GLSLANG_VERSION."* ]]; then
        python scripts/compile_shaders.py --check
    else
        skip "glslang $GLSLANG_VERSION is not installed"
    fi
}

failed=()
check() {
    local started=$SECONDS
    say "$*"
    ("$@") || failed+=("$1")
    say "$1 took $((SECONDS - started)) s"
}

install_everything
say "Set-up took $SECONDS s"

export PATH=$PWD/.venv/bin:$PATH:$PWD/.tools/bin
# Set VK_DRIVER_FILES to test another driver. Older loaders know only the second name.
export VK_DRIVER_FILES=${VK_DRIVER_FILES:-$(find_lavapipe)}
export VK_ICD_FILENAMES=$VK_DRIVER_FILES
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export NEURALPOM_CACHE=$scratch/neuralpom MESA_SHADER_CACHE_DIR=$scratch/mesa

check ruff check .
check ruff format --check .
check mypy
check check_spirv
check scripts/test_install.sh
check pytest --quiet --numprocesses auto --maxprocesses 8 --dist worksteal -rsfE --durations 10 "$@"

[ ${#failed[@]} = 0 ] || fail "These checks failed: ${failed[*]}"
say "All checks passed in $SECONDS s"

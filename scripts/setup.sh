#!/usr/bin/env bash
# Install neuralpom into .venv, add what Vulkan lacks on this Linux machine, and train a model.
# Arguments go to `neuralpom train`. A driver that works is left alone.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/setup_steps.sh

has_device() { .venv/bin/neuralpom devices >/dev/null 2>&1; }

make_venv
install_package
if ! has_device; then
    install_loader
    # NVIDIA's driver needs EGL's dispatch library, which servers and containers often lack.
    if has nvidia-smi && ! has_device; then
        install_system egl || true
    fi
    if ! has_device; then
        say "No Vulkan driver works here, so training will run on the CPU, with lavapipe"
        install_system lavapipe || fail "lavapipe could not be installed."
    fi
fi
.venv/bin/neuralpom devices

say "Training configs/default.toml"
.venv/bin/neuralpom train configs/default.toml "$@"
say "Done. Run '. .venv/bin/activate', then 'neuralpom export' or 'neuralpom train YOUR_MATERIAL'."

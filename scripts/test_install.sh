#!/usr/bin/env bash
# Install neuralpom as users do, from a wheel and from git, then train and export far from here.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/setup_steps.sh

root=$PWD
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
unset PYTHONPATH

install() {
    "$root/.venv/bin/python" -m pip --quiet --disable-pip-version-check \
        --python "$place/venv/bin/python" install --no-compile "$@"
}

# The path holds the new environment alone: no shader compiler, and none of the extras.
train_and_export() (
    mkdir "$place/$1"
    cd "$place/$1"
    cp "$root/configs/default.toml" .
    PATH=$place/venv/bin
    neuralpom train default.toml --set data.builtin_size=16 --set train.steps=8 \
        --set train.batch_size=64 >/dev/null
    neuralpom export --output exported >/dev/null
    files=(exported/*)
    [ -s "${files[0]}" ]
    say "Installed from $1, neuralpom trains and exports"
)

.venv/bin/python -m venv --without-pip "$place/venv"
.venv/bin/python -m pip --quiet --disable-pip-version-check wheel --no-deps --wheel-dir "$place" .
install "$place"/neuralpom-*.whl
train_and_export wheel

if [ -e .git ] && has git; then
    install --force-reinstall --no-deps "git+file://$root"
    train_and_export git
else
    skip "git is missing, or this is not its checkout"
fi

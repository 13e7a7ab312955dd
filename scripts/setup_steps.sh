# The steps that the set-up and test scripts share. Each does nothing when its work is already done.
# Source this from the repository's root.

say() { printf '==> %s\n' "$*" >&2; }

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

skip() {
    [ -z "${CI:-}" ] || fail "$1, and CI skips nothing."
    say "$1, so the checks that need it are skipped."
}

has() { command -v "$1" >/dev/null; }

package_manager() {
    local name
    for name in apt-get dnf pacman zypper; do
        if has "$name"; then echo "$name"; return; fi
    done
}

# What one package manager calls a need.
packages_for() {
    case "$1 $2" in
        "apt-get loader" | "zypper loader") echo libvulkan1 ;;
        "dnf loader") echo vulkan-loader ;;
        "pacman loader") echo vulkan-icd-loader ;;
        "apt-get lavapipe" | "dnf lavapipe") echo mesa-vulkan-drivers ;;
        "pacman lavapipe") echo vulkan-swrast ;;
        "zypper lavapipe") echo libvulkan_lvp ;;
        "apt-get egl") echo libegl1 libxext6 ;;
        "dnf egl") echo libglvnd-egl libXext ;;
        "pacman egl") echo libglvnd libxext ;;
        "zypper egl") echo libglvnd libXext6 ;;
        "apt-get venv") "$PYTHON" -c 'import sys; print("python3.%d-venv" % sys.version_info[1])' ;;
        *" npm") echo npm ;;
        *" chromium") echo chromium ;;
    esac
}

install_system() {
    local manager packages sudo=""
    manager=$(package_manager)
    packages=$(packages_for "$manager" "$1")
    if [ -z "$manager" ] || [ -z "$packages" ]; then
        say "No known package provides $1 here. Install it yourself: see docs/installation.md."
        return 1
    fi
    if [ "$(id -u)" != 0 ]; then
        sudo=sudo
        has sudo || { say "There is no sudo. As root, install with $manager: $packages"; return 1; }
    fi
    say "Installing with ${sudo:+sudo }$manager: $packages"
    case $manager in
        apt-get)
            if [ -z "${APT_IS_UPDATED:-}" ]; then
                $sudo apt-get update -qq && APT_IS_UPDATED=yes
            fi
            $sudo env DEBIAN_FRONTEND=noninteractive \
                apt-get install -qq --no-install-recommends --no-upgrade --no-remove $packages
            ;;
        dnf) $sudo dnf install -qy $packages ;;
        pacman) $sudo pacman -S --needed --noconfirm $packages ;;
        zypper) $sudo zypper -qn install $packages ;;
    esac >/dev/null
}

find_python() {
    local name
    for name in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11 python}; do
        if has "$name" && "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
            PYTHON=$name
            return
        fi
    done
    fail "Python 3.11 or later was not found. Install it, or name it in the variable PYTHON."
}

make_venv() {
    [ -x .venv/bin/pip ] && return
    find_python
    "$PYTHON" -c 'import ensurepip' 2>/dev/null || install_system venv || fail "Python has no venv."
    "$PYTHON" -m venv .venv
}

# Takes the extras, such as [test].
install_package() {
    say "Installing neuralpom${1:-} and its Python dependencies into .venv"
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -e ".${1:-}"
}

install_loader() {
    .venv/bin/python -c 'import ctypes; ctypes.CDLL("libvulkan.so.1")' 2>/dev/null && return
    install_system loader || fail "The Vulkan loader could not be installed."
}

# shellcheck shell=bash
# Functions for the `fetch` scripts of toolchains.toml. They run in the downloads directory.

export ARCH
ARCH=$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')

need() {
    command -v "$1" >/dev/null || { echo "$1 is not on PATH" >&2 && return 1; }
}

# place SOURCE DESTINATION
place() {
    rm -rf "$2"
    mkdir -p "$(dirname "$2")"
    cp -a "$1" "$2"
}

# from_npm PACKAGE@VERSION DIRECTORY
from_npm() {
    need npm
    rm -rf "$2"
    mkdir -p "$2"
    tar -xf "$(npm pack --loglevel=error --no-update-notifier "$1")" -C "$2" --strip-components=1
}

# from_conda PREFIX SPEC...
from_conda() {
    need micromamba
    rm -rf "$1"
    # Copies, because the home changes owner and hard links would take the downloads along.
    MAMBA_REGISTER_ENVS=false micromamba create --yes --quiet --always-copy --no-pyc \
        --root-prefix "$PWD/mamba" --override-channels --channel conda-forge --prefix "$@"
}

# program_from_conda NAME=VERSION DESTINATION
program_from_conda() {
    from_conda "$PWD/prefix" --no-deps "$1"
    place "prefix/bin/${1%=*}" "$2"
}

# node_into VERSION DIRECTORY lays Node out as its release archive does.
node_into() {
    from_npm "node-linux-$ARCH@$1" "$2"
    from_npm npm@10.9.11 "$2/lib/node_modules/npm"
    rm "$2/package.json"
    ln -s ../lib/node_modules/npm/bin/npm-cli.js "$2/bin/npm"
    ln -s ../lib/node_modules/npm/bin/npx-cli.js "$2/bin/npx"
    chmod +x "$2"/bin/*
}

# shellcheck shell=bash disable=SC2154
# Installs packages and fills the cache. `with` holds the cache's lock meanwhile.

# Named for the script that makes them, so that a change to it makes new ones.
images=$cache/images-$(cksum <"$here/image.py" | cut -d ' ' -f 1)
test_images=(codecell-test codecell-bash codecell-python)

# A new machine may have no package lists, or old ones.
apt_get() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get --yes --option DPkg::Lock::Timeout=300)
    "${apt[@]}" "$@" &>/dev/null && return
    quietly "${apt[@]}" update
    quietly "${apt[@]}" "$@"
}

install_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>&1) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    apt_get install --no-install-recommends "${missing[@]}"
}

# cached DIR COMMAND...: unless DIR exists, makes it by running COMMAND in an empty directory.
cached() {
    [[ ! -d $1 ]] || return 0
    say "making $1"
    rm -rf "$1.part"
    mkdir -p "$1.part"
    (
        cd "$1.part" || exit
        "${@:2}"
    )
    mv "$1.part" "$1"
}

# unpack PACKAGE...: their files, without the services and accounts that installing would add.
unpack() {
    local file
    apt_get download "$@"
    for file in *.deb; do
        dpkg-deb --extract "$file" .
        rm "$file"
    done
}

# prepare_images [PACKAGE...]: installs the engine's packages too, since each run of apt is slow.
prepare_images() {
    local image packages
    read -ra packages < <(python3 "$here/image.py" packages)
    install_packages "$@" "${packages[@]}"
    cached "$cache/static" unpack bash-static busybox-static catatonit
    for image in "${test_images[@]}" pause; do
        cached "$images/$image" python3 "$here/image.py" "$image" "$cache/static"
    done
}

# load_images COMMAND...: runs it with each image's archive as its last argument.
load_images() {
    local image
    for image in "${test_images[@]}"; do
        quietly "$@" "$images/$image/image.tar"
    done
}

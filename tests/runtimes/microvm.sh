# shellcheck shell=bash disable=SC2154
# Emulated microVMs: with virtiofs as root or as a user, or with 9p as a user.

# The smaller kernel boots sooner, but has no 9p.
kernel_package=linux-image-cloud-amd64
[[ $name != microvm-9p ]] || kernel_package=linux-image-amd64
kernel_root=$cache/$kernel_package

# The package only names the current one.
unpack_kernel() {
    local current
    apt_get download "$kernel_package"
    read -r current _ < <(dpkg-deb --field ./*.deb Depends)
    rm ./*.deb
    unpack "$current"
    depmod --basedir . "${current#linux-image-}"
}

prepare() {
    install_packages qemu-system-x86 kmod
    cached "$kernel_root" unpack_kernel
}

start() {
    local files=''
    [[ $name != microvm-9p ]] || files=',"files":"9p"'
    export TEST_PASS='' TEST_PATIENCE=${TEST_PATIENCE:-4}
    use_profile '{"runtime":"microvm","microvm":{"emulate":true'"$files"'},"limits":{"memory":"1G","cpus":1}}'

    # As if it were installed.
    overlay /usr/lib "$state"
    mount --bind "$kernel_root/boot" /boot
    mount --mkdir --bind "$kernel_root/lib/modules" /usr/lib/modules

    # Most users have further groups, which a file server tries to drop.
    if [[ $name != microvm ]]; then
        use_test_user
        echo testers:x:54243:tester >>/etc/group
    fi
}

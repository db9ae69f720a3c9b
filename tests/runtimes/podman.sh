# shellcheck shell=bash disable=SC2154
# Podman, as root or rootless.

prepare() {
    local packages=(podman crun)
    [[ $name != podman-rootless ]] || packages+=(uidmap catatonit)
    prepare_images "${packages[@]}"
}

start() {
    unset CONTAINER_HOST CONTAINER_CONNECTION CONTAINERS_CONF CONTAINERS_STORAGE_CONF
    export TEST_PASS='' TEST_PATIENCE=${TEST_PATIENCE:-3}
    use_profile '{"runtime":"container","container":{"engine":"podman","image":"localhost/codecell-test:1"}}'

    # There is no systemd here, and root may lack the capability to raise its limits.
    cat >/etc/containers/containers.conf <<END
[containers]
default_ulimits = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
END
    # Rootless storage is under HOME by default, and each test has a HOME of its own.
    cat >/etc/containers/storage.conf <<END
[storage]
driver = "overlay"
runroot = "/run/containers/storage"
graphroot = "$state/storage"
rootless_storage_path = "$state/home/storage"
END
    if [[ $name == podman-rootless ]]; then
        use_test_user
        TEST_PASS=XDG_RUNTIME_DIR
    elif wrap_runsc; then
        printf '[engine.runtimes]\nrunsc = ["%s"]\n' "$state/runsc" >>/etc/containers/containers.conf
    fi
    load_images "${as_user[@]}" podman load --input
}

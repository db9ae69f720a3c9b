# shellcheck shell=bash disable=SC2154
# Docker: a daemon run by root, for root or a member of its group, or a rootless one.

prepare() {
    local packages=(runc libdevmapper1.02.1)
    [[ $name != docker-rootless ]] || packages+=(rootlesskit uidmap)
    prepare_images "${packages[@]}"
    cached "$cache/docker" unpack docker.io containerd tini
}

start() {
    local dockerd=(dockerd --config-file "$state/daemon.json" --storage-driver overlay2
        --bridge none --iptables=false --ip-forward=false --ip-masq=false)
    PATH=$cache/docker/usr/bin:$cache/docker/usr/sbin:$PATH
    unset "${!DOCKER_@}"
    export TEST_PASS='PATH DOCKER_HOST' TEST_PATIENCE=${TEST_PATIENCE:-3}
    use_profile '{"runtime":"container","container":{"engine":"docker","image":"localhost/codecell-test:1"}}'
    use_client "$cache/docker/usr/bin/docker"
    echo '{}' >"$state/daemon.json"
    [[ $name == docker ]] || use_test_user

    if [[ $name == docker-rootless ]]; then
        export DOCKER_HOST=unix://$XDG_RUNTIME_DIR/docker.sock
        daemon dockerd "${as_user[@]}" env "HOME=$HOME" "XDG_RUNTIME_DIR=$XDG_RUNTIME_DIR" \
            rootlesskit --copy-up /etc --copy-up /run --propagation rslave "${dockerd[@]}" --rootless
    else
        export DOCKER_HOST=unix:///run/docker.sock
        dockerd+=(--data-root "$state/docker" --group root)
        [[ $name == docker ]] || dockerd+=(--group tester)
        if wrap_runsc; then dockerd+=(--add-runtime "runsc=$state/runsc"); fi
        daemon dockerd unshare --mount --propagation slave \
            bash -ec "$(declare -f protect_sysctls); protect_sysctls; exec ${dockerd[*]@Q}"
    fi
    wait_for dockerd docker version
    load_images docker load --input
}

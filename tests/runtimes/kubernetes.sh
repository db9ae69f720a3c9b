# shellcheck shell=bash disable=SC2154
# A cluster of two nodes. The control plane shares COMMAND's namespaces, and routes between them:
# the API server is at 10.200.0.1, node N at 10.200.N.2, and its pods in 10.201.N.0/24.

prepare() {
    prepare_images containernetworking-plugins nftables openssl runc
    cached "$cache/containerd" unpack containerd
    cached "$cache/kubernetes-1.34" quietly micromamba create --yes --prefix ./env \
        --override-channels --channel conda-forge kubernetes-{server,node,client}=1.34 etcd
}

# add_user NAME GROUP: writes NAME.kubeconfig.
add_user() {
    local token
    token=$(openssl rand -hex 16)
    echo "$token,$1,$1,$2" >>"$keys/tokens.csv"
    cat >"$keys/$1.kubeconfig" <<END
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: $1}}]
clusters: [{name: test, cluster: {server: "https://10.200.0.1:6443", certificate-authority: $keys/tls.crt}}]
users: [{name: $1, user: {token: "$token"}}]
END
}

# One certificate serves the API server and the kubelets, as client, server and authority.
make_keys() {
    mkdir -m 700 "$keys"
    quietly openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -noenc -days 7 \
        -subj /CN=test -addext subjectAltName=IP:10.200.0.1 -keyout "$keys/tls.key" -out "$keys/tls.crt"
    add_user admin system:masters
    add_user user codecell-users
}

start_api_server() {
    ip address add 10.200.0.1/32 dev lo
    daemon etcd etcd --data-dir /run/etcd
    daemon kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 \
        --advertise-address 10.200.0.1 --service-cluster-ip-range 10.202.0.0/24 \
        --tls-cert-file "$keys/tls.crt" --tls-private-key-file "$keys/tls.key" \
        --token-auth-file "$keys/tokens.csv" --authorization-mode RBAC \
        --service-account-issuer https://test --service-account-key-file "$keys/tls.crt" \
        --service-account-signing-key-file "$keys/tls.key" \
        --kubelet-client-certificate "$keys/tls.crt" --kubelet-client-key "$keys/tls.key" \
        --kubelet-preferred-address-types InternalIP
}

start_controllers() {
    local common=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
    daemon kube-scheduler kube-scheduler "${common[@]}"
    daemon kube-controller-manager kube-controller-manager "${common[@]}" \
        --root-ca-file "$keys/tls.crt" --service-account-private-key-file "$keys/tls.key" \
        --flex-volume-plugin-dir "$state/volume-plugins"
    daemon network-policy python3 "$here/kubernetes/network_policy.py" "$keys" /run/netns/node{1,2}
}

# start_node NUMBER
start_node() {
    local node=node$1
    ip netns add "$node"
    ip link add "$node" up type veth peer eth0 netns "$node"
    ip address add "10.200.$1.1/24" dev "$node"
    ip route add "10.201.$1.0/24" via "10.200.$1.2"
    ip -n "$node" link set eth0 up
    ip -n "$node" address add "10.200.$1.2/24" dev eth0
    ip -n "$node" route add default via "10.200.$1.1"
    isolate "$node" nsenter "--net=/run/netns/$node" "$here/kubernetes/node.sh" "$1" "$state" \
        &>"$state/$node.log" &
    disown
}

apply_objects() {
    local example=$here/../../examples/kubernetes/codecell.yaml
    quietly kubectl apply -f "$example" -f "$here/kubernetes/objects.yaml"
    sed 's/namespace: codecell$/namespace: open/' "$example" | quietly kubectl apply -f -
    quietly kubectl delete networkpolicies --all --namespace open
}

# A node is tainted until it is ready.
nodes_take_pods() {
    [[ $(kubectl get nodes -o 'jsonpath={.items[*].metadata.name}{..taints}') == 'node1 node2' ]]
}

# kubectl costs too much to repeat ten times a second while the cluster starts.
slowly() {
    "$@" || { sleep 0.4 && false; }
}

start() {
    local namespace programs=$cache/kubernetes-1.34/env/bin keys=$state/keys
    PATH=$programs:$cache/containerd/usr/bin:$PATH
    export TEST_PASS='PATH KUBECONFIG' TEST_PATIENCE=${TEST_PATIENCE:-4}
    export TEST_NODE=$state/node TEST_ADMIN_KUBECONFIG=$keys/admin.kubeconfig
    export KUBECONFIG=$TEST_ADMIN_KUBECONFIG KUBECACHEDIR=$state/kubectl-cache
    use_profile '{"runtime":"kubernetes","kubernetes":{"namespace":"codecell","image":"localhost/codecell-test:1"}}'
    use_client "$programs/kubectl"
    cp "$here/kubernetes/control.sh" "$TEST_NODE"

    make_keys
    start_api_server
    echo 1 >/proc/sys/net/ipv4/ip_forward
    start_node 1
    start_node 2
    wait_for 'the API server' slowly kubectl get --raw /readyz
    start_controllers
    apply_objects
    touch "$state/api-ready"
    wait_for 'the nodes' slowly nodes_take_pods
    for namespace in codecell open; do
        wait_for 'service accounts' slowly kubectl get serviceaccount default --namespace "$namespace"
    done
    wait_for 'the network policy' ip netns exec node2 nft list table ip pods
    KUBECONFIG=$keys/user.kubeconfig
}

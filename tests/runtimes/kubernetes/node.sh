#!/bin/bash
# node.sh NUMBER STATE: process 1 of a node.
set -euo pipefail
here=$(dirname "$0")/..
# shellcheck source=tests/runtimes/common.sh
. "$here/common.sh"
number=$1 state=$2
dir=$state/node$number keys=$state/keys

set_up_namespaces "node$number" "$dir"
mkdir "$dir/cni" "$dir/logs"

# The kubelet insists on these values, which are the whole machine's. It is shown files instead.
protect_sysctls
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p /run)
    echo "${setting#*=}" >"$file"
    [[ ! -e /proc/sys/${setting%=*} ]] || mount --bind "$file" "/proc/sys/${setting%=*}"
done

# With ptp, traffic between two pods of one node is routed too, and so meets the policy's rules.
cat >"$dir/cni/pods.conflist" <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {
  "type": "host-local", "subnet": "10.201.$number.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END

# Here and for the kubelet: root may lack the capability to lower an OOM score.
cat >"$dir/containerd.toml" <<END
version = 2
root = "$dir/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni"}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
runc = {runtime_type = "io.containerd.runc.v2"}
second = {runtime_type = "io.containerd.runc.v2"}
END

cat >"$dir/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
oomScoreAdj: 0
protectKernelDefaults: true
failSwapOn: false
makeIPTablesUtilChains: false
resolvConf: ""
podPidsLimit: 1024
podLogsDir: $dir/logs
volumePluginDir: $dir/volume-plugins
# The disk is the host's, and may be nearly full.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}
tlsCertFile: $keys/tls.crt
tlsPrivateKeyFile: $keys/tls.key
authentication: {x509: {clientCAFile: $keys/tls.crt}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
END

daemon "node$number-containerd" containerd --config "$dir/containerd.toml"
wait_for containerd test -S /run/containerd/containerd.sock
test_images+=(pause)
load_images ctr --namespace k8s.io images import

# A kubelet that finds no API server waits ever longer between tries.
wait_for 'the API server' test -e "$state/api-ready"
env -i "PATH=$PATH" kubelet --config "$dir/kubelet.yaml" --kubeconfig "$keys/admin.kubeconfig" \
    --root-dir "$dir/kubelet" --node-ip "10.200.$number.2"

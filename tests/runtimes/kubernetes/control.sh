#!/bin/bash
# $TEST_NODE cut NODE: drops all packets between the node and the API server. Pods keep their links.
# $TEST_NODE join NODE: undoes that.
# $TEST_NODE logs: prints the logs of all containers that the nodes still have.
set -euo pipefail
PATH=/usr/sbin:/usr/bin:/sbin:/bin

# on_both_ends NODE RULES. Each end drops what it receives: a sender would be told of its own drop.
on_both_ends() {
    nft "${2//LINK/$1}"
    ip netns exec "$1" nft "${2//LINK/eth0}"
}

case $* in
'cut node'[12])
    on_both_ends "$2" 'table ip LINK {
        chain input { type filter hook input priority 0; iifname LINK drop; }
    }'
    ;;
'join node'[12]) on_both_ends "$2" 'add table ip LINK; delete table ip LINK' ;;
# A pod may be removed meanwhile.
logs) find "$(dirname "$0")"/node[12]/logs -type f -exec cat {} + 2>/dev/null || true ;;
*)
    echo "usage: $0 cut NODE | join NODE | logs" >&2
    exit 2
    ;;
esac

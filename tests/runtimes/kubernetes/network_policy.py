"""network_policy.py KEYS NETNS...: enforces NetworkPolicy, which the cluster's plugin ignores.

It knows pod selectors with matchLabels. A rule or peer that uses anything else allows nothing.
A pod that it has not seen yet can reach nothing. Traffic between a pod and its own node is left
alone, as Kubernetes specifies.
"""

import http.client
import json
import ssl
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

PODS = "/api/v1/pods"
POLICIES = "/apis/networking.k8s.io/v1/networkpolicies"
POD_NETWORK = "10.201.0.0/16"
OUTSIDE = None  # Stands for every address that is not a pod's.

keys, *nodes = sys.argv[1:]
tls = ssl.create_default_context(cafile=f"{keys}/tls.crt")
admin_token = Path(keys, "tokens.csv").read_text().split(",")[0]
changed = threading.Event()


def get(path):
    connection = http.client.HTTPSConnection("10.200.0.1", 6443, context=tls)
    connection.request("GET", path, headers={"Authorization": f"Bearer {admin_token}"})
    return connection.getresponse()


def selects(selector, policy, pod):
    return (
        pod is not OUTSIDE
        and pod["metadata"]["namespace"] == policy["metadata"]["namespace"]
        and selector.keys() <= {"matchLabels"}
        and selector.get("matchLabels", {}).items() <= pod["metadata"].get("labels", {}).items()
    )


def rule_allows(rule, field, policy, other):
    if not rule.keys() <= {field}:
        return False
    return not rule.get(field) or any(
        peer.keys() == {"podSelector"} and selects(peer["podSelector"], policy, other)
        for peer in rule[field]
    )


def allows(policies, pod, direction, other):
    field = {"Ingress": "from", "Egress": "to"}[direction]
    applying = [
        policy
        for policy in policies
        if direction in policy["spec"]["policyTypes"]
        and selects(policy["spec"]["podSelector"], policy, pod)
    ]
    return not applying or any(
        rule_allows(rule, field, policy, other)
        for policy in applying
        for rule in policy["spec"].get(direction.lower(), [])
    )


def ruleset(pods, policies):
    # A pod that has ended still shows its address, which another may have by now.
    ends = {
        pod["status"]["podIP"]: pod
        for pod in pods
        if "podIP" in pod["status"] and pod["status"]["phase"] in ("Pending", "Running")
    }
    ends[f"!= {POD_NETWORK}"] = OUTSIDE
    rules = "".join(
        f"ip saddr {source} ip daddr {target} accept\n"
        for source, sender in ends.items()
        for target, receiver in ends.items()
        if allows(policies, sender, "Egress", receiver)
        and allows(policies, receiver, "Ingress", sender)
    )
    return f"""add table ip pods
        flush table ip pods
        table ip pods {{
            chain forward {{
                type filter hook forward priority 0; policy drop
                ct state established,related accept
                {rules}
            }}
        }}
    """


def watch(path):
    for _ in get(f"{path}?watch=true"):
        changed.set()
    time.sleep(0.1)


def enforce():
    loaded = None
    while True:
        changed.clear()
        rules = ruleset(json.load(get(PODS))["items"], json.load(get(POLICIES))["items"])
        if rules != loaded:
            for node in nodes:
                nft = ["nsenter", f"--net={node}", "nft", "-f", "-"]
                subprocess.run(nft, input=rules, text=True, check=True)
            loaded = rules
        changed.wait()


def repeat(function, *arguments):
    while True:
        try:
            function(*arguments)
        except Exception:
            traceback.print_exc()
            time.sleep(0.2)


for path in (PODS, POLICIES):
    threading.Thread(target=repeat, args=(watch, path)).start()
repeat(enforce)

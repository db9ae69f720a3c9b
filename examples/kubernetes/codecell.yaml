# What the kubernetes runtime needs of a cluster; see docs/kubernetes.md.
# kubectl apply -f examples/kubernetes/codecell.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: codecell
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# A sandbox has no network. What the profile allows goes through the server's own proxy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: codecell-sandboxes
  namespace: codecell
spec:
  podSelector:
    matchLabels:
      codecell/role: sandbox
  policyTypes: [Ingress, Egress]
---
# Probes run no code. They try that policy, so no other may stand in their way.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: codecell-probes
  namespace: codecell
spec:
  podSelector:
    matchLabels:
      codecell/role: probe
  policyTypes: [Ingress, Egress]
  ingress:
    - from: &ours
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: codecell
  egress:
    - to: *ours
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: codecell
  namespace: codecell
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
---
# Name your own users or groups here. Each can enter the pods of the others.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: codecell
  namespace: codecell
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: codecell
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: codecell-users

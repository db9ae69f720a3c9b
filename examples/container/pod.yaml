# A pod for clients to start codecell in:
#     kubectl exec -i codecell -- codecell
# docs/remote.md explains the privileges. It is written for Kubernetes 1.33 or later.
#
# Untried on a node; an API server accepts it. `make test-container` tries the same user,
# capabilities, seccomp, /proc and user namespace under runc.
apiVersion: v1
kind: Pod
metadata:
  name: codecell
spec:
  hostUsers: false # Kubernetes allows an unmasked /proc only in a user namespace
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
  containers:
    - name: codecell
      image: registry.example/codecell # built from the Containerfile
      command: [tini, --, sleep, infinity]
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
        # What bubblewrap needs:
        procMount: Unmasked
        seccompProfile:
          type: Unconfined
        appArmorProfile:
          type: Unconfined
      resources:
        limits: # a pod has no cgroups to hand out, so these are the only limits the kernel holds
          cpu: "2"
          memory: 8Gi
      volumeMounts:
        - { name: workspace, mountPath: /workspace }
        - { name: state, mountPath: /state }
        - { name: tmp, mountPath: /tmp }
  volumes:
    - { name: workspace, emptyDir: {} } # or a persistentVolumeClaim that holds the project
    - { name: state, emptyDir: {} }
    - { name: tmp, emptyDir: {} }

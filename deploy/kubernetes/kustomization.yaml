# Needs Kubernetes 1.30, a Valkey or Redis, and three Secrets:
#
#   TURNSTOP_AUTH_KEYS=$PWD/keys.toml turnstop keys add NAME
#   kubectl create secret generic turnstop-keys --from-file=keys.toml
#   kubectl create secret tls turnstop-tls --cert=FILE --key=FILE
#   kubectl create secret generic turnstop-store --from-file=url=FILE --from-literal=key=$(openssl rand -hex 32)
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - disruption-budget.yaml
  - service-account.yaml
  - service.yaml

images:
  - name: turnstop
    newName: REGISTRY/turnstop
    newTag: 0.1.0

configMapGenerator:
  - name: turnstop
    files: [turnstop.toml]
    options:
      # The server reloads its settings, so a change needs no rollout.
      disableNameSuffixHash: true

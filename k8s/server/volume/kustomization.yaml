# The tracking server, with its artifacts on a persistent volume. docs/server.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - mlflow.yaml
  - postgres.yaml
  - network.yaml
configMapGenerator:
  - name: cutplane-mlflow-auth
    files:
      - auth.ini
labels:
  - pairs:
      app.kubernetes.io/part-of: cutplane

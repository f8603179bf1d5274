# What studies and their submitters may do in a namespace. docs/kubernetes.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - conductor.yaml
  - submitter.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: cutplane

"""Running entry points and studies as Kubernetes Jobs."""

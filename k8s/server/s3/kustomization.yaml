# The tracking server, with its artifacts in S3. The Secret cutplane-s3 names the bucket and holds its keys.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../volume
patches:
  - patch: |
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: cutplane-artifacts
      $patch: delete
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: cutplane-mlflow
      spec:
        template:
          spec:
            containers:
              - name: mlflow
                env:
                  # Named here so that the pod cannot start without it, and keep artifacts in its /tmp.
                  - name: MLFLOW_ARTIFACTS_DESTINATION
                    value: null
                    valueFrom:
                      secretKeyRef: {name: cutplane-s3, key: MLFLOW_ARTIFACTS_DESTINATION}
                envFrom:
                  - secretRef: {name: cutplane-s3}
                volumeMounts:
                  - {mountPath: /artifacts, $patch: delete}
            volumes:
              - {name: artifacts, $patch: delete}
  - target: {kind: NetworkPolicy, name: cutplane-mlflow}
    patch: |
      - {op: add, path: /spec/egress/-, value: {ports: [{port: 443}]}}

apiVersion: v1
kind: Service
metadata:
  name: cutplane-mlflow
spec:
  selector:
    app.kubernetes.io/name: cutplane-mlflow
  ports:
    - name: http
      port: 5000
      targetPort: http
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cutplane-artifacts
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 100Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cutplane-mlflow
spec:
  replicas: 1
  # The volume attaches to one node at a time. Running jobs wait out the gap.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: cutplane-mlflow
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cutplane-mlflow
    spec:
      automountServiceAccountToken: false
      # A Service named mlflow would set MLFLOW_PORT to a URL.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: mlflow
          image: cutplane:cpu
          command: [mlflow, server, --app-name, basic-auth]
          env: &environment
            - {name: MLFLOW_HOST, value: 0.0.0.0}
            - {name: MLFLOW_PORT, value: "5000"}
            - {name: MLFLOW_WORKERS, value: "1"}
            - name: MLFLOW_SERVER_ALLOWED_HOSTS
              value: cutplane-mlflow:5000,*.svc.cluster.local:*,localhost:*,127.0.0.1:*
            - {name: MLFLOW_ARTIFACTS_DESTINATION, value: /artifacts}
            - {name: MLFLOW_AUTH_CONFIG_PATH, value: /etc/mlflow/auth.ini}
            # No URI holds the password, so no log or process list can show it.
            - {name: MLFLOW_BACKEND_STORE_URI, value: "postgresql+psycopg:///mlflow"}
            - {name: PGHOST, value: cutplane-postgres}
            - {name: PGPORT, value: "5432"}
            - {name: PGUSER, value: mlflow}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: cutplane-server, key: database-password}
            - name: MLFLOW_AUTH_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: cutplane-server, key: admin-password}
            - name: MLFLOW_FLASK_SERVER_SECRET_KEY
              valueFrom:
                secretKeyRef: {name: cutplane-server, key: session-key}
            # MLflow's job runners serve features that cutplane does not use, and take 2 GB.
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
            - {name: MLFLOW_ENABLE_AI_GATEWAY, value: "false"}
            # The UI's assistant would run commands in this pod for anyone on a port-forward. This stops it, since
            # there is no Docker for its sandbox.
            - {name: MLFLOW_ENABLE_ASSISTANT_SANDBOX, value: "true"}
            - {name: MLFLOW_DISABLE_TELEMETRY, value: "true"}
            - {name: MLFLOW_MODEL_CATALOG_URI, value: ""}
            - {name: HOME, value: /tmp}
          ports:
            - {name: http, containerPort: 5000}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: &resources
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: artifacts, mountPath: /artifacts}
            - {name: auth, mountPath: /etc/mlflow, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      initContainers:
        # MLflow refuses to start on the schema of an older version.
        - name: migrate
          image: cutplane:cpu
          command: [mlflow, db, upgrade, "postgresql+psycopg:///mlflow"]
          env: *environment
          resources: *resources
          securityContext: *restricted
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: artifacts
          persistentVolumeClaim: {claimName: cutplane-artifacts}
        - name: auth
          configMap: {name: cutplane-mlflow-auth}
        - name: tmp
          emptyDir: {}

apiVersion: v1
kind: Service
metadata:
  name: cutplane-postgres
spec:
  selector:
    app.kubernetes.io/name: cutplane-postgres
  ports:
    - name: postgres
      port: 5432
      targetPort: postgres
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cutplane-postgres
spec:
  serviceName: cutplane-postgres
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: cutplane-postgres
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cutplane-postgres
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        # The image's own `postgres` user.
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: postgres
          image: postgres:17-bookworm
          env:
            - {name: POSTGRES_DB, value: mlflow}
            - {name: POSTGRES_USER, value: mlflow}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: cutplane-server, key: database-password}
            # Without this, a port-forward to the pod would need no password.
            - {name: POSTGRES_INITDB_ARGS, value: --auth-host=scram-sha-256}
            # initdb wants an empty folder of its own, and a volume's root is neither.
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
          ports:
            - {name: postgres, containerPort: 5432}
          # Over TCP, which stays closed while the image first sets the database up.
          startupProbe:
            exec:
              command: [pg_isready, --host, 127.0.0.1, --username, mlflow]
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            exec:
              command: [pg_isready, --host, 127.0.0.1, --username, mlflow]
            timeoutSeconds: 5
          # A database that is recovering from a crash refuses queries, and must not be restarted for it.
          livenessProbe:
            tcpSocket: {port: postgres}
            periodSeconds: 30
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: sockets
          emptyDir: {}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi

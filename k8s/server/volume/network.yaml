# Pods of this namespace reach MLflow. MLflow reaches PostgreSQL and DNS. Nothing else reaches PostgreSQL.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cutplane-mlflow
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: cutplane-mlflow
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: {}
      ports:
        - {port: 5000}
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: cutplane-postgres
      ports:
        - {port: 5432}
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cutplane-postgres
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: cutplane-postgres
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: cutplane-mlflow
      ports:
        - {port: 5432}

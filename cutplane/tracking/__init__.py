"""Everything that talks to MLflow."""

import os

# Research code should not phone home unless its user chose that.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

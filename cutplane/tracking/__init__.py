"""Everything that talks to MLflow."""

import os

# Research code should not phone home unless its user chose that.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
# MLflow asks git for the commit of each run. Without git, that would print a page of advice.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")

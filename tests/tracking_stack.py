"""Real PostgreSQL, and a real MLflow server started with the command and environment of k8s/server/volume."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import requests
import yaml

MANIFESTS = Path(__file__).parents[1] / "k8s" / "server" / "volume"
LOOPBACK = "127.0.0.1"
START_SECONDS = 180


def free_port():
    with socket.create_server((LOOPBACK, 0)) as free:
        return free.getsockname()[1]


def container(file_name, kind="containers"):
    (workload,) = (d for d in yaml.safe_load_all((MANIFESTS / file_name).read_text()) if "replicas" in d["spec"])
    return workload["spec"]["template"]["spec"][kind][0]


def _postgres_programs():
    # Debian keeps the server's programs off PATH.
    path = os.pathsep.join([os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])
    if (initdb := shutil.which("initdb", path=path)) is None:
        pytest.skip("needs PostgreSQL's initdb on PATH")
    return Path(initdb).resolve().parent


class TrackingStack:
    """`environment` points a client at the server as `user`, who is no administrator. `secret` is the server's."""

    user = "jobs"

    def __init__(self, folder):
        self.folder = folder
        self.secret = {key: secrets.token_hex(16) for key in ("database-password", "admin-password", "session-key")}
        self.password = secrets.token_hex(16)
        self.port, self.database_port = free_port(), free_port()
        self.uri = f"http://{LOOPBACK}:{self.port}"
        self.environment = {
            "MLFLOW_TRACKING_URI": self.uri,
            "MLFLOW_TRACKING_USERNAME": self.user,
            "MLFLOW_TRACKING_PASSWORD": self.password,
        }
        self.log = folder / "servers.log"
        self.artifacts = folder / "artifacts"
        self.process = None
        self._programs = _postgres_programs()

    @property
    def passwords(self):
        return [self.password, *self.secret.values()]

    def _environment_of(self, manifest):
        def value(variable):
            return (
                variable["value"] if "value" in variable else self.secret[variable["valueFrom"]["secretKeyRef"]["key"]]
            )

        return {variable["name"]: value(variable) for variable in manifest["env"]}

    def _postgres(self, program, *arguments):
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        environment = {"PGDATA": str(self.folder / "database"), "PGPASSWORD": self.secret["database-password"]}
        environment |= {"PGHOST": LOOPBACK, "PGPORT": str(self.database_port), "LC_ALL": "C"}
        with self.log.open("a") as log:
            command = [self._programs / program, *arguments]
            subprocess.run(command, env=environment, user=user, cwd=self.folder, stdout=log, stderr=log, check=True)

    def create_database(self):
        """What PostgreSQL's image does with the manifest's variables."""
        settings = self._environment_of(container("postgres.yaml"))
        if os.geteuid() == 0:
            shutil.chown(self.folder, "nobody")
        (self.folder / "password").write_text(settings["POSTGRES_PASSWORD"])
        owner = f"--username={settings['POSTGRES_USER']}"
        self._postgres("initdb", owner, "--pwfile=password", "-EUTF8", "--no-sync", settings["POSTGRES_INITDB_ARGS"])
        self.start_database()
        self._postgres("createdb", owner, settings["POSTGRES_DB"])

    def start_database(self):
        self._postgres("pg_ctl", "start", "-o", f"-h {LOOPBACK} -k '' -F")

    def stop_database(self):
        if (self.folder / "database" / "postmaster.pid").exists():
            self._postgres("pg_ctl", "stop", "--mode=fast")

    def _launch(self, manifest, **overrides):
        environment = self._environment_of(manifest)
        mounted = {"artifacts": self.artifacts, "auth": MANIFESTS, "tmp": self.folder}
        for mount in manifest["volumeMounts"]:
            for name, value in self._environment_of(manifest).items():
                if Path(value).is_relative_to(mount["mountPath"]):
                    environment[name] = str(mounted[mount["name"]] / Path(value).relative_to(mount["mountPath"]))
        environment |= {"MLFLOW_HOST": LOOPBACK, "MLFLOW_PORT": str(self.port)}
        environment |= {"PGHOST": LOOPBACK, "PGPORT": str(self.database_port)}
        # As in the image, there is no `docker` on it for MLflow to call.
        environment |= {"PATH": str(Path(sys.executable).parent)} | overrides
        with self.log.open("a") as log:
            return psutil.Popen(manifest["command"], env=environment, cwd=self.folder, stdout=log, stderr=log)

    def migrate(self):
        assert self._launch(container("mlflow.yaml", "initContainers")).wait() == 0, self.log.read_text()

    def start(self, **overrides):
        """Start MLflow, on the same port each time, and wait for its readiness probe."""
        manifest = container("mlflow.yaml")
        self.process = self._launch(manifest, **overrides)
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(requests.ConnectionError):
                if requests.get(self.uri + manifest["readinessProbe"]["httpGet"]["path"], timeout=START_SECONDS).ok:
                    return
            time.sleep(0.2)
        raise RuntimeError(f"MLflow did not start:\n{self.log.read_text()[-3000:]}")

    def stop(self):
        """Kill MLflow at once, in the middle of whatever it is doing."""
        if self.process is not None and self.process.poll() is None:
            for process in (*self.process.children(recursive=True), self.process):
                process.kill()
            self.process.wait()

    def add_user(self, name, password):
        account, admin = {"username": name, "password": password}, ("admin", self.secret["admin-password"])
        requests.post(f"{self.uri}/api/2.0/mlflow/users/create", json=account, auth=admin).raise_for_status()


@contextmanager
def tracking_stack():
    """A running stack. It skips the test where PostgreSQL or the `server` extra is missing."""
    for module in ("psycopg", "flask_wtf"):
        pytest.importorskip(module, reason="needs cutplane's `server` extra")
    with ExitStack() as cleanup:
        # Not under pytest's folders, which only their owner can enter.
        stack = TrackingStack(Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
        cleanup.callback(stack.stop_database)
        cleanup.callback(stack.stop)
        stack.create_database()
        stack.migrate()
        stack.start()
        stack.add_user(stack.user, stack.password)
        yield stack

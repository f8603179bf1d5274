"""Real etcd, API server, controller manager and scheduler, on loopback."""

import json
import os
import secrets
import shutil
import ssl
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest
import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from tracking_stack import LOOPBACK, free_port

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
CONTROLLERS = "job,serviceaccount,garbagecollector,resourcequota,persistentvolume-binder"
PATIENCE_SECONDS = 400


def until(condition, pause=0.1):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never came about."
        time.sleep(pause)
    return found


class ControlPlane:
    """`admin` may do anything. `submitter` may do nothing until a role is bound to it."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.tokens = {"admin": secrets.token_hex(16), "submitter": secrets.token_hex(16)}
        self.certificate = folder / "certs" / "apiserver.crt"
        self.admin_config = self.kubeconfig("admin", self.tokens["admin"])
        self.session = requests.Session()
        self.session.trust_env, self.session.verify = False, str(self.certificate)
        self.session.headers["Authorization"] = f"Bearer {self.tokens['admin']}"
        # Nothing of this machine's own Kubernetes settings may reach these programs.
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}

    def kubeconfig(self, name, token, namespace="default"):
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(document))
        return path

    def api(self, method, path, body=None, **query):
        """The answer, or None for an object that is gone."""
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        answer = self.session.request(method, self.url + path, json=body, params=query, headers={"Content-Type": kind})
        assert answer.ok or answer.status_code == 404, answer.text
        return answer.json() if answer.ok else None

    def kubectl(self, *arguments, text=None, config=None, check=True):
        command = ["kubectl", f"--kubeconfig={config or self.admin_config}", *map(str, arguments)]
        done = subprocess.run(command, input=text, capture_output=True, text=True, env=self.environment, check=False)
        assert not (check and done.returncode), done.stderr
        return done

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.certificate.with_suffix(".key"))
        return context

    def _is_ready(self):
        with suppress(OSError):
            return self.session.get(f"{self.url}/readyz").ok
        return False

    def start(self, cleanup):
        def run(program, **options):
            log = cleanup.enter_context((self.folder / f"{program}.log").open("w"))
            command = [program, *(f"--{name.replace('_', '-')}={value}" for name, value in options.items())]
            process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log)
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
            return process

        key = ec.generate_private_key(ec.SECP256R1())
        form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        (self.folder / "sa.key").write_bytes(key.private_bytes(*form))
        users = "{admin},admin,1,system:masters\n{submitter},submitter,2\n"
        (self.folder / "tokens.csv").write_text(users.format(**self.tokens))
        clients, peers = (f"http://{LOOPBACK}:{free_port()}" for _ in range(2))
        run(
            "etcd",
            data_dir="etcd",
            unsafe_no_fsync="true",
            listen_client_urls=clients,
            advertise_client_urls=clients,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster=f"default={peers}",
        )
        server = run(
            "kube-apiserver",
            etcd_servers=clients,
            bind_address=LOOPBACK,
            advertise_address=LOOPBACK,
            secure_port=self.port,
            endpoint_reconciler_type="none",
            watch_cache="false",
            cert_dir="certs",
            token_auth_file="tokens.csv",
            authorization_mode="RBAC",
            kubelet_preferred_address_types="InternalIP",
            service_account_issuer=self.url,
            service_account_key_file="sa.key",
            service_account_signing_key_file="sa.key",
        )
        until(lambda: server.poll() is not None or self._is_ready())
        assert server.poll() is None, (self.folder / "kube-apiserver.log").read_text()[-3000:]
        common = {"kubeconfig": self.admin_config, "secure_port": 0, "leader_elect": "false"}
        rates = {"kube_api_qps": 500, "kube_api_burst": 500}
        run("kube-controller-manager", controllers=CONTROLLERS, flex_volume_plugin_dir="plugins", **common, **rates)
        run("kube-scheduler", **common, **rates)


@contextmanager
def control_plane(folder):
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(missing)} on PATH")
    with ExitStack() as cleanup:
        plane = ControlPlane(folder)
        plane.start(cleanup)
        yield plane

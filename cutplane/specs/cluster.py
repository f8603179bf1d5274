"""Settings of `k8s render` and `k8s submit`."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar

import click

from cutplane.errors import InputError
from cutplane.specs.base import Spec, parameter
from cutplane.specs.kinds import Integer, Several

_LABEL = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS = r"[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?"
_KEY = rf"(?:{_DNS}/)?{_LABEL}"
SECRET_VARIABLE = re.compile(r"PASSWORD|PASSWD|SECRET|TOKEN$|KEY$", re.IGNORECASE)


class Matching(click.ParamType):
    """Text of a form that Kubernetes requires. Checking it here lets `render` refuse it without a cluster."""

    def __init__(self, name: str, pattern: str, form: str) -> None:
        self.name, self.pattern, self.form = name, re.compile(pattern), form

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        # The value is left out of the message, since a mistyped one may hold a password.
        if not self.pattern.fullmatch(str(value)):
            self.fail(f"give {self.form}.")
        return str(value)


NAME = Matching("name", _DNS, "a Kubernetes name, of lower-case letters, digits and hyphens")
SHORT_NAME = Matching("name", r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?", NAME.form)
IMAGE = Matching("image", r"\w[\w.:/-]*(?:@sha256:[0-9a-f]{64})?", "an image such as example.org/lab/cutplane:gpu")
CORES = Matching("cores", r"(?=.*[1-9])(?:[0-9]{1,4}(?:\.[0-9]{1,3})?|[0-9]{1,7}m)", "cores such as 4, 0.5 or 500m")
MEMORY = Matching("size", r"(?=.*[1-9])[0-9]{1,7}(?:\.[0-9]{1,3})?[MGT]i?", "a size with its unit, such as 16Gi")
RESOURCE = Matching("resource", rf"{_DNS}/{_LABEL}", "a resource such as nvidia.com/gpu")
SELECTOR = Matching("key=value", rf"{_KEY}=(?:{_LABEL})?", "node labels as KEY=VALUE")
TOLERATION = Matching(
    "taint",
    rf"(?P<key>{_KEY})(?:=(?P<value>{_LABEL}))?(?::(?P<effect>NoSchedule|PreferNoSchedule|NoExecute))?",
    "taints as KEY, KEY=VALUE or KEY=VALUE:EFFECT, where EFFECT is NoSchedule, PreferNoSchedule or NoExecute",
)
MOUNT = Matching("path", r"(?:/(?!\.\.?(?:/|$))[^/:\0]+)+", "an absolute path such as /data, with no slash at its end")
SERVER = Matching("uri", r"https?://[^\s@?#]+", "an http or https address without credentials, which go in the Secret")
VARIABLE = Matching("name=value", r"[A-Za-z_][A-Za-z0-9_]*=.*", "variables as NAME=VALUE")


@dataclass(frozen=True, kw_only=True)
class ClusterSpec(Spec):
    """Where and how Jobs run. These are options of `k8s render` and `k8s submit`, and keys of their settings file."""

    entry_point: ClassVar[str] = "k8s"

    image: str = parameter("cutplane:gpu", IMAGE, "The image, built from the Dockerfile of this version of cutplane.")
    namespace: str | None = parameter(None, SHORT_NAME, "By default, that of kubectl's current context.")
    gpus: int = parameter(1, Integer(0, 64), "For each task that runs a model. With 0, models run on the CPU.")
    gpu_resource: str = parameter("nvidia.com/gpu", RESOURCE, "What the cluster calls a GPU, or a slice of one.")
    cpu: str = parameter("4", CORES, "Cores for each task, as request and limit.")
    memory: str = parameter("16Gi", MEMORY, "Memory for each task, as request and limit.")
    parallelism: int = parameter(4, Integer(1, 10_000), "The most tasks that run at once.")
    retries: int = parameter(2, Integer(0, 100), "For each task. Pre-emption costs none, and bad input gets none.")
    shards: int = parameter(1, Integer(1, 1000), "`probe` only. Share its targets among this many pods, then merge.")
    node_selector: tuple[str, ...] | None = parameter(
        None, Several(SELECTOR), "Labels that a task's node must have.", unset="none"
    )
    tolerations: tuple[str, ...] | None = parameter(
        None, Several(TOLERATION), "Taints to tolerate, as KEY[=VALUE][:EFFECT].", unset="none"
    )
    data_volume: str | None = parameter(
        None, NAME, "A PersistentVolumeClaim with data sets and models, mounted read-only.", unset="none"
    )
    data_path: str = parameter("/data", MOUNT, "Where --data-volume is mounted. Relative paths start here.")
    cache_volume: str | None = parameter(
        None, NAME, "A ReadWriteMany claim for downloads. Without it, each pod downloads its own.", unset="none"
    )
    pull_secrets: tuple[str, ...] | None = parameter(
        None, Several(NAME), "Secrets for pulling the image.", unset="none"
    )
    queue: str | None = parameter(None, Matching("name", _LABEL, NAME.form), "A Kueue LocalQueue.", unset="none")
    tracking_uri: str = parameter("http://cutplane-mlflow:5000", SERVER, "The tracking server, as pods reach it.")
    tracking_secret: str = parameter(
        "cutplane-tracking", NAME, "The Secret with MLFLOW_TRACKING_USERNAME and _PASSWORD. Or `none`."
    )
    env: tuple[str, ...] | None = parameter(
        None, Several(VARIABLE), "Variables for every pod, such as KERAS_BACKEND=jax.", unset="none"
    )
    env_secrets: tuple[str, ...] | None = parameter(
        None, Several(NAME), "Secrets whose keys become variables of every pod.", unset="none"
    )

    def check(self) -> None:
        if self.data_volume is None:
            self.refuse_unused(("data_path",), "without --data-volume")
        if self.gpus == 0:
            self.refuse_unused(("gpu_resource",), "with --gpus 0")
        for name in (variable.partition("=")[0] for variable in self.env or ()):
            if SECRET_VARIABLE.search(name):
                raise InputError(f"--env would write {name} into the manifests. Put it in one of --env-secrets.")

"""The ConfigMap and Jobs of a submission, as plain data."""

import json
import re
from pathlib import PurePosixPath
from typing import Any

import yaml

from cutplane.errors import InputError
from cutplane.k8s import names
from cutplane.k8s.work import Stage, Work
from cutplane.options import INTERRUPTED
from cutplane.specs.cluster import TOLERATION, ClusterSpec
from cutplane.studies.task import digest_of
from cutplane.tracking.outages import DEFAULT_OUTAGE_SECONDS, OUTAGE_VARIABLE
from cutplane.tracking.owners import SUBMISSION_VARIABLE

Manifest = dict[str, Any]

WORK_MOUNT, CACHE_MOUNT, SCRATCH = "/etc/cutplane", "/var/cache/cutplane", "/tmp"
IMAGE_GROUP = 10001
GRACE_SECONDS = 120
CONDUCTOR_RETRIES = 10
CONDUCTOR_RESOURCES = {"requests": {"cpu": "100m", "memory": "1Gi"}, "limits": {"cpu": "1", "memory": "4Gi"}}
FAILURE_RULES = [
    {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
    # A plain SIGTERM, as from `kubectl delete pod`, sets no condition.
    {"action": "Ignore", "onExitCodes": {"operator": "In", "values": [INTERRUPTED]}},
    {"action": "FailIndex", "onExitCodes": {"operator": "In", "values": [InputError.exit_code]}},
]


def _filled(**fields: Any) -> Manifest:
    return {name: value for name, value in fields.items() if value}


def _labels(work: Work) -> dict[str, str]:
    return {"app.kubernetes.io/name": "cutplane", names.SUBMISSION_LABEL: work.name}


def _environment(work: Work, settings: ClusterSpec, has_gpu: bool) -> list[Manifest]:
    values = {
        "HOME": SCRATCH,
        "MLFLOW_TRACKING_URI": settings.tracking_uri,
        SUBMISSION_VARIABLE: work.name,
        # A pod that starts during an outage would otherwise spend its retries in seconds.
        OUTAGE_VARIABLE: f"{DEFAULT_OUTAGE_SECONDS:g}",
        "CUTPLANE_CACHE": CACHE_MOUNT,
        "HF_HOME": f"{CACHE_MOUNT}/huggingface",
        **_filled(CUTPLANE_DATA=work.mount),
        # Some container runtimes show every GPU to a pod that asked for none.
        **({"CUTPLANE_REQUIRE_GPU": "1"} if has_gpu else {"CUDA_VISIBLE_DEVICES": "-1"}),
    }
    values |= (variable.partition("=")[::2] for variable in settings.env or ())
    # Kubernetes would expand $(NAME).
    return [{"name": name, "value": text.replace("$", "$$")} for name, text in values.items()]


def _volumes(work: Work, settings: ClusterSpec) -> dict[str, Manifest]:
    """By mount path."""
    cache = {"persistentVolumeClaim": {"claimName": settings.cache_volume}} if settings.cache_volume else None
    volumes = {
        SCRATCH: {"name": "scratch", "emptyDir": {}},
        WORK_MOUNT: {"name": "work", "configMap": {"name": work.name}},
        CACHE_MOUNT: {"name": "cache", **(cache or {"emptyDir": {}})},
    }
    if work.mount:
        if any(PurePosixPath(path).is_relative_to(work.mount) for path in volumes):
            raise InputError(f"Pods need {work.mount} for themselves. Choose another --data-path.")
        claim = {"claimName": settings.data_volume, "readOnly": True}
        volumes[work.mount] = {"name": "data", "persistentVolumeClaim": claim}
    return volumes


def _toleration(text: str) -> Manifest:
    parts = TOLERATION.pattern.fullmatch(text)
    assert parts is not None
    return _filled(**parts.groupdict(), operator="Equal" if parts["value"] else "Exists")


def _pod(work: Work, settings: ClusterSpec, stage: str, resources: Manifest) -> Manifest:
    volumes, is_conductor = _volumes(work, settings), stage == names.CONDUCTOR
    secrets = (settings.tracking_secret, *(settings.env_secrets or ()))
    container = _filled(
        name="cutplane",
        image=settings.image,
        command=["cutplane", "k8s", "pod", f"{WORK_MOUNT}/{names.WORK_FILE}", stage],
        workingDir=SCRATCH,
        env=_environment(work, settings, settings.gpu_resource in resources["limits"]),
        envFrom=[{"secretRef": {"name": name}} for name in secrets if name != "none"],
        resources=resources,
        volumeMounts=[
            _filled(name=volume["name"], mountPath=path, readOnly=volume["name"] in ("work", "data"))
            for path, volume in volumes.items()
        ],
        terminationMessagePolicy="FallbackToLogsOnError",
        securityContext={
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    )
    cache_owner = {"fsGroup": IMAGE_GROUP, "fsGroupChangePolicy": "OnRootMismatch"} if settings.cache_volume else {}
    return {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": GRACE_SECONDS,
        "automountServiceAccountToken": is_conductor,
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}, **cache_owner},
        **_filled(
            serviceAccountName=is_conductor and names.CONDUCTOR_ACCOUNT,
            # The conductor mostly waits, and should keep no GPU node from being scaled down.
            nodeSelector=not is_conductor and dict(label.split("=") for label in settings.node_selector or ()),
            tolerations=[_toleration(text) for text in settings.tolerations or ()],
            imagePullSecrets=[{"name": name} for name in settings.pull_secrets or ()],
        ),
        "containers": [container],
        "volumes": list(volumes.values()),
    }


def _job(work: Work, settings: ClusterSpec, stage: str, order: int, resources: Manifest, **spec: Any) -> Manifest:
    labels = _labels(work) | {names.STAGE_LABEL: stage}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": _filled(
            name=f"{work.name}-{stage}" if work.has_conductor else work.name,
            namespace=settings.namespace,
            labels=dict(labels),
            annotations={names.ORDER_ANNOTATION: str(order)},
        ),
        "spec": {
            "completionMode": "Indexed",
            **spec,
            # Two pods must never write to one run.
            "podReplacementPolicy": "Failed",
            "podFailurePolicy": {"rules": FAILURE_RULES},
            "template": {"metadata": {"labels": labels}, "spec": _pod(work, settings, stage, resources)},
        },
    }


def _stage_job(work: Work, settings: ClusterSpec, stage: Stage, order: int) -> Manifest:
    """Stages after the first are held until the conductor releases them."""
    amounts = {"cpu": settings.cpu, "memory": settings.memory}
    amounts |= {settings.gpu_resource: str(settings.gpus)} if settings.gpus and stage.wants_gpu else {}
    job = _job(
        work,
        settings,
        stage.name,
        order,
        {"requests": amounts, "limits": amounts},
        **_filled(suspend=order > 0),
        completions=len(stage.tasks),
        parallelism=min(settings.parallelism, len(stage.tasks)),
        backoffLimitPerIndex=settings.retries,
    )
    if settings.queue:
        # Kueue starts any Job with its label, so a held one gets the label only on its release.
        job["metadata"]["annotations"][names.QUEUE_ANNOTATION] = settings.queue
        job["metadata"]["labels"] |= {names.QUEUE_LABEL: settings.queue} if order == 0 else {}
    return job


def render(work: Work, settings: ClusterSpec) -> list[Manifest]:
    """In the order to create them."""
    jobs = [_stage_job(work, settings, stage, order) for order, stage in enumerate(work.outline)]
    if work.has_conductor:
        once = {"completions": 1, "parallelism": 1, "backoffLimitPerIndex": CONDUCTOR_RETRIES}
        jobs.append(_job(work, settings, names.CONDUCTOR, len(jobs), CONDUCTOR_RESOURCES, **once))
    annotations = {names.SETTINGS_ANNOTATION: digest_of(settings.changed() | {"namespace": ""})}
    metadata = _filled(name=work.name, namespace=settings.namespace, labels=_labels(work), annotations=annotations)
    data = {names.WORK_FILE: work.text()}
    return [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "immutable": True, "data": data}, *jobs]


class _Dumper(yaml.SafeDumper):
    """kubectl reads more as a number or a boolean than PyYAML does, such as `1e3` and `y`, so those get quotes too."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^(?:[-+.0-9].*|[yYnN])$"), list("-+.0123456789yYnN")
)


def as_yaml(manifests: list[Manifest]) -> str:
    # Through JSON, so that parts which the Jobs share are written out and not as aliases.
    return yaml.dump_all(json.loads(json.dumps(manifests)), Dumper=_Dumper, sort_keys=False, width=120)

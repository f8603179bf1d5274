"""One probe on several hosts: each shard searches some targets, and a merge reports them all."""

import json
import tempfile
from pathlib import Path
from typing import Any

from cutplane.errors import InputError, reading
from cutplane.geometry.targets import Target
from cutplane.probes.findings import Findings
from cutplane.result import Result
from cutplane.specs.probe import ProbeSpec
from cutplane.steps.inputs import Subject
from cutplane.tracking.run import Run
from cutplane.tracking.store import connect

RESULT_VERSION = 1
FINDINGS = "findings.npz"
MAY_DIFFER = ("shard", "merge", "experiment", "run_name", "model", "dataset")


def share_of(spec: ProbeSpec, targets: list[Target]) -> list[Target]:
    index, count = map(int, (spec.shard or "1/1").split("/"))
    return targets[index - 1 :: count]


def _settings(spec: ProbeSpec, subject: Subject) -> dict[str, str]:
    """What shards must agree on. Hosts may keep the same files in different places."""
    settings = {name: text for name, text in spec.identity().items() if name not in MAY_DIFFER}
    return settings | {"model": subject.classifier.digest, "dataset": subject.data_digest}


def report_shard(tracked: Run, spec: ProbeSpec, subject: Subject, findings: Findings) -> Result:
    """It logs no d*, since a mean over some of the targets would pass for the model's."""
    tracked.log_file(FINDINGS, findings.save)
    tracked.log_metrics({"compute_seconds": findings.seconds})
    document = {"shard": spec.shard, "settings": _settings(spec, subject), "compute_seconds": findings.seconds}
    summary = f"Shard {spec.shard} is done. Give --merge the run ids of all shards. This one's is {tracked.id}."
    return tracked.result(document, summary, version=RESULT_VERSION)


def _read_shard(run_id: str) -> tuple[dict[str, Any], Findings]:
    client, remedy = connect(), "Give --merge the run ids of finished shards."
    with tempfile.TemporaryDirectory() as folder, reading(f"the shard {run_id}", remedy):
        result, findings = (Path(client.download_artifacts(run_id, name, folder)) for name in ("result.json", FINDINGS))
        return json.loads(result.read_bytes()), Findings.load(findings)


def merged_findings(spec: ProbeSpec, subject: Subject) -> Findings:
    merged, shards, settings = Findings(), [], _settings(spec, subject)
    for run_id in spec.merge or ():
        document, findings = _read_shard(run_id)
        if differing := sorted({name for name, _ in settings.items() ^ document["settings"].items()}):
            raise InputError(f"The shard {run_id} had another {', '.join(differing)}. Give the same as it had.")
        merged.add(findings)
        shards.append(document["shard"])
    if set(shards) != {f"{index + 1}/{len(shards)}" for index in range(len(shards))}:
        raise InputError(f"--merge needs every shard once, but was given {', '.join(shards)}.")
    return merged

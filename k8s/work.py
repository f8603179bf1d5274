"""What a submission computes. Its pods get this as a file, and each works out its own task from it."""

import dataclasses
import json
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from cutplane import console
from cutplane.errors import InputError
from cutplane.k8s.names import MERGE, SHARDS
from cutplane.specs import RunSpec, StudySpec
from cutplane.specs.cluster import ClusterSpec
from cutplane.studies.checks import check_analysis
from cutplane.studies.files import MODELS, WORDS, Files
from cutplane.studies.plan import STAGES, Plan, make_plan, make_task
from cutplane.studies.reader import StudyFile, read_study
from cutplane.studies.schema import Study
from cutplane.studies.task import SPEC_TYPES, Task, digest_of
from cutplane.tracking.credentials import redact
from cutplane.training.data.named import NAMED

WORK_VERSION = 1
# `kubectl apply` keeps a copy of each object in an annotation, which may hold 256 KiB.
MAX_BYTES = 150_000
MANY_PODS = 20
SAME_VERSION = "Build the image from the version of cutplane that submits, then cancel and submit again."


class UnseenFiles(Files):
    """Paths on the data volume, taken on trust, because the host that renders cannot see it."""

    def __init__(self, mount: str | None) -> None:
        super().__init__(Path(mount or "/"))
        self.mount = mount

    def find(self, parameter: str, value: str) -> tuple[str, None]:
        if self.mount is None:
            raise InputError(
                f"Pods cannot read {value}. Put it on a volume and give --data-volume, or give one of "
                f"{', '.join(WORDS[parameter])}{', a run id or an MLflow URI' * (parameter in MODELS)}."
            )
        path = posixpath.normpath(posixpath.join(self.mount, value))
        if value.startswith("~") or not PurePosixPath(path).is_relative_to(self.mount):
            raise InputError(f"Pods cannot read {value}. Put it on the data volume, which they see at {self.mount}.")
        return path, None


def _downloads(task: Task) -> bool:
    return task.parameters.get("dataset") in NAMED or task.parameters.get("corruption_source") == "official"


def _runs_a_model(task: Task) -> bool:
    given = task.parameters
    if task.entry_point == "intrinsic":
        return bool(task.needs or given.keys() & {"model", "generator"} or given.get("device") == "gpu")
    return task.entry_point not in ("correlate", "theory") and MERGE not in (task.takes, *given)


@dataclass(frozen=True)
class Stage:
    """One Indexed Job."""

    name: str
    tasks: list[Task]

    @property
    def wants_gpu(self) -> bool:
        return any(map(_runs_a_model, self.tasks))


@dataclass(frozen=True)
class Work:
    """`study` is a study file at its scale. `run_id` is the run that `mlflow run` has made for the result."""

    entry_point: str
    parameters: dict[str, str]
    mount: str | None = None
    shards: int = 1
    study: dict[str, Any] | None = None
    run_id: str | None = None

    @cached_property
    def spec(self) -> Any:
        return SPEC_TYPES[self.entry_point](**self.parameters)  # type: ignore[arg-type]

    @cached_property
    def name(self) -> str:
        """Settings do not count, so that the same work cannot run twice at once."""
        label = re.sub(r"[^a-z0-9]+", "-", self.parameters.get("study", "").lower() if self.study else "")
        digest = digest_of([self.entry_point, self.parameters, self.shards, self.study, self.run_id is None])
        return f"{label[:30].strip('-') or self.entry_point}-{digest[:8]}"

    def _plan(self, files: Files) -> Plan:
        study = Study.model_validate(self.study)
        return make_plan(StudyFile(self.spec.study, self.spec.scale, files.folder, study), self.spec.seed, files)

    @cached_property
    def _files(self) -> Files:
        return Files(Path(self.mount or "/"))

    @cached_property
    def plan(self) -> Plan:
        """A study's plan, on the cluster."""
        return self._plan(self._files)

    def _tasks(self, files: Files) -> Iterator[tuple[str, Task]]:
        if self.study:
            plan = self.plan if files is self._files else self._plan(files)
            yield from ((cell.task.entry_point, cell.task) for cell in plan.cells)
            return
        settings: dict[str, Any] = {k: v for k, v in self.parameters.items() if k not in ("experiment", "run_name")}
        whole = make_task(self.entry_point, settings, files, self.spec.run_name or "")
        if self.shards == 1:
            yield self.entry_point, whole
            return
        shards = [
            dataclasses.replace(whole, parameters={**whole.parameters, "shard": shard}, name=f"shard {shard}")
            for shard in (f"{number}/{self.shards}" for number in range(1, self.shards + 1))
        ]
        yield from ((SHARDS, shard) for shard in shards)
        yield MERGE, dataclasses.replace(whole, needs=[shard.key for shard in shards], takes=MERGE)

    @cached_property
    def _outline(self) -> list[tuple[str, Task]]:
        return list(self._tasks(UnseenFiles(self.mount)))

    def _stages(self, tasks: list[tuple[str, Task]]) -> list[Stage]:
        """Tasks get their indexes from the outline, so that every host numbers them alike."""
        stages: dict[str, dict[str, Task]] = {name: {} for name in (STAGES if self.study else ())}
        for (_, outlined), (stage, task) in zip(self._outline, tasks, strict=True):
            stages.setdefault(stage, {}).setdefault(outlined.key, task)
        return [Stage(name, list(tasks.values())) for name, tasks in stages.items() if tasks]

    @cached_property
    def outline(self) -> list[Stage]:
        """The stages as any host can tell them."""
        return self._stages(self._outline)

    @cached_property
    def stages(self) -> list[Stage]:
        """The stages on the cluster, where keys cover the files' contents as they do for a local study."""
        return self._stages(list(self._tasks(self._files)))

    @property
    def tasks(self) -> list[Task]:
        return [task for stage in self.stages for task in stage.tasks]

    @property
    def has_conductor(self) -> bool:
        return self.study is not None or self.shards > 1

    @property
    def _outline_digest(self) -> str:
        return digest_of([[stage.name, *(task.name for task in stage.tasks)] for stage in self.outline])

    def text(self) -> str:
        return json.dumps({"version": WORK_VERSION, "outline": self._outline_digest, **dataclasses.asdict(self)})

    @classmethod
    def from_text(cls, text: str) -> "Work":
        document = json.loads(text)
        if document.pop("version") == WORK_VERSION and document["entry_point"] in SPEC_TYPES:
            expected, known = document.pop("outline"), {f.name for f in SPEC_TYPES[document["entry_point"]].fields()}
            if document["parameters"].keys() <= known and (work := cls(**document))._outline_digest == expected:
                return work
        raise InputError(f"Another version of cutplane planned this work. {SAME_VERSION}")


def make_work(spec: RunSpec, settings: ClusterSpec) -> Work:
    """Checked as far as can be without the cluster's files."""
    parameters, study = spec.changed(), None
    if experiment := spec.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME"):
        parameters["experiment"] = experiment
    if settings.shards > 1 and (spec.entry_point != "probe" or parameters.keys() & {"shard", MERGE}):
        raise InputError("--shards divides a `probe` that has neither --shard nor --merge. Leave it out.")
    mount = settings.data_path if settings.data_volume else None
    if isinstance(spec, StudySpec):
        spec.refuse_unused(("workers", "dry_run"), "on a cluster")
        file = read_study(spec.study, spec.scale)
        check_analysis(make_plan(file, spec.seed, UnseenFiles(mount)))
        parameters |= {"study": file.name} | ({"scale": file.scale} if file.scale else {})
        study = file.study.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    work = Work(spec.entry_point, parameters, mount, settings.shards, study)
    text = work.text()
    if any(redact(part) != part for part in (text, *(settings.env or ()))):
        raise InputError("A URI holds credentials, which must stay out of manifests. Put them in one of --env-secrets.")
    if len(text) > MAX_BYTES:
        raise InputError(f"The study takes over {MAX_BYTES:,} bytes, too many for `kubectl apply`. Split it.")
    tasks = [task for stage in work.outline for task in stage.tasks]
    if len(tasks) > MANY_PODS and not (mount or settings.cache_volume) and any(map(_downloads, tasks)):
        console.note(f"Warning: up to {len(tasks)} pods will each download their data. Give --cache-volume.")
    return work

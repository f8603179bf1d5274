"""The one small pod that releases a submission's stages in order. Kubernetes schedules and retries their tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cutplane import console
from cutplane.errors import InputError
from cutplane.k8s import causes, names
from cutplane.k8s.client import Cluster
from cutplane.k8s.jobs import Object, has_ended, indexes, is_held, latest_pods, stage_of
from cutplane.k8s.status import poll
from cutplane.k8s.work import Stage, Work
from cutplane.studies.executor import Failure
from cutplane.studies.task import Task
from cutplane.studies.worker import finished_runs
from cutplane.tracking.lifecycle import TASK_TAG
from cutplane.tracking.submissions import SubmissionRuns
from cutplane.tracking.tasks import StudyRun


def _release(cluster: Cluster, job: Object) -> None:
    queue = job["metadata"]["annotations"].get(names.QUEUE_ANNOTATION)
    changes = {"metadata": {"labels": {names.QUEUE_LABEL: queue}}} if queue else {"spec": {"suspend": False}}
    cluster.patch_job(job["metadata"]["name"], changes)


def _run_stage(cluster: Cluster, name: str, stage: str, *, is_due: bool) -> dict[int, str]:
    """Gives the cause of each failed index."""
    for jobs in poll(cluster, name):
        if (job := next((job for job in jobs if stage_of(job) == stage), None)) is None:
            raise InputError(f"The Job of the stage {stage} is gone. Submit again.")
        if has_ended(job):
            break
        if is_held(job) and not is_due:
            return {}
        # Checked every time, since applying the manifests again holds it again.
        if is_held(job):
            _release(cluster, job)
    assert job is not None
    pods = latest_pods(job, cluster.pods(name, succeeded=False))
    failed = indexes(job, "failedIndexes")
    return {index: causes.why_failed(pods[index]) if index in pods else causes.POD_GONE for index in failed}


def run_stages(cluster: Cluster, name: str, stages: Sequence[Stage], is_due: Callable[[Stage], bool]) -> dict[str, str]:
    """One at a time, so that the parallelism bounds the whole submission. Gives the causes of failure by task key."""
    failures: dict[str, str] = {}
    for stage in stages:
        failed = _run_stage(cluster, name, stage.name, is_due=is_due(stage))
        failures |= {stage.tasks[index].key: cause for index, cause in failed.items()}
        console.note(
            f"The stage {stage.name} is over" + (f", and {len(failed)} of its tasks failed." if failed else ".")
        )
    return failures


@dataclass(frozen=True)
class Conductor:
    """A study's executor. A sharded probe uses it too."""

    cluster: Cluster
    work: Work
    runs: SubmissionRuns

    def execute(self, stages: Sequence[Sequence[Task]], study: StudyRun) -> dict[str, Failure]:
        """The Jobs hold all the work's tasks, whichever `stages` are due. A finished task's pod ends at once."""
        tasks = self.work.tasks

        def is_due(stage: Stage) -> bool:
            done = finished_runs(tasks, study).keys()
            is_wanted_again = self.work.run_id is not None and self.work.study is None
            return any(done >= set(t.needs) and (is_wanted_again or t.key not in done) for t in stage.tasks)

        found = run_stages(self.cluster, self.work.name, self.work.stages, is_due)
        for run in self.runs.running():
            if run.id != study.run_id:
                self.runs.end(run.id, found.get(run.tags.get(TASK_TAG, ""), "A task that it needs did not finish."))
        done = finished_runs(tasks, study)
        # Their retries are spent, so they count as bad input, which spares the conductor its own retries.
        return {
            task.key: Failure(found.get(task.key, "It did not run."), InputError.exit_code)
            for task in tasks
            if task.key not in done
        }

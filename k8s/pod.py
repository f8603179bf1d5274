"""What a pod runs: one task of a stage, or the conductor."""

import os
from pathlib import Path

from cutplane import console
from cutplane.errors import InputError
from cutplane.k8s import names
from cutplane.k8s.work import Work
from cutplane.result import Result
from cutplane.specs.process import process_environment
from cutplane.studies.worker import finish_task, finished_runs
from cutplane.tracking.credentials import redact
from cutplane.tracking.store import where_to_see
from cutplane.tracking.submissions import SubmissionRuns
from cutplane.tracking.tasks import StudyRun


def _conduct(work: Work, runs: SubmissionRuns) -> Result:
    # Task pods are spared the Kubernetes client and the report's libraries.
    from cutplane.k8s.client import Cluster
    from cutplane.k8s.conductor import Conductor
    from cutplane.studies.study import run_plan

    conductor = Conductor(Cluster(), work, runs)
    if work.study:
        return run_plan(work.spec, work.plan, conductor)
    study = StudyRun(work.name, runs.experiment, None)
    if failures := conductor.execute((), study):
        raise InputError(f"The probe did not finish. {next(iter(failures.values())).error}")
    *_, merged = finished_runs(work.tasks, study).values()
    return Result({}, f"The shards are merged.\n\n{where_to_see(runs.experiment, work.run_id or merged.id)}")


def _run_task(work: Work, runs: SubmissionRuns, stage: str, *, has_run: bool) -> Result:
    tasks = {one.name: one.tasks for one in work.stages}[stage]
    task = tasks[int(os.environ["JOB_COMPLETION_INDEX"])]
    console.note(f"Task: {task.name or task.entry_point}")
    os.environ.update(process_environment(task.entry_point) | dict(os.environ))
    study = StudyRun(work.name, runs.experiment, (work.run_id or runs.study_run_id()) if work.study else None)
    # A correlation depends on which runs there are by now.
    return finish_task(task, study, again=has_run or task.entry_point == "correlate")


def run_pod(file: Path, stage: str) -> Result:
    work = Work.from_text(file.read_text(encoding="utf-8"))
    runs = SubmissionRuns(work.name, work.spec.experiment)
    os.environ["MLFLOW_EXPERIMENT_ID"] = runs.experiment
    run_id = work.run_id if stage == (names.CONDUCTOR if work.study else work.outline[-1].name) else None
    if run_id:
        if runs.store.get(run_id) is None:
            raise InputError(f"--tracking-uri has no run {run_id}. Point MLFLOW_TRACKING_URI at the same server.")
        os.environ["MLFLOW_RUN_ID"] = run_id
    try:
        return _conduct(work, runs) if stage == names.CONDUCTOR else _run_task(work, runs, stage, has_run=bool(run_id))
    except Exception as error:
        # `mlflow run` has long returned, and a failure may come before the step opens the run.
        if run_id and "MLFLOW_RUN_ID" in os.environ:
            runs.end(run_id, redact(str(error)) or type(error).__name__)
        raise

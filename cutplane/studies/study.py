"""`study`: plan, run what is not finished, and report."""

import dataclasses
from collections.abc import Mapping

from cutplane import console
from cutplane.errors import CutplaneError, InputError
from cutplane.result import Result
from cutplane.specs.study import StudySpec
from cutplane.studies.checks import check_analysis
from cutplane.studies.conclusion import RESULT_VERSION, conclude
from cutplane.studies.executor import Executor, Failure, LocalExecutor
from cutplane.studies.plan import Plan, make_plan
from cutplane.studies.reader import BUNDLED, read_study
from cutplane.studies.worker import finished_runs
from cutplane.tracking.lifecycle import open_run
from cutplane.tracking.store import where_to_see
from cutplane.tracking.tasks import StudyRun, mark_members


def _listing() -> Result:
    titles = {name: read_study(name).study.title for name in BUNDLED}
    document = {"run_id": None, "format_version": RESULT_VERSION, "studies": titles}
    return Result(document, console.table(("study", "subject"), titles.items()))


def _description(plan: Plan) -> Result:
    rows = [
        (task.key[:8], task.name, task.entry_point, " ".join(key[:8] for key in task.needs), parameters)
        for stage in plan.stages
        for task in stage
        for parameters in [" ".join(f"{name}={text}" for name, text in task.parameters.items())]
    ]
    counts = ", ".join(f"{len(stage)} {stage[0].entry_point}" for stage in plan.stages)
    document = {"run_id": None, "format_version": RESULT_VERSION, "study": plan.file.name, "scale": plan.file.scale}
    tasks = [{"key": task.key, **task.document()} for task in plan.tasks]
    table = console.table(("key", "task", "entry point", "needs", "parameters"), rows)
    return Result(document | {"tasks": tasks}, f"{table}\n\n{len(rows)} tasks: {counts}.")


def _error(plan: Plan, study: StudyRun, unfinished: list[str], failures: Mapping[str, Failure]) -> CutplaneError:
    """Bad input if nothing else went wrong, so that nobody retries in vain."""
    causes = [task for task in plan.tasks if task.key in unfinished and not set(task.needs) & set(unfinished)]
    found = [failures.get(task.key, Failure("It did not run.")) for task in causes]
    kind = InputError if all(failure.exit_code == InputError.exit_code for failure in found) else CutplaneError
    return kind(
        f"{len(unfinished)} of {len(plan.tasks)} tasks did not finish. The first is {causes[0].name}: "
        f"{found[0].error}\nThe report covers the rest, and running the study again repeats only what is missing. "
        + where_to_see(study.experiment, str(study.run_id))
    )


def plan_study(spec: StudySpec) -> Plan:
    plan = make_plan(read_study(spec.study, spec.scale), spec.seed)
    check_analysis(plan)
    return plan


def run(spec: StudySpec, executor: Executor | None = None) -> Result:
    if spec.study == "list":
        return _listing()
    plan = plan_study(spec)
    return _description(plan) if spec.dry_run else run_plan(spec, plan, executor or LocalExecutor(spec.workers))


def run_plan(spec: StudySpec, plan: Plan, executor: Executor) -> Result:
    file = plan.file
    name = spec.run_name or " ".join(filter(None, (file.name, file.scale)))
    with open_run(dataclasses.replace(spec, scale=file.scale, run_name=name), [plan.key], reopens=True) as tracked:
        study = StudyRun(file.name, tracked.experiment, tracked.id)
        tracked.log_params({"study_name": file.name})
        earlier = finished_runs(plan.tasks, study)
        stages = [due for stage in plan.stages if (due := [task for task in stage if task.key not in earlier])]
        failures = executor.execute(stages, study) if stages else {}
        runs = finished_runs(plan.tasks, study) if stages else earlier
        mark_members(tracked.client, study, file.scale, list(runs.values()))
        result = conclude(tracked, plan, runs, failures, len(earlier))
        if unfinished := [task.key for task in plan.tasks if task.key not in runs]:
            raise _error(plan, study, unfinished, failures)
        return result

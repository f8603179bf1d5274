"""`k8s status`: how far a submission is, and what holds it up."""

import textwrap
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from cutplane import console
from cutplane.errors import CutplaneError, InputError
from cutplane.k8s import causes, names
from cutplane.k8s.client import Cluster
from cutplane.k8s.jobs import Object, condition, has_ended, indexes, is_held, latest_pods, stage_of
from cutplane.result import Result

FORMAT_VERSION = 1
POLL_SECONDS = 2.0
PATIENCE_SECONDS = 3600
TASKS_NAMED = 3
CAUSES_SHOWN = 10
RUNNING, WAITING, FINISHED, FAILED = "running", "waiting", "finished", "failed"


def require_jobs(cluster: Cluster, name: str) -> list[Object]:
    if not (jobs := cluster.jobs(name)):
        raise InputError(
            f"The namespace {cluster.namespace} has no submission {name}. `cutplane k8s status` lists them."
        )
    return jobs


def poll(cluster: Cluster, name: str) -> Iterator[list[Object]]:
    """The submission's Jobs, again and again. Pods run on while the API server is away, so that is waited out."""
    answered = time.monotonic()
    while True:
        try:
            jobs, answered = require_jobs(cluster, name), time.monotonic()
        except CutplaneError as error:
            if isinstance(error, InputError) or time.monotonic() - answered > PATIENCE_SECONDS:
                raise
        else:
            yield jobs
        time.sleep(POLL_SECONDS)


def state_of(jobs: list[Object]) -> str:
    """The last Job is the conductor, if there is one."""
    if has_ended(jobs[-1]):
        return FINISHED if condition(jobs[-1], "Complete") else FAILED
    current = next((job for job in jobs if not (has_ended(job) or is_held(job))), jobs[-1])
    return RUNNING if current["status"].get("ready") else WAITING


def _count(jobs: list[Object], field: str) -> int:
    return sum(job["status"].get(field, 0) for job in jobs if stage_of(job) != names.CONDUCTOR)


def _total(jobs: list[Object]) -> int:
    return sum(job["spec"]["completions"] for job in jobs if stage_of(job) != names.CONDUCTOR)


def _stage(job: Object, overall: str) -> Object:
    if has_ended(job):
        state = state_of([job])
    elif is_held(job):
        state = {FINISHED: "not needed", FAILED: "not run"}.get(overall, "waiting for earlier stages")
    elif job["spec"].get("suspend"):
        state = f"waiting in the queue {job['metadata']['labels'][names.QUEUE_LABEL]}"
    else:
        state = state_of([job])
    return {
        "stage": stage_of(job),
        "state": state,
        "tasks": job["spec"]["completions"],
        "finished": len(indexes(job, "completedIndexes")),
        "running": job["status"].get("ready", 0),
        "failed": len(indexes(job, "failedIndexes")),
    }


def _problems(
    cluster: Cluster, job: Object, pods: list[Object], events: dict[str, Object]
) -> Iterator[tuple[int | None, str, str]]:
    """The index, or None for the whole Job, then its state and the cause."""
    failed, done, latest = indexes(job, "failedIndexes"), indexes(job, "completedIndexes"), latest_pods(job, pods)
    yield from ((index, FAILED, causes.POD_GONE) for index in sorted(failed - latest.keys()))
    for index, pod in sorted(item for item in latest.items() if item[0] not in done):
        if pod["status"]["phase"] == "Failed":
            yield index, FAILED if index in failed or causes.is_final(pod) else "to be retried", causes.why_failed(pod)
        elif pod["status"]["phase"] == "Pending" and (cause := causes.why_waiting(pod, events)):
            yield index, WAITING, cause
    # What stalls one pod stalls them all, so one log is enough.
    if running := [pod for pod in latest.values() if pod["status"]["phase"] == "Running"]:
        with suppress(CutplaneError):
            if cause := causes.why_stalled(cluster.last_line(running[0]["metadata"]["name"])):
                yield None, WAITING, cause
    event = events.get(job["metadata"]["uid"])
    if event and event["reason"] == "FailedCreate" and not (has_ended(job) or job["status"].get("active")):
        yield None, WAITING, causes.why_no_pods(event)


def _task_names(cluster: Cluster, name: str) -> dict[str, str]:
    # Planning needs libraries that take a second to load, so only a status with problems does it.
    from cutplane.k8s.work import Work

    # Indexes alone will do if another version of cutplane submitted it.
    with suppress(InputError):
        if stored := cluster.config_map(name):
            stages = Work.from_text(stored["data"][names.WORK_FILE]).outline
            return {f"{s.name}/{index}": task.name for s in stages for index, task in enumerate(s.tasks)}
    return {}


def _in_words(problems: list[Object]) -> Iterator[str]:
    alike = defaultdict(list)
    for problem in problems:
        label = problem["task"] + (f" ({problem['name']})" if problem["name"] else "")
        alike[problem["state"], problem["cause"]].append(label)
    for (state, cause), tasks in list(alike.items())[:CAUSES_SHOWN]:
        more = f" and {len(tasks) - TASKS_NAMED} more" * (len(tasks) > TASKS_NAMED)
        text = textwrap.fill(cause, 116, break_long_words=False, break_on_hyphens=False)
        yield f"{state.capitalize()}: {', '.join(tasks[:TASKS_NAMED])}{more}\n{textwrap.indent(text, '  ')}"
    if len(alike) > CAUSES_SHOWN:
        yield f"--json has {len(alike) - CAUSES_SHOWN} more causes."


def status(cluster: Cluster, name: str) -> Result:
    jobs = require_jobs(cluster, name)
    overall, pods, events = state_of(jobs), cluster.pods(name, succeeded=False), cluster.warnings()
    stages = [_stage(job, overall) for job in jobs]
    problems: list[Object] = [
        {"task": stage_of(job) + f"/{index}" * (index is not None and len(jobs) > 1 and job is not jobs[-1])}
        | {"state": state, "cause": cause}
        for job in jobs
        for index, state, cause in _problems(cluster, job, pods, events)
    ]
    titles = _task_names(cluster, name) if problems and len(jobs) > 1 else {}
    problems = [problem | {"name": titles.get(problem["task"])} for problem in problems]
    logs = f"cutplane k8s logs {name} --namespace {cluster.namespace}"
    advice = {
        FINISHED: [f"`{logs}` shows the result."],
        FAILED: [f"`{logs}` shows more. Submitting it again repeats only what is missing."],
    }
    table = console.table(list(stages[0]), [list(stage.values()) for stage in stages])
    parts = [f"{name}: {overall}.", table, *_in_words(problems), *advice.get(overall, ())]
    document = {"format_version": FORMAT_VERSION, "name": name, "namespace": cluster.namespace, "state": overall}
    return Result(document | {"stages": stages, "problems": problems}, "\n\n".join(parts))


def overview(cluster: Cluster) -> Result:
    submissions = defaultdict(list)
    for job in cluster.jobs():
        submissions[job["metadata"]["labels"][names.SUBMISSION_LABEL]].append(job)
    rows = [
        {"name": name, "state": state_of(jobs), "tasks": _total(jobs), "finished": _count(jobs, "succeeded")}
        | {"submitted": jobs[0]["metadata"]["creationTimestamp"]}
        for name, jobs in submissions.items()
    ]
    rows.sort(key=lambda row: row["submitted"])
    table = console.table(list(rows[0]), [list(row.values()) for row in rows]) if rows else None
    document = {"format_version": FORMAT_VERSION, "namespace": cluster.namespace, "submissions": rows}
    return Result(document, table or f"The namespace {cluster.namespace} has no submissions.")


def wait(cluster: Cluster, name: str) -> Result:
    """Its status once it has ended. Meanwhile, each obstacle is told once."""
    told, due = set[str](), 0.0
    with console.progress_bar(name, _total(require_jobs(cluster, name)), "task") as bar:
        for jobs in poll(cluster, name):
            bar.update(_count(jobs, "succeeded") - bar.n)
            if state_of(jobs) in (FINISHED, FAILED):
                break
            if time.monotonic() > due:
                due = time.monotonic() + 5 * POLL_SECONDS
                with suppress(CutplaneError):
                    new = [problem for problem in status(cluster, name)["problems"] if problem["cause"] not in told]
                    told.update(problem["cause"] for problem in new)
                    for text in _in_words(new):
                        console.note(text)
    return status(cluster, name)

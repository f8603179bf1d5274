"""Running tasks: a worker process answers each request on stdin with a line on stdout."""

import _thread
import contextlib
import importlib
import json
import os
import queue
import sys
import tempfile
import threading
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from cutplane.errors import CutplaneError, InputError, host_errors
from cutplane.interrupts import stoppable
from cutplane.result import Result
from cutplane.specs.process import collect_rarely
from cutplane.studies.task import Task
from cutplane.tracking.credentials import redact
from cutplane.tracking.search import Record
from cutplane.tracking.store import where_to_see
from cutplane.tracking.tasks import StudyRun, TaskRuns, as_task


def finished_runs(tasks: Sequence[Task], study: StudyRun) -> dict[str, Record]:
    """By task key. Each of `tasks` comes after those it needs."""
    known = TaskRuns(study.experiment)
    found: dict[str, Record] = {}
    for task in tasks:
        if all(key in found for key in task.needs) and (run := known.get(task.key, [found[k].id for k in task.needs])):
            found[task.key] = run
    return found


@host_errors()
def finish_task(task: Task, study: StudyRun, *, again: bool = False) -> Result:
    """Run the task, unless the store shows it finished and it is not wanted `again`."""
    # Another study on this host may be at the same task. Once it lets go, the task is found finished.
    with FileLock(Path(tempfile.gettempdir(), f"cutplane-{task.key}.lock"), mode=0o666):
        models = [TaskRuns(study.experiment, key).get(key) for key in task.needs]
        model_runs = [model.id for model in models if model]
        if len(model_runs) < len(models):
            raise InputError("A task that it needs did not finish.")
        if not again and (finished := TaskRuns(study.experiment, task.key).get(task.key, model_runs)):
            summary = f"This task finished earlier.\n\n{where_to_see(study.experiment, finished.id)}"
            return Result({"run_id": finished.id}, summary)
        with as_task(study, task.key, model_runs):
            result: Result = importlib.import_module(f"cutplane.steps.{task.entry_point}").run(task.spec(model_runs))
            return result


def run_task(task: Task, study: StudyRun) -> str:
    """All that an executor has to call, in a process with the variables of `task_environment`. Gives the run's id."""
    return finish_task(task, study).run_id


def _answer(request: dict[str, Any]) -> dict[str, object]:
    try:
        return {"run_id": run_task(Task.from_document(request["task"]), StudyRun(**request["study"]))}
    except CutplaneError as error:
        return {"error": redact(str(error)), "exit_code": error.exit_code}
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} in {Path(place.filename).name}, line {place.lineno}: {error}"
        return {"error": redact(cause), "exit_code": CutplaneError.exit_code}


def main() -> None:
    """The end of stdin interrupts the task, which checkpoints. So a worker never outlives its study."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    collect_rarely()
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        # Unbuffered, because a thread that holds the buffer's lock would abort the interpreter's exit.
        for line in open(sys.stdin.fileno(), "rb", buffering=0, closefd=False):  # noqa: SIM115
            requests.put(line)
        _thread.interrupt_main()
        requests.put(b"")

    with contextlib.suppress(KeyboardInterrupt), stoppable():
        threading.Thread(target=listen, daemon=True).start()
        while line := requests.get():
            print(json.dumps(_answer(json.loads(line))), file=answers, flush=True)

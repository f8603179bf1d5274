"""Running tasks: a worker process answers each request on stdin with a line on stdout."""

import _thread
import importlib
import json
import os
import queue
import signal
import sys
import tempfile
import threading
import traceback
from pathlib import Path
from typing import Any

from filelock import FileLock

from cutplane.errors import CutplaneError
from cutplane.studies.task import Task
from cutplane.tracking.store import redact
from cutplane.tracking.tasks import StudyRun, TaskRuns, as_task


def run_task(task: Task, study: StudyRun) -> str:
    """Finish the task unless the store shows it finished, and give its run's id. This is all an executor has to call.

    The process must have the variables of `task_environment`.
    """
    # Another study on this host may be at the same task. Once it lets go, the task is found finished.
    with FileLock(Path(tempfile.gettempdir(), f"cutplane-{task.key}.lock"), mode=0o666):
        models = [TaskRuns(study.experiment, key).get(key) for key in task.needs]
        model_runs = [model.id for model in models if model]
        if len(model_runs) < len(models):
            raise CutplaneError("A training that it needs has not finished.")
        if finished := TaskRuns(study.experiment, task.key).get(task.key, model_runs):
            return finished.id
        with as_task(study, task.key, model_runs):
            step = importlib.import_module(f"cutplane.steps.{task.entry_point}")
            return str(step.run(task.spec(model_runs)).run_id)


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
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        # Unbuffered, because a thread that holds the buffer's lock would abort the interpreter's exit.
        for line in open(sys.stdin.fileno(), "rb", buffering=0, closefd=False):  # noqa: SIM115
            requests.put(line)
        _thread.interrupt_main()
        requests.put(b"")

    try:
        threading.Thread(target=listen, daemon=True).start()
        while line := requests.get():
            print(json.dumps(_answer(json.loads(line))), file=answers, flush=True)
    except KeyboardInterrupt:
        pass

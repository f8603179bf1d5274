"""What runs a plan's tasks, and the executor for this host."""

import contextlib
import dataclasses
import json
import os
import queue
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from cutplane import console
from cutplane.errors import CutplaneError
from cutplane.specs.process import process_environment
from cutplane.studies.task import Task
from cutplane.tracking.credentials import redact
from cutplane.tracking.tasks import StudyRun, task_environment

# A process takes seconds to start, but Keras keeps some memory of every model that it has seen.
TASKS_A_PROCESS = 30
GRACE_SECONDS = 60


@dataclass(frozen=True)
class Failure:
    error: str
    exit_code: int = CutplaneError.exit_code


class Executor(Protocol):
    def execute(self, stages: Sequence[Sequence[Task]], study: StudyRun) -> Mapping[str, Failure]:
        """Have `worker.run_task` called for every task, a stage at a time, and give the failures by task key."""


class WorkerProcess:
    """Runs one task after another in a child process, so that a crash costs only the task at hand."""

    def __init__(self, study: StudyRun) -> None:
        self.study = study
        self.process: subprocess.Popen[str] | None = None
        self.environment: Mapping[str, str] = {}
        self.tasks_done = 0
        self.is_cancelled = False
        self.log = tempfile.TemporaryFile()  # noqa: SIM115

    def _start(self, environment: Mapping[str, str]) -> subprocess.Popen[str]:
        self.stop()
        self.environment, self.tasks_done = environment, 0
        variables = {**environment, **os.environ, **task_environment(self.study)}
        variables.pop("MLFLOW_EXPERIMENT_NAME", None)
        # `mlflow run` uses a checkout that is not installed, and we have left its folder.
        home = str(Path(__file__).parents[2])
        code = "import sys; sys.path.insert(0, sys.argv[1]); import cutplane; del sys.path[0]"
        command = [sys.executable, "-P", "-c", f"{code}; from cutplane.studies.worker import main; main()", home]
        pipe = subprocess.PIPE
        # In its own group, Ctrl-C reaches it only once, through `cancel`.
        return subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=self.log, env=variables, encoding="utf-8", process_group=0
        )

    def run(self, task: Task) -> Failure | None:
        environment = process_environment(task.entry_point)
        if self.process is None or environment != self.environment or self.tasks_done >= TASKS_A_PROCESS:
            self.process = self._start(environment)
        process, self.tasks_done = self.process, self.tasks_done + 1
        assert process.stdin is not None
        assert process.stdout is not None
        if self.is_cancelled:
            return Failure("It was interrupted.")
        with contextlib.suppress(OSError, ValueError):
            request = {"task": task.document(), "study": dataclasses.asdict(self.study)}
            print(json.dumps(request), file=process.stdin, flush=True)
        if line := process.stdout.readline():
            answer = json.loads(line)
            return Failure(**answer) if "error" in answer else None
        self.stop()
        self.log.seek(max(0, self.log.seek(0, os.SEEK_END) - 300))
        last = redact(self.log.read().decode(errors="replace")).strip().splitlines()[-1:]
        cause = f"Its process ended with code {process.returncode}, perhaps for lack of memory."
        return Failure(" Its last words: ".join([cause, *last]))

    def _close_input(self) -> None:
        if (process := self.process) and process.stdin:
            with contextlib.suppress(OSError):
                process.stdin.close()

    def cancel(self) -> None:
        self.is_cancelled = True
        self._close_input()

    def wait(self) -> None:
        if process := self.process:
            try:
                process.wait(GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def stop(self) -> None:
        self._close_input()
        self.wait()
        if self.process and self.process.stdout:
            self.process.stdout.close()
        self.process = None


@dataclass(frozen=True)
class LocalExecutor:
    workers: int = 1

    def execute(self, stages: Sequence[Sequence[Task]], study: StudyRun) -> dict[str, Failure]:
        failures: dict[str, Failure] = {}
        workers = [WorkerProcess(study) for _ in range(self.workers)]
        idle: queue.LifoQueue[WorkerProcess] = queue.LifoQueue()
        for worker in workers:
            idle.put(worker)

        def run(task: Task) -> Failure | None:
            worker = idle.get()
            try:
                return worker.run(task)
            finally:
                idle.put(worker)

        pool = ThreadPoolExecutor(self.workers)
        try:
            with console.progress_bar("Study", sum(map(len, stages)), "task") as bar:
                for stage in stages:
                    bar.set_postfix_str(stage[0].entry_point, refresh=False)
                    futures = {pool.submit(run, task): task for task in stage}
                    for future in as_completed(futures):
                        if failure := future.result():
                            failures[futures[future].key] = failure
                            console.note(f"Failed: {futures[future].name}. {failure.error}")
                        bar.update()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.cancel()
            for worker in workers:
                worker.wait()
            pool.shutdown()
            for worker in workers:
                worker.stop()
                worker.log.close()
        return failures

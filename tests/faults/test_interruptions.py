"""Ctrl-C, a kill, damaged checkpoints and a device without memory."""

import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from mlflow.utils.file_utils import local_file_uri_to_path

import cutplane
from cutplane.steps import probe
from cutplane.tracking.checkpoints import CHECKPOINT_TAG
from cutplane.tracking.run import Run
from cutplane.training.backend import keras
from cutplane.training.trainer import Trainer

WRITES = ("create_run", "update_run_info", "log_batch", "set_tag", "delete_tag", "log_inputs", "log_outputs")
WRITES += ("create_logged_model", "finalize_logged_model")


def interrupt(job, moment):
    """Ctrl-C just after the store's write number `moment`, and again at the next. Whether the job got that far."""
    writes = itertools.count()

    def watched(write):
        def call(*arguments, **options):
            answer = write(*arguments, **options)
            if next(writes) in (moment, moment + 1):
                signal.raise_signal(signal.SIGINT)
            return answer

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in WRITES:
            patch.setattr(SqlAlchemyStore, name, watched(getattr(SqlAlchemyStore, name)))
        try:
            job()
        except KeyboardInterrupt:
            return True
    assert next(writes) <= moment, "Ctrl-C was swallowed"
    return False


def test_ctrl_c_as_a_run_starts_or_logs_leaves_it_killed(small_job, entry_point, statuses):
    job = small_job(entry_point)
    for moment in (0, 2):
        assert interrupt(job, moment)
        assert statuses()[-1] == "KILLED"
        assert "RUNNING" not in statuses()


def test_ctrl_c_at_each_write_of_a_training_changes_no_number(small_job, store, statuses):
    job = small_job("train")
    for moment in itertools.count():
        # Each attempt takes up the last one, and so reaches further.
        if not interrupt(job, moment) or statuses() == ["FINISHED"]:
            break
        assert statuses() == ["KILLED"]
    assert moment > 5
    (troubled,) = store.search_runs([store.experiment_id])
    assert [point.step for point in store.get_metric_history(troubled.info.run_id, "epoch/train_loss")] == [1, 2]
    assert troubled.data.metrics["test_loss"] == job()["test_loss"]


def test_the_run_of_a_process_that_was_killed_outright_is_ended_by_the_next_job(store, statuses):
    command = [sys.executable, "-m", "cutplane", "theory", "--planes", "100000"]
    with subprocess.Popen(command) as process:
        try:
            while not statuses():
                assert process.poll() is None
                time.sleep(0.05)
            cutplane.theory(input_dim=6)
            assert statuses() == ["RUNNING", "FINISHED"]
        finally:
            process.kill()
    cutplane.theory(input_dim=6)
    assert statuses() == ["KILLED", "FINISHED", "FINISHED"]


SWALLOWED = {
    "by a finaliser": "type('A', (), {'__del__': lambda _: signal.raise_signal(signal.SIGTERM)})(); time.sleep(30)",
    "by a library": "with contextlib.ExitStack() as s: s.callback(int, 'x'); signal.raise_signal(signal.SIGINT)",
}


@pytest.mark.parametrize("how", SWALLOWED)
def test_a_signal_that_is_swallowed_still_stops_the_command(how):
    code = f"import contextlib, signal, time, cutplane.options\nwith cutplane.options.as_command():\n {SWALLOWED[how]}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")


def stop(*arguments, **options):
    raise KeyboardInterrupt


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def overwrite_the_middle(path):
    content = bytearray(path.read_bytes())
    third = len(content) // 3
    content[third : 2 * third] = bytes(third)
    path.write_bytes(content)


NUMBERS = {"train": "test_loss", "probe": "targets", "compare": "targets"}


@pytest.mark.parametrize("name", NUMBERS)
@pytest.mark.parametrize(
    ("newest", "older", "notice"),
    [(truncate, lambda path: None, "the one before it"), (overwrite_the_middle, Path.unlink, "done again")],
)
def test_a_damaged_checkpoint_changes_no_number(small_job, store, monkeypatch, capsys, name, newest, older, notice):
    job = small_job(name)
    with monkeypatch.context() as patch:
        patch.setattr(probe, "CHECKPOINT_SECONDS", 0)
        patch.setattr(probe, "CHECKPOINT_SHARE", 1e9)
        patch.setattr(Run, "result", stop)
        with pytest.raises(KeyboardInterrupt):
            job()
    (run,) = store.search_runs([store.experiment_id])
    for file in Path(local_file_uri_to_path(run.info.artifact_uri), "checkpoint").iterdir():
        (newest if run.data.tags[CHECKPOINT_TAG].endswith(file.name) else older)(file)
    resumed = job()
    assert notice in capsys.readouterr().err
    assert resumed.run_id == run.info.run_id
    assert resumed[NUMBERS[name]] == job()[NUMBERS[name]]
    if name == "train":
        assert [point.step for point in store.get_metric_history(resumed.run_id, "epoch/train_loss")] == [1, 2]


def test_a_device_out_of_memory_is_told_in_words(small_job, statuses, monkeypatch):
    monkeypatch.setattr(Trainer, "train_epoch", lambda *_: keras.ops.convert_to_numpy(keras.ops.ones((2**24, 2**24))))
    with pytest.raises(cutplane.CutplaneError, match=r"ran out of memory.*--batch-size"):
        small_job("train")()
    assert statuses() == ["FAILED"]

"""What a run holds, and whose it is."""

import numpy as np
import pandas as pd
import pytest

from cutplane.specs import TheorySpec
from cutplane.tracking.lifecycle import open_run
from cutplane.tracking.owners import PROCESS_TAG, SUBMISSION_TAG, SUBMISSION_VARIABLE


def test_text_in_a_table_is_never_a_formula(store):
    with open_run(TheorySpec()) as run:
        run.log_table("names", pd.DataFrame({"name": ["=1+1", "cat"], "value": [-1, 2]}))
    table = pd.read_csv(store.download_artifacts(run.id, "names.csv"))
    assert table.to_dict("list") == {"name": ["'=1+1", "cat"], "value": [-1, 2]}


def interrupted(*checkpoints):
    with pytest.raises(KeyboardInterrupt), open_run(TheorySpec(), []) as run:  # noqa: PT012
        for value in checkpoints:
            run.save_checkpoint(".npz", lambda path, value=value: np.savez(path, value=value))
        raise KeyboardInterrupt
    return run.id


@pytest.mark.parametrize(("submission", "is_taken_up"), [("ours", True), ("another", False), ("", False)])
def test_only_its_own_submission_takes_up_a_run_on_a_cluster(store, monkeypatch, submission, is_taken_up):
    monkeypatch.setenv(SUBMISSION_VARIABLE, "ours")
    run_id = interrupted(1)
    store.update_run(run_id, "RUNNING")
    store.set_tag(run_id, PROCESS_TAG, "a-pod 0 1")
    monkeypatch.setenv(SUBMISSION_VARIABLE, submission)
    assert (interrupted() == run_id) is is_taken_up


def test_a_stopped_run_no_longer_belongs_to_its_submission_once_taken_up(store, monkeypatch):
    monkeypatch.setenv(SUBMISSION_VARIABLE, "cancelled")
    run_id = interrupted(1)
    monkeypatch.delenv(SUBMISSION_VARIABLE)
    assert interrupted() == run_id
    assert store.get_run(run_id).data.tags[SUBMISSION_TAG] == ""


def test_a_given_run_continues_from_its_own_checkpoint(store, monkeypatch, tmp_path):
    run_id = interrupted(1, 2, 3)
    monkeypatch.setenv("MLFLOW_RUN_ID", run_id)
    with open_run(TheorySpec(), []) as run:
        assert (run.id, np.load(run.download_checkpoint(tmp_path))["value"]) == (run_id, 3)
    assert store.list_artifacts(run_id) == []

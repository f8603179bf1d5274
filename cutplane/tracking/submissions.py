"""The runs that the pods of one Kubernetes submission make."""

from cutplane.tracking.lifecycle import ENTRY_POINT_TAG, ERROR_TAG
from cutplane.tracking.owners import SUBMISSION_TAG
from cutplane.tracking.search import Record, Store
from cutplane.tracking.store import experiment_id, store_errors


class SubmissionRuns:
    def __init__(self, submission: str, experiment: str | None) -> None:
        self.store = Store()
        self.query = f"tags.`{SUBMISSION_TAG}` = '{submission}'"
        with store_errors():
            self.experiment = experiment_id(self.store.client, experiment)

    def _find(self, condition: str) -> list[Record]:
        return self.store.find([self.experiment], f"{self.query} AND {condition}", finished=False)

    def study_run_id(self) -> str | None:
        """None until the conductor has started, which the first tasks do not wait for."""
        runs = self._find(f"tags.`{ENTRY_POINT_TAG}` = 'study'")
        return runs[-1].id if runs else None

    def running(self) -> list[Record]:
        return self._find("attributes.status = 'RUNNING'")

    @store_errors()
    def end(self, run_id: str, error: str | None = None) -> None:
        """For a run whose own process cannot end it. With an `error` it failed, and otherwise it was stopped."""
        if error:
            self.store.client.set_tag(run_id, ERROR_TAG, error[:1000])
        self.store.client.set_terminated(run_id, "FAILED" if error else "KILLED")

"""Which runs `correlate` reads."""

from dataclasses import dataclass

from cutplane.errors import InputError
from cutplane.specs.correlate import CorrelateSpec
from cutplane.tracking.search import Record, Store

HOW_TO_MAKE_RUNS = "Make some with `cutplane study`, or with `cutplane train`, `probe` and `robustness`."
STUDY_RESULT_VERSION = 1


@dataclass(frozen=True)
class Scope:
    """`matching` are the ids of the runs that the filter lets through, if there is one."""

    records: list[Record]
    matching: set[str] | None


def _study_runs(store: Store, experiments: list[str], name: str) -> tuple[list[str], set[str]]:
    """The study's experiment and the runs of its tasks. Those it shares with another study are not its children."""
    studies = store.find(experiments, "params.study_name LIKE '%'", finished=False)
    named = [run for run in studies if run.entry_point == "study" and run.params["study_name"] == name]
    study = named[-1] if named else store.get(name)
    if study is None or study.entry_point != "study":
        known = ", ".join(sorted({run.params["study_name"] for run in studies})) or "none"
        raise InputError(
            f"There is no study {name!r}. Give its run id, or a name from this experiment, which has {known}."
        )
    if (result := store.result(study.id)) is None:
        raise InputError(f"The study {name} has no results yet. Run it to its end, or leave out --study.")
    if result["format_version"] > STUDY_RESULT_VERSION:
        raise InputError(f"The study {name} was logged by a newer cutplane. Upgrade cutplane.")
    return [study.experiment], {task["run_id"] for task in result["tasks"]}


def read_scope(spec: CorrelateSpec) -> Scope:
    store = Store()
    experiments = store.experiments(spec.experiments or (spec.experiment,))
    members = None
    if spec.study is not None:
        experiments, members = _study_runs(store, experiments, spec.study)
    matching = {run.id for run in store.find(experiments, spec.filter)} if spec.filter else None
    records = [run for run in store.find(experiments) if members is None or run.id in members]
    return Scope(records, matching)

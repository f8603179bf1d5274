"""Metrics with one point an epoch."""

from collections.abc import Mapping, Sequence

from cutplane.tracking.run import Run

PREFIX = "epoch/"

Record = Mapping[str, float]


def log_epoch(run: Run, epoch: int, record: Record) -> None:
    run.log_metrics({PREFIX + name: value for name, value in record.items()}, step=epoch)


def log_missing_epochs(run: Run, history: Sequence[Record]) -> None:
    """After a resumption, give the run the points of `history` that it lacks, and none twice."""
    series = {}
    for name in history[0] if history else ():
        logged = {point.step for point in run.client.get_metric_history(run.id, PREFIX + name)}
        series[PREFIX + name] = [(e, record[name]) for e, record in enumerate(history, 1) if e not in logged]
    run.log_series(series)

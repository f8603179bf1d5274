"""Metrics with one point an epoch."""

from collections.abc import Mapping, Sequence

from cutplane.tracking.run import Run

PREFIX = "epoch/"


class Curves:
    """A run gets each point once, however often its training is resumed or an epoch repeated."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._last_epochs: dict[str, int] = {}
        for name in run.stored.data.metrics:
            if name.startswith(PREFIX):
                self._last_epochs[name] = max(point.step for point in run.client.get_metric_history(run.id, name))

    def extend(self, history: Sequence[Mapping[str, float]]) -> None:
        """`history` has a record for every epoch so far."""
        for name in history[0] if history else ():
            done = self._last_epochs.get(PREFIX + name, 0)
            points = [(epoch, record[name]) for epoch, record in enumerate(history[done:], done + 1)]
            self._run.log_series({PREFIX + name: points})
            self._last_epochs[PREFIX + name] = max(done, len(history))
        self._run.send_metrics()

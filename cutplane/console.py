"""What a person sees while a job runs. It all goes to stderr, which keeps stdout for the result."""

import sys
from collections.abc import Iterable, Sequence

from tabulate import tabulate
from tqdm import tqdm


class _Bar(tqdm):
    def refresh(self, nolock: bool = False, lock_args: object = None) -> None:
        # tqdm keeps its global lock if Ctrl-C lands here, and every other thread that prints then hangs.
        with self.get_lock():
            super().refresh(nolock=True)


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def progress_bar(description: str, total: int | None, unit: str, initial: int = 0) -> tqdm:
    # A log file keeps every refresh, so it gets few.
    interval = 0.2 if sys.stderr.isatty() else 5.0
    return _Bar(
        desc=description, total=total, unit=unit, initial=initial, mininterval=interval, miniters=0, smoothing=0
    )


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return str(tabulate(rows, headers, disable_numparse=True))

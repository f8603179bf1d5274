"""Keeping Ctrl-C and SIGTERM out of the moments that must not be cut in two."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Someone who presses Ctrl-C this often wants out of a call that hangs, whatever it leaves behind.
INSISTENT = 3


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal that arrives inside takes effect at the end."""
    is_main = threading.current_thread() is threading.main_thread()
    stops = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {stop: handler for stop in stops if callable(handler := signal.getsignal(stop))}
    held: list[int] = []

    def hold(stop: int, _: object) -> None:
        held.append(stop)
        if len(held) >= INSISTENT:
            raise KeyboardInterrupt

    try:
        for stop in handlers:
            signal.signal(stop, hold)
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        if held:
            signal.raise_signal(held[0])

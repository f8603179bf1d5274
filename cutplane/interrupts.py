"""Ctrl-C and SIGTERM: never lost, and kept out of the moments that must not be cut in two."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Someone who presses Ctrl-C this often wants out of a call that hangs, whatever it leaves behind.
INSISTENT = 3


@contextmanager
def stoppable() -> Iterator[None]:
    """For a process of our own. Either signal ends it with KeyboardInterrupt, so that runs are saved and closed."""
    was_stopped = False

    def stop(*_: object) -> None:
        nonlocal was_stopped
        was_stopped = True
        raise KeyboardInterrupt

    def repeat(lost: Any) -> None:
        # Python drops what is raised in a finaliser, or in the garbage collector's callbacks, which JAX has.
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, _thread.interrupt_main, [signal.SIGTERM]).start()
        else:
            sys.__unraisablehook__(lost)

    sys.unraisablehook = repeat
    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except Exception:
        # A native library turns it into an error of its own, such as an ImportError.
        if was_stopped:
            raise KeyboardInterrupt from None
        raise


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

"""The ways a job fails on purpose. Any other exception is a bug."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


class CutplaneError(Exception):
    """A job could not finish. The message names the cause and the remedy."""

    exit_code = 1


class InputError(CutplaneError, ValueError):
    """The parameters, model or data are unusable, so a retry cannot help."""

    exit_code = 2


# Libraries wrap these in errors of their own, so only the words are dependable.
DISK_FULL = (os.strerror(errno.ENOSPC), "quota exceeded", "database or disk is full")
DEVICE_FULL = ("ResourceExhaustedError", "RESOURCE_EXHAUSTED", "OutOfMemoryError")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _mentions(error: BaseException, phrases: tuple[str, ...]) -> bool:
    return any(phrase in f"{type(link).__name__} {link}" for link in _chain(error) for phrase in phrases)


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__


def root_cause(error: BaseException) -> str:
    *_, first = _chain(error)
    return one_line(first)


def is_exhaustion(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or _mentions(error, DISK_FULL + DEVICE_FULL)


@contextmanager
def host_errors() -> Iterator[None]:
    """Report what the machine lacks: room on a disk, memory or a permission."""
    try:
        yield
    except CutplaneError:
        raise
    except Exception as error:
        if _mentions(error, DISK_FULL):
            raise CutplaneError(
                f"A disk is full: {root_cause(error)}. Free some space for the tracking store, its artifacts, "
                f"TMPDIR ({tempfile.gettempdir()}) and CUTPLANE_CACHE, then run this again. "
                "It continues from its last checkpoint, if it has one."
            ) from None
        if is_exhaustion(error):
            place = "The host" if isinstance(error, MemoryError) else "The device"
            raise CutplaneError(
                f"{place} ran out of memory. Use a smaller model, less data or, in training, a lower --batch-size."
            ) from None
        if isinstance(error, OSError) and error.errno is not None:
            raise CutplaneError(f"The system refused: {error}. Put that right, and run this again.") from error
        raise


@contextmanager
def reading(what: object, remedy: str) -> Iterator[None]:
    """Report a library's failure to parse a user's file as bad input, whatever type it raises."""
    try:
        yield
    except CutplaneError:
        raise
    except Exception as error:
        if is_exhaustion(error):
            raise
        raise InputError(f"Cannot read {what}: {one_line(error)}. {remedy}") from error

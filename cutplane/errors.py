"""The ways a job fails on purpose. Any other exception is a bug."""

from collections.abc import Iterator
from contextlib import contextmanager


class CutplaneError(Exception):
    """A job could not finish. The message names the cause and the remedy."""

    exit_code = 1


class InputError(CutplaneError, ValueError):
    """The parameters, model or data are unusable, so a retry cannot help."""

    exit_code = 2


@contextmanager
def reading(what: object, remedy: str) -> Iterator[None]:
    """Report a library's failure to parse a user's file as bad input, whatever type it raises."""
    try:
        yield
    except (CutplaneError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
        raise InputError(f"Cannot read {what}: {cause}. {remedy}") from error

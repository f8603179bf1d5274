"""Waiting for a tracking store that is away.

MLflow's own retries are turned off. They would take four minutes to report a mistyped address, yet give up on a job
of hours after the same four, and they do not cover a transfer that is cut off.
"""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import mlflow
import requests
import sqlalchemy
from mlflow import MlflowClient
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_MAX_RETRIES, MLFLOW_HTTP_REQUEST_TIMEOUT
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from cutplane import console
from cutplane.errors import CutplaneError, InputError, root_cause
from cutplane.interrupts import uninterrupted
from cutplane.tracking.credentials import redact

OUTAGE_VARIABLE = "CUTPLANE_OUTAGE_SECONDS"
DEFAULT_OUTAGE_SECONDS = 3600.0
PING_SECONDS = 5
LONGEST_PAUSE = 5.0
# A call that keeps failing while the store answers others will not mend by waiting.
TRIES_WHILE_UP = 3
STORE_ERRORS = (MlflowException, SQLAlchemyError, requests.RequestException)

T = TypeVar("T")
_patience: ContextVar[float | None] = ContextVar("patience", default=None)
_in_call = ContextVar("in_call", default=False)


class OutageError(CutplaneError):
    """The store did not answer in time."""


def outage_seconds(default: float = DEFAULT_OUTAGE_SECONDS) -> float:
    text = os.environ.get(OUTAGE_VARIABLE) or str(default)
    if not text.replace(".", "", 1).isdecimal():
        raise InputError(f"{OUTAGE_VARIABLE} is {text!r}. Give a number of seconds.")
    return float(text)


@contextmanager
def patience(seconds: float) -> Iterator[None]:
    """How long each call inside waits. Outside, there is no work to lose, so it waits only if the user asked."""
    token = _patience.set(seconds)
    try:
        yield
    finally:
        _patience.reset(token)


def is_server(uri: str) -> bool:
    return uri.startswith(("http:", "https:"))


def is_database_server(uri: str) -> bool:
    return uri.startswith(("postgresql", "mysql", "mssql"))


def http_status(error: BaseException) -> int:
    """A store that could not be reached counts as 500."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code
    return int(error.get_http_status_code()) if isinstance(error, MlflowException) else 500


def may_pass(error: BaseException) -> bool:
    uri = mlflow.get_tracking_uri()
    is_remote = is_server(uri) or is_database_server(uri)
    return is_remote and isinstance(error, STORE_ERRORS) and (http_status(error) >= 500 or http_status(error) == 429)


@contextmanager
def _unless_set(name: str, value: int) -> Iterator[None]:
    """Only for the moment: the process may be a user's, with MLflow calls of its own."""
    is_ours = name not in os.environ
    os.environ.setdefault(name, str(value))
    try:
        yield
    finally:
        if is_ours:
            os.environ.pop(name, None)


def brief_timeout() -> AbstractContextManager[None]:
    return _unless_set(MLFLOW_HTTP_REQUEST_TIMEOUT.name, PING_SECONDS)


def _attempt(action: Callable[[], T]) -> T:
    token = _in_call.set(True)
    try:
        with _unless_set(MLFLOW_HTTP_REQUEST_MAX_RETRIES.name, 0):
            return action()
    finally:
        _in_call.reset(token)


def _ping(uri: str) -> None:
    if is_server(uri):
        with brief_timeout():
            MlflowClient(uri).search_experiments(max_results=1)
    elif is_database_server(uri):
        sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect().close()


def _deadline() -> float:
    seconds = _patience.get()
    return time.monotonic() + (outage_seconds(default=0) if seconds is None else seconds)


def await_store(deadline: float | None = None) -> bool:
    """Return once the store answers, telling whether that took waiting."""
    uri, pause, deadline = mlflow.get_tracking_uri(), 0.0, deadline or _deadline()
    while True:
        try:
            _attempt(partial(_ping, uri))
        except STORE_ERRORS as error:
            if not may_pass(error):
                raise
            away = redact(f"The tracking store {uri} does not answer: {root_cause(error)}.")
            if (left := deadline - time.monotonic()) <= 0:
                raise OutageError(f"{away} Start it or correct MLFLOW_TRACKING_URI, then run this again.") from None
            if not pause:
                console.note(f"{away} Waiting for it for up to {math.ceil(left / 60)} min.")
            pause = min(LONGEST_PAUSE, pause + 0.5)
            time.sleep(min(pause, left))
        else:
            if pause:
                console.note("The tracking store is back.")
            return bool(pause)


def patiently(action: Callable[[], T], instead: Callable[[], T | None] = lambda: None) -> T:
    """`action`, repeated as a whole until the store takes it.

    The store may have acted and lost only its answer. Where a repeat would do harm, `instead` looks for that result.
    """
    if _in_call.get():
        return action()
    tries, deadline = 0, None
    while True:
        try:
            return (_attempt(instead) if deadline else None) or _attempt(action)
        except STORE_ERRORS as error:
            if not may_pass(error):
                raise
            deadline = deadline or _deadline()
            if not await_store(deadline) and (tries := tries + 1) >= TRIES_WHILE_UP:
                raise
            time.sleep(0.2 * tries)


class PatientClient:
    """An MlflowClient whose every call outlasts an outage, and is not cut in two by Ctrl-C."""

    def __init__(self, client: MlflowClient) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._client, name)
        if not callable(member):
            return member
        whole = uninterrupted()(member)
        return lambda *arguments, **options: patiently(partial(whole, *arguments, **options))

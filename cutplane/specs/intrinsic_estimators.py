"""The estimators of intrinsic dimension by name, and how each uses k."""

from collections.abc import Callable
from dataclasses import dataclass

from cutplane.errors import InputError


@dataclass(frozen=True)
class Usage:
    """`default_k` is None for an estimator without a k. `neighbours` says how many it reads for a given k.

    One that is `anchors_only` takes the anchors as its whole sample, and sees no other point.
    """

    default_k: int | None = None
    least_k: int = 2
    neighbours: Callable[[int], int] = lambda k: k
    anchors_only: bool = False


USAGE = {
    "mle": Usage(20),
    "twonn": Usage(neighbours=lambda _: 2),
    "geomle": Usage(40, least_k=8, neighbours=lambda k: 2 * k + 10),
    "geodesic": Usage(7, anchors_only=True),
    "gride": Usage(20),
    "mind-ml": Usage(20, neighbours=lambda k: k + 1),
    "mom": Usage(100, least_k=3),
    "tle": Usage(20, least_k=3),
    "mada": Usage(20, least_k=3),
    "correlation": Usage(20),
    "pca": Usage(anchors_only=True),
    "participation-ratio": Usage(anchors_only=True),
    "local-pca": Usage(100),
    "ess": Usage(100, least_k=3),
    "fisher-s": Usage(anchors_only=True),
    "danco": Usage(10, least_k=5, neighbours=lambda k: k + 1),
}


@dataclass(frozen=True)
class Request:
    """One estimator at one k, which is 0 if it has none."""

    estimator: str
    k: int = 0

    @property
    def neighbours(self) -> int:
        return USAGE[self.estimator].neighbours(self.k)

    @property
    def points_needed(self) -> int:
        return max(self.neighbours, 1) + 1

    def __str__(self) -> str:
        return f"{self.estimator}, k = {self.k}" if self.k else self.estimator


def checked_request(estimator: str, k: int | None, *, pope: bool) -> Request:
    """With the estimator's own k if none is given."""
    if estimator not in USAGE:
        raise InputError(f"There is no estimator {estimator!r}. Give `all`, or some of {', '.join(USAGE)}.")
    default = USAGE[estimator].default_k
    if default is None or k is None:
        return Request(estimator, default or 0)
    if k < least_k(estimator, pope=pope):
        raise InputError(f"{estimator} needs a k of at least {least_k(estimator, pope=pope)}, but one is {k}.")
    return Request(estimator, k)


def least_k(estimator: str, *, pope: bool) -> int:
    return USAGE[estimator].least_k + (pope and estimator == "mle")

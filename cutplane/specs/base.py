"""A spec declares an entry point's parameters once, for Python, the CLI, MLproject and the reference."""

import dataclasses
import os
import string
from typing import Any, ClassVar

import click

from cutplane.errors import InputError
from cutplane.specs.kinds import Several

BOOKKEEPING = ("seed", "experiment", "run_name")


def parameter(default: Any, kind: click.ParamType, help: str, *, unset: str = "auto", late: bool = False) -> Any:
    """A spec field. `unset` is how None is spelled in text, since MLproject needs a default for all.

    `late` marks one that a released version of its entry point lacked. See `Spec.identity`.
    """
    return dataclasses.field(default=default, metadata={"kind": kind, "help": help, "unset": unset, "late": late})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_text(field: dataclasses.Field[Any], value: Any) -> str:
    """The value as a user would type it. An object given through Python shows as its type."""
    if value is None:
        return str(field.metadata["unset"])
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        return ",".join(as_text(field, item) for item in value)
    if isinstance(value, str | int | float | os.PathLike):
        return str(value)
    return f"<{type(value).__name__}>"


def _tidied(field: dataclasses.Field[Any], text: str) -> str:
    """A list may be typed with spaces and a last comma."""
    return text.strip(string.whitespace + ",") if isinstance(field.metadata["kind"], Several) else text


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spec:
    """Accepts each parameter as text or as a Python value, and holds it converted and checked."""

    entry_point: ClassVar[str]

    @classmethod
    def fields(cls) -> list[dataclasses.Field[Any]]:
        """In the order users read them: the shared bookkeeping parameters, declared first, go last."""
        return sorted(dataclasses.fields(cls), key=lambda field: field.name in BOOKKEEPING)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is None or (isinstance(value, str) and _tidied(field, value) == as_text(field, field.default)):
                value = field.default
            else:
                try:
                    value = field.metadata["kind"].convert(value, None, None)
                except (click.BadParameter, TypeError, ValueError) as error:
                    raise InputError(f"Invalid {flag(field.name)}: {error}") from None
            object.__setattr__(self, field.name, value)
        self.check()

    def check(self) -> None:
        """Refuse combinations of parameters that make no sense together."""

    def refuse_unused(self, names: tuple[str, ...], reason: str) -> None:
        """A parameter that would be ignored is an error, so nobody believes it took effect."""
        for field in dataclasses.fields(self):
            if field.name in names and getattr(self, field.name) != field.default:
                raise InputError(f"{flag(field.name)} has no effect {reason}. Leave it out.")

    def as_text(self) -> dict[str, str]:
        return {field.name: as_text(field, getattr(self, field.name)) for field in dataclasses.fields(self)}

    def changed(self) -> dict[str, str]:
        """The text of the parameters that differ from their defaults."""
        fields = dataclasses.fields(self)
        return {f.name: text for f in fields if (text := as_text(f, getattr(self, f.name))) != as_text(f, f.default)}

    def identity(self) -> dict[str, str]:
        """The text by which stored work is found again. A late parameter counts only once set, so old keys hold."""
        unused = {f.name for f in dataclasses.fields(self) if f.metadata["late"] and getattr(self, f.name) == f.default}
        return {name: text for name, text in self.as_text().items() if name not in unused}

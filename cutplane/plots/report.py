"""One HTML page with its figures inside it and no script, which the MLflow UI can show."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources

import jinja2
from matplotlib.figure import Figure

DOTS_AN_INCH = 120


@dataclass(frozen=True)
class Picture:
    caption: str
    png: bytes

    @classmethod
    def of(cls, caption: str, figure: Figure) -> "Picture":
        figure.savefig(stream := io.BytesIO(), format="png", dpi=DOTS_AN_INCH)
        return cls(caption, stream.getvalue())

    @property
    def uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


@dataclass(frozen=True)
class Table:
    """A cell under the header `verdict` is coloured by its text."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


def number_text(number: float) -> str:
    return f"{number:.0f}" if 100 <= abs(number) < 1e7 else f"{number:#.3g}"


def interval_text(value: float | None, low: float | None, high: float | None) -> str:
    if value is None:
        return "none"
    return number_text(value) + ("" if low is None or high is None else f" ({number_text(low)} to {number_text(high)})")


def report_page(title: str, lead: Sequence[str], warnings: Sequence[str], parts: Sequence[Picture | Table]) -> str:
    source = resources.files("cutplane.plots").joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return template.render(title=title, lead=lead, warnings=warnings, parts=parts)

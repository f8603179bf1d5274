"""What a study file may say. Parameter values stay text here, and the specs convert them."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, model_validator

FORMAT_VERSION = 1

Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Settings = dict[str, str | list[str]]
# The rows of the tidy table whose columns have one of these values.
Selection = dict[str, Names]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Step(Section):
    """Any other key is a parameter of the entry point. An axis is values, a range, or settings by label."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: Settings = Field(init=False)

    run: Literal["train", "probe", "robustness", "intrinsic"]
    source: str | None = Field(None, alias="from")
    grid: dict[str, Names | dict[str, Settings]] = Field(default_factory=dict)


class Crossing(Section):
    """The value of the axis `along` at which the metric `of` first reaches a level."""

    of: str
    along: str
    reaches: FiniteFloat


class Figure(Section):
    """`y` against `x`, which is an axis, `metric` or a metric's name. Or an `artifact` of one of the tasks."""

    caption: str = ""
    x: str | None = None
    y: Names = Field(default_factory=list)
    series: str | None = None
    panels: str | None = None
    where: Selection = Field(default_factory=dict)
    overlay: Literal["codimensions", "diagonal"] | None = None
    artifact: Annotated[str, Field(pattern=r"^[\w-]+\.png$")] | None = None

    @model_validator(mode="after")
    def _has_a_subject(self) -> Self:
        if (self.x is None or not self.y) if self.artifact is None else (self.x or self.y):
            raise ValueError("give both `x` and `y`, or else `artifact`")
        return self


class Claim(Section):
    """The level of `y`, or its `ratio`, `trend` or `correlation`, is said to lie `above` or `below` a number."""

    text: str
    y: str
    where: Selection = Field(default_factory=dict)
    by: str | None = None
    ratio: tuple[Selection, Selection] | None = None
    trend: str | None = None
    correlation: str | None = None
    above: FiniteFloat | None = None
    below: FiniteFloat | None = None

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if sum(test is not None for test in (self.ratio, self.trend, self.correlation)) > 1:
            raise ValueError("give at most one of `ratio`, `trend` and `correlation`")
        if self.above is None and self.below is None:
            raise ValueError("give `above`, `below` or both")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError("`above` must be less than `below`")
        return self


class Study(Section):
    """A study at one scale."""

    version: int = FORMAT_VERSION
    title: str = ""
    note: str = ""
    steps: dict[str, Step] = Field(min_length=1)
    crossings: dict[str, Crossing] = Field(default_factory=dict)
    figures: list[Figure] = Field(default_factory=list)
    claims: list[Claim] = Field(default_factory=list)

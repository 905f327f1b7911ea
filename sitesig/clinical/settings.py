"""What a study says about its tables: which columns identify things, and how outcomes are defined."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from sitesig.settings import Settings

MOST_CLASSES = 20

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def _as_texts(given: Any) -> Any:
    """One value stands for a list of one, and a class such as 0 is text like any other."""
    values = given if isinstance(given, list | tuple) else [given]
    return [str(value) if isinstance(value, int | float) else value for value in values]


Classes = Annotated[tuple[Name, ...], BeforeValidator(_as_texts)]


class Columns(Settings):
    """Unset means a column of that name, or the one that a published layout uses."""

    patient: Name | None = None
    site: Name | None = None
    slide: Name | None = None
    mpp: Name | None = None


class Survival(Settings):
    """Whether an event came by `horizon`, which is in the unit of the `time` column."""

    time: Name
    event: Name
    horizon: float = Field(gt=0)
    event_values: Classes = ()


class Outcome(Settings):
    """A column taken as classes, or a definition of classes from it."""

    name: Name
    column: Name | None = None
    merge: dict[Name, Classes] = Field(default_factory=dict)
    keep: Classes = ()
    drop: Classes = ()
    bins: int | tuple[float, ...] | None = None
    survival: Survival | None = None

    @property
    def source_columns(self) -> tuple[str, ...]:
        if self.survival:
            return (self.survival.time, self.survival.event)
        return (self.column or self.name,)

    @model_validator(mode="before")
    @classmethod
    def _accept_a_bare_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @field_validator("bins")
    @classmethod
    def _check_bins(cls, bins: int | tuple[float, ...] | None) -> int | tuple[float, ...] | None:
        if isinstance(bins, int) and not 2 <= bins <= MOST_CLASSES:
            raise ValueError(
                f"a number of bins is from 2 to {MOST_CLASSES}; to cut at {bins}, write bins: [{bins}]"
            )
        if isinstance(bins, tuple) and (not bins or any(low >= high for low, high in pairwise(bins))):
            raise ValueError("list the cuts in rising order, such as [40, 60]")
        return bins

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.survival and (self.column or self.bins):
            raise ValueError(f"outcome '{self.name}' has 'survival', so it takes no 'column' or 'bins'")
        if self.keep and self.drop:
            raise ValueError(f"outcome '{self.name}' has both 'keep' and 'drop'; give one")
        return self


class Scores(Settings):
    """Columns of out-of-fold scores from the user's own model, by the kind of folds that it used."""

    standard: Name | None = None
    preserved: Name | None = None
    positive: Name | None = None  # the class that a high score means

    @property
    def columns(self) -> dict[str, str]:
        return {
            scheme: name
            for scheme, name in (("standard", self.standard), ("preserved", self.preserved))
            if name
        }

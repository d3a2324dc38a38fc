"""The preprocessing inside a model document."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from softmeans.schemas.columns import Distinct, Missing, Scale

FeatureType: TypeAlias = Literal[
    "number", "date", "datetime", "time", "periodic", "flag", "tag", "ordered", "category"
]


class Log(BaseModel):
    """A value becomes log(1 + |value − origin| / knee), with the sign of value − origin."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    origin: FiniteFloat
    knee: FiniteFloat = Field(gt=0)


def _is_unset(value: object) -> bool:
    return not value


class Part(BaseModel):
    """One of the features that a column gives: a tag, a vector's position, a cosine or a sine."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    column: str
    index: int = Field(ge=0)
    count: int = Field(ge=1)
    period: FiniteFloat | None = Field(None, gt=1e-100, exclude_if=_is_unset)
    tag: str | None = Field(None, exclude_if=_is_unset)
    separator: str | None = Field(None, min_length=1, exclude_if=_is_unset)


class Feature(BaseModel):
    """One column of a model. All but a category become the number (value − offset) × factor.

    A date's value is its days since 1970, and an ordered level's is its position in `levels`.
    A flag or a tag is 0 or 1. A value that wraps round is two features, its cosine and its sine.
    A mismatch of a category's levels adds factor² to a squared distance.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    type: FeatureType
    log: Log | None = Field(None, description="Applied to the value first.")
    offset: FiniteFloat = 0.0
    factor: FiniteFloat = Field(1.0, gt=0)
    levels: Annotated[list[str], Distinct] = []
    blanks: list[str] = Field([], description="Cells that mean no answer.", exclude_if=_is_unset)
    part: Part | None = Field(None, exclude_if=_is_unset)

    @property
    def wraps(self) -> bool:
        return self.type in ("time", "periodic")

    @property
    def source(self) -> str:
        """The column whose every cell it draws on. A vector's positions each stand alone."""
        return self.name if self.part is None or self.type == "number" else self.part.column

    def _suits_its_type(self) -> bool:
        part = self.part
        if part is None:
            fits = not self.wraps and self.type != "tag"
        else:
            wanted = (self.wraps, self.type == "tag")
            fits = (bool(part.period), bool(part.tag)) == wanted and part.index < part.count
            fits &= any(wanted) or self.type == "number"
        return fits and bool(self.levels) == (self.type in ("ordered", "category"))


class Encoding(BaseModel):
    """How a table's columns become the coordinates of a center."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    scale: Scale
    missing: Missing = "keep"
    drops_empty_rows: bool = Field(False, description="Whether a row needs a value to be placed.")
    row_length: FiniteFloat | None = Field(
        None, gt=0, description="Each row's numbers are brought to this length, after any logs."
    )
    features: list[Feature] = Field(min_length=1)
    reading: dict[str, str | bool] = Field(
        {},
        description="How the fitted file was read, which settles what a new one leaves open.",
        exclude_if=_is_unset,
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(set(self.names)) < len(self.features):
            raise ValueError("two features have the same name")
        for feature in self.features:
            if not feature._suits_its_type():
                raise ValueError(
                    f"the levels or part of {feature.name!r} do not suit a {feature.type}"
                )
        by_column: dict[str, list[tuple[int, Feature, Part]]] = {}
        for at, feature in enumerate(self.features):
            if feature.part:
                by_column.setdefault(feature.part.column, []).append((at, feature, feature.part))
        for column, found in by_column.items():
            first, wraps = found[0][0], found[0][1].wraps
            kinds = {(feature.type, part.count, part.period) for _, feature, part in found}
            places = [(at - first, part.index) for at, _, part in found]
            if len(kinds) > 1 or (wraps and places != [(0, 0), (1, 1)]):
                raise ValueError(f"the parts of {column!r} disagree, or lack a cosine or a sine")
        return self

    @property
    def row_scale(self) -> Scale | None:
        """The scale, if it is one that leaves no way back to the columns' own units."""
        return self.scale if self.scale in ("rows", "cosine") else None

    @property
    def names(self) -> list[str]:
        """The features in the order that users see."""
        return [feature.name for feature in self.features]

    def names_from(self, source: str) -> list[str]:
        return [feature.name for feature in self.features if feature.source == source]

    @property
    def numeric(self) -> list[Feature]:
        """The features that make up the first coordinates of a center, one each."""
        return [feature for feature in self.features if feature.type != "category"]

    @property
    def categorical(self) -> list[Feature]:
        """The features that make up the rest of a center, with a share for each level."""
        return [feature for feature in self.features if feature.type == "category"]

    @property
    def width(self) -> int:
        """The length of a center."""
        return len(self.numeric) + sum(len(feature.levels) for feature in self.categorical)

"""The preprocessing inside a model document."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from softmeans.schemas.columns import Distinct, Missing, Scale

FeatureType: TypeAlias = Literal["number", "date", "datetime", "ordered", "category"]


class Log(BaseModel):
    """A value becomes log(1 + |value − origin| / knee), with the sign of value − origin."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    origin: FiniteFloat
    knee: FiniteFloat = Field(gt=0)


class Feature(BaseModel):
    """One column of a model. All but a category become the number (value − offset) × factor.

    A date's value is its days since 1970, and an ordered level's is its position in `levels`.
    A mismatch of a category's levels adds factor² to a squared distance.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    type: FeatureType
    log: Log | None = Field(None, description="Applied to the value first.")
    offset: FiniteFloat = 0.0
    factor: FiniteFloat = Field(1.0, gt=0)
    levels: Annotated[list[str], Distinct] = []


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

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(set(self.names)) < len(self.features):
            raise ValueError("two features have the same name")
        for feature in self.features:
            if bool(feature.levels) != (feature.type in ("ordered", "category")):
                raise ValueError(f"the levels of {feature.name!r} do not suit a {feature.type}")
        return self

    @property
    def row_scale(self) -> Scale | None:
        """The scale, if it is one that leaves no way back to the columns' own units."""
        return self.scale if self.scale in ("rows", "cosine") else None

    @property
    def names(self) -> list[str]:
        """The features in the order that users see."""
        return [feature.name for feature in self.features]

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

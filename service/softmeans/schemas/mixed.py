"""Mixed-attribute clustering: its request, result and model."""

import math
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from softmeans.schemas.fit import Auto, FuzzifiedRequest
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.result import MethodFields, Result, about
from softmeans_algorithms.mixed.fitting import DEFAULT_BALANCE, DEFAULT_EXPONENT
from softmeans_algorithms.mixed.space import Metric

Share = Annotated[FiniteFloat, Field(ge=0, le=1)]
WeightExponent = Annotated[FiniteFloat, Field(gt=1, le=10)]
WeightRule = Literal["auto", "equal", "published"]


class MixedRequest(FuzzifiedRequest):
    feature_weights: WeightRule | dict[str, Annotated[FiniteFloat, Field(ge=0)]] = Field(
        "auto",
        description='`"auto"` favours columns that are related to others or fall into groups; '
        '`"published"` is the paper\'s rule. Numbers by column are proportions, and 1 for a '
        "column that is not named.",
    )
    weight_exponent: WeightExponent = Field(
        DEFAULT_EXPONENT, description="A column's squared distance counts weight ^ this."
    )
    balance: Share | Auto = Field(
        DEFAULT_BALANCE,
        description="How much numbers, dates and ordered levels count; categories get the rest. "
        '`"auto"` learns it.',
    )
    attraction: Share = Field(
        0.0,
        description="How fully to apply the paper's learned attractors, which lengthen the "
        "distances to clusters with many rows and so even out their sizes.",
    )
    attractors: list[Annotated[FiniteFloat, Field(ge=1e-6, le=1e6)]] | None = Field(
        None,
        description="Fixed attractors, as proportions: each multiplies the squared distances to "
        "its cluster, so a smaller one reaches further.",
    )
    category_centers: Literal["shares", "mode"] = Field(
        "shares", description="Whether a center holds every level's share, or its commonest level."
    )

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        lopsided = self.balance != "auto" and not 0.01 <= self.balance <= 0.99
        if lopsided and self.feature_weights == "published":
            raise ValueError(
                '`feature_weights: "published"` would give all weight to the columns that this '
                "`balance` switches off. Give a balance from 0.01 to 0.99, or `exclude` them"
            )
        if self.attractors is None:
            return self
        if self.attraction:
            raise ValueError("give either `attractors` to fix them or `attraction` to learn them")
        count = len(self.initial_centers) if self.initial_centers else self.clusters
        if count != len(self.attractors):
            raise ValueError(
                f"`attractors` needs one number for each cluster, and has {len(self.attractors)}. "
                "Set `clusters` to match"
            )
        return self


class MixedParameters(MethodFields):
    balance: float


LISTED_SHARES = 100_000


class MixedFields(MethodFields):
    feature_weights: Annotated[dict[str, float], about("By column; they sum to 1.")]
    balance: Annotated[float, about("1 for a table of only numbers, 0 for only categories.")]
    attractors: Annotated[list[float], about("By cluster; they sum to 1.")]
    category_shares: Annotated[
        list[dict[str, dict[str, float]]],
        about(
            "For each cluster and each category column, the share of each level. "
            f"Past {LISTED_SHARES:,} shares in all, only the largest of each column are listed."
        ),
    ]


class MixedResult(Result, MixedFields):
    pass


class MixedModel(ModelDocument):
    takes_categories: ClassVar[bool] = True

    algorithm: Literal["mixed"]
    feature_weights: dict[str, Share]
    weight_exponent: WeightExponent
    balance: Share
    number_unit: FiniteFloat = Field(
        ge=1, le=2, description="The scaled gap that counts as much as a mismatch of levels."
    )
    attractors: list[Annotated[Share, Field(gt=0)]]

    @model_validator(mode="after")
    def _weights_fit_the_centers(self) -> Self:
        if self.feature_weights.keys() != set(self.encoding.names):
            raise ValueError("`feature_weights` must name exactly the features of `encoding`")
        if len(self.attractors) != self.clusters:
            raise ValueError(f"`attractors` must have {self.clusters} numbers")
        for name, shares in (
            ("feature_weights", self.metric.weights),
            ("attractors", self.attractors),
        ):
            if not math.isclose(sum(shares), 1, rel_tol=1e-3):
                raise ValueError(f"`{name}` must sum to 1")
        if self.metric.is_blind:
            raise ValueError("`feature_weights` and `balance` leave no column that counts")
        levels = self.centers[:, self.metric.numbers :]
        if ((levels < 0) | (levels > 1)).any():
            raise ValueError("the levels' shares in `scaled_centers` must lie between 0 and 1")
        return self

    @property
    def emphasis(self) -> dict[str, float]:
        heaviest, power = max(self.feature_weights.values()), self.weight_exponent / 2
        return {name: (weight / heaviest) ** power for name, weight in self.feature_weights.items()}

    @cached_property
    def metric(self) -> Metric:
        numeric = self.encoding.numeric
        weights = [self.feature_weights[each.name] for each in numeric + self.encoding.categorical]
        return Metric(
            np.array(weights), len(numeric), self.weight_exponent, self.balance, self.number_unit
        )

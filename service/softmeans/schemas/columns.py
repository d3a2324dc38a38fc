"""How a request chooses and types its columns, and how an answer says what became of them."""

from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat

from softmeans_algorithms.core.slivers import LeastShare

ColumnType: TypeAlias = Literal[
    "number",
    "date",
    "time",
    "category",
    "ordered",
    "flag",
    "tags",
    "vector",
    "fuzzy",
    "id",
    "text",
    "constant",
]
Scale: TypeAlias = Literal["auto", "standard", "range", "robust", "rows", "cosine", "none"]
Missing: TypeAlias = Literal["keep", "drop", "error"]


def level_text(value: object) -> object:
    """Spell a number or a boolean as a table spells it in a category. Leave all else alone."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, int | float) else value


def _without_repeats(names: list[str]) -> list[str]:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"{name!r} is listed twice")
        seen.add(name)
    return names


Distinct = AfterValidator(_without_repeats)
Level = Annotated[str, BeforeValidator(level_text, json_schema_input_type=str | float | bool)]


class Periodic(BaseModel):
    model_config = ConfigDict(extra="forbid")

    period: FiniteFloat = Field(gt=1e-100, description="After this much, the value wraps round.")


DeclaredType: TypeAlias = (
    Literal["number", "category", "date", "time", "flag", "tags", "vector", "id"]
    | Annotated[list[Level], Field(min_length=2), Distinct]
    | Periodic
)


class ColumnOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    scale: Scale = Field(
        "auto",
        description="How number columns are made comparable: as their values suggest, by standard "
        "deviation, by range, by interquartile range, by standardising each row (for profiles), by "
        "giving each row unit length, or not at all.",
    )
    transforms: dict[str, Literal["log", "none"]] = Field(
        default_factory=dict,
        description='By column, whether to take a log first. Overrules `scale: "auto"`.',
    )
    min_share: Literal["auto"] | Annotated[FiniteFloat, Field(ge=0, le=0.5)] = Field(
        "auto",
        description="The least share of the rows that a cluster may have. Rows too few for one "
        "are labelled, but pull on no center. 0 allows any.",
    )
    features: Annotated[list[str], Field(min_length=1), Distinct] | None = Field(
        None, description="The columns to cluster on. By default, all that can tell rows apart."
    )
    exclude: list[str] = Field(default_factory=list, description="Columns to leave out.")
    id_column: str | None = Field(
        None,
        description="The column that names the rows in downloads. By default, the first id "
        "column that has a different value in every row.",
    )
    weight_column: str | None = Field(
        None, description="A column of row weights. A weight of 2 counts the row twice."
    )
    column_types: dict[str, DeclaredType] = Field(
        default_factory=dict,
        description="Overrides how columns are read. A list gives a column's levels, lowest first, "
        'and `{"period": 24}` makes it wrap round. In a flag, a blank means no.',
    )
    missing: Missing = Field(
        "keep",
        description="What to do with a row that has blanks: place it by its other cells, drop "
        "it (its answers are null), or refuse the request.",
    )

    def least_share(self, rows: int) -> LeastShare:
        if self.min_share == "auto":
            return LeastShare.by_default(rows)
        return LeastShare(self.min_share, is_strict=True)


class ColumnReport(BaseModel):
    """How one column was read."""

    name: str
    type: ColumnType | Literal["periodic"]
    missing: int = Field(description="How many cells are blank.")
    used: bool
    reason: str | None = Field(None, description="Why the column is not used.")
    note: str | None = Field(None, description="Cells that did not fit the column's type.")
    transform: Literal["log"] | None = Field(None, description="What was done before scaling.")

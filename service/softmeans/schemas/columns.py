"""How a request chooses and types its columns, and how an answer says what became of them."""

from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

ColumnType: TypeAlias = Literal["number", "date", "category", "fuzzy", "id", "text", "constant"]
Scale: TypeAlias = Literal["standard", "range", "robust", "rows", "none"]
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
DeclaredType: TypeAlias = (
    Literal["number", "category", "date", "id"]
    | Annotated[list[Level], Field(min_length=2), Distinct]
)


class ColumnOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    scale: Scale = Field(
        "standard",
        description="How number columns are made comparable: by standard deviation, by range, by "
        "interquartile range, by standardising each row (for profiles), or not at all.",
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
        description="Overrides how columns are read. A list gives a column's levels, lowest first.",
    )
    missing: Missing = Field(
        "keep",
        description="What to do with a row that has blanks: place it by its other cells, drop "
        "it (its answers are null), or refuse the request.",
    )


class ColumnReport(BaseModel):
    """How one column was read."""

    name: str
    type: ColumnType | Literal["ordered"]
    missing: int = Field(description="How many cells are blank.")
    used: bool
    reason: str | None = Field(None, description="Why the column is not used.")
    note: str | None = Field(None, description="Cells that did not fit the column's type.")

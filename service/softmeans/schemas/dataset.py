"""A stored dataset, as users see it."""

from datetime import datetime

from pydantic import BaseModel, Field

from softmeans.schemas.columns import ColumnReport
from softmeans.schemas.result import Caution


class Dataset(BaseModel):
    id: str
    name: str = Field(description="The name of the uploaded file.")
    created_at: datetime
    rows: int
    columns: list[ColumnReport]
    warnings: list[Caution] = Field(description="What was assumed or mended in reading the file.")


class DatasetPage(BaseModel):
    items: list[Dataset] = Field(description="Newest first.")
    next: str | None = Field(description="Send this as `after` to get the next page.")

"""Notices about a table."""

from dataclasses import dataclass

from algorithms.core.results import Notice


@dataclass(frozen=True)
class ColumnNotice(Notice):
    """About the cells of one column."""

    column: str

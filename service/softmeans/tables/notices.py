"""Notices about a table."""

from dataclasses import dataclass

from softmeans_algorithms.core.results import Notice


@dataclass(frozen=True)
class ColumnNotice(Notice):
    """About the cells of one column."""

    column: str

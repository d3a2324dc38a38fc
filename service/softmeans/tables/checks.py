"""What any table must satisfy, whichever door it comes by."""

from collections.abc import Iterable

from softmeans.errors import InvalidInputError, TooLargeError
from softmeans.limits import Limits
from softmeans.wording import quoted


def check_size(rows: int, columns: int, limits: Limits) -> None:
    if not rows or not columns:
        lacking = "columns" if rows else "rows"
        raise InvalidInputError.at(
            f"no_{lacking}",
            f"The table has no {lacking}. Send one row for each thing to cluster.",
            field="data",
        )
    check_limits(rows, columns, limits)


def check_limits(rows: int, columns: int, limits: Limits) -> None:
    """Either count may be a lower bound, from a file that has not been read to its end."""
    for noun, count, most in (
        ("rows", rows, limits.max_rows),
        ("columns", columns, limits.max_columns),
    ):
        if count > most:
            raise TooLargeError(
                f"too_many_{noun}",
                f"The table has more than {most:,} {noun}, which is the limit. Send fewer, or "
                f"raise SOFTMEANS_MAX_{noun.upper()}.",
            )


def check_names(names: Iterable[str]) -> None:
    for name in names:
        # polars would take such a name for a regular expression that selects columns.
        if name.startswith("^") and name.endswith("$"):
            raise InvalidInputError.at(
                "bad_column_name",
                f"A column's name may not both start with ^ and end with $. Rename {quoted(name)}.",
                column=name,
            )

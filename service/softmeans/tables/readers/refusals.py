"""Why a file is turned away."""

from softmeans.errors import InvalidInputError


def empty_file() -> InvalidInputError:
    return InvalidInputError.at(
        "empty_file", "The file is empty. Export the table again.", field="file"
    )


def not_a_table(what: str) -> InvalidInputError:
    return InvalidInputError.at(
        "not_a_table",
        f"The file is {what}. Send a table as CSV, xlsx, Parquet, Arrow, JSON, JSON Lines or npy.",
        field="file",
    )


def damaged(kind: str, fault: str = "truncated or damaged") -> InvalidInputError:
    return InvalidInputError.at(
        "damaged_file",
        f"The {kind} file is {fault}. Save it and send it again.",
        field="file",
    )

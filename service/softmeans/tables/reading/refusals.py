"""Why a file is turned away. Sizes are checked before the memory or time is spent."""

from softmeans.errors import InvalidInputError, TooLargeError
from softmeans.limits import Limits

# Small files may pack as tightly as they like.
_ALWAYS_UNPACKED = 128 << 20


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


def check_unpacked(size: int, packed_size: int, limits: Limits) -> None:
    if size > limits.max_unpacked_size:
        limit, setting = limits.max_unpacked_size.human_readable(), "MAX_UNPACKED_SIZE"
    elif size > max(_ALWAYS_UNPACKED, limits.max_compression_ratio * packed_size):
        limit, setting = f"{limits.max_compression_ratio} times its size", "MAX_COMPRESSION_RATIO"
    else:
        return
    raise TooLargeError(
        "unpacks_too_large",
        f"The file unpacks to more than {limit}, which is the limit. Send a smaller table, or "
        f"raise SOFTMEANS_{setting}.",
    )

"""Users' names, cells and numbers, cut to a size that suits a message."""

from collections.abc import Sequence

_LONGEST_QUOTE = 60
_MOST_LISTED = 12


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…")


def listed(values: Sequence[object], most: int = _MOST_LISTED) -> str:
    return joined([quoted(value) for value in values[:most]], len(values), most)


def joined(phrases: Sequence[str], total: int | None = None, most: int = _MOST_LISTED) -> str:
    """The first few phrases, and how many of `total` are not shown."""
    shown = phrases[:most]
    hidden = (len(phrases) if total is None else total) - len(shown)
    return ", ".join(shown) + (f" and {hidden:,} more" if hidden else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def figure(value: float | str) -> str:
    """About four digits of a number. A date or a level stays as it is."""
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"

"""Values as a reader wants to see them."""

import math

from softmeans.wording import short

_DIGITS = 3
_MOST_DIGITS = 15


def number(value: float | str | None, gap: float | None = None) -> str:
    """Three digits, or as many as it takes to show a difference of `gap`."""
    if value is None:
        return "–"
    if isinstance(value, str):
        return short(value)
    reach = max(abs(value), gap or 0)
    if not value or not 1e-4 <= reach < 10**_MOST_DIGITS:
        return f"{value:z.{_DIGITS}g}".replace("-", "−")
    places = _DIGITS - 1 - math.floor(math.log10(reach))
    if gap:
        places = min(max(places, 1 - math.floor(math.log10(gap))), places + _MOST_DIGITS - _DIGITS)
    places = 0 if isinstance(value, int) else max(places, 0)
    return f"{value:z,.{places}f}".replace("-", "−")


def exact(value: float | str | list[float | str]) -> str:
    """A value or a range that the user gave, with all its digits."""
    if isinstance(value, list):
        return " to ".join(map(exact, value))
    return short(value) if isinstance(value, str) else f"{value:,.12g}".replace("-", "−")

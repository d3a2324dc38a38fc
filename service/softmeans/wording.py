"""Users' names, cells and numbers, shortened for messages and reports."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import itemgetter
from os.path import commonprefix

_LONGEST_QUOTE = 60
_LONGEST_TEXT = 48
_LONGEST_LABEL = 36
_MOST_LISTED = 12
_DIGITS = 3
_MOST_DIGITS = 15
_LETTERS_AT_A_FORK = 14
_LAST_WORD = re.compile(r"[^\W_]{0,12}$")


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


def number(value: float | str | None, gap: float | None = None, years: bool = False) -> str:
    """Three digits, or as many as it takes to show a difference of `gap`. A year is whole."""
    if value is None:
        return "–"
    if isinstance(value, str):
        return short(value)
    if years:
        return f"{value:.0f}"
    reach = max(abs(value), gap or 0)
    if not value or not 1e-4 <= reach < 10**_MOST_DIGITS:
        return f"{value:z.{_DIGITS}g}".replace("-", "−")
    places = _DIGITS - 1 - math.floor(math.log10(reach))
    if gap:
        places = min(max(places, 1 - math.floor(math.log10(gap))), places + _MOST_DIGITS - _DIGITS)
    places = 0 if isinstance(value, int) else max(places, 0)
    return f"{value:z,.{places}f}".replace("-", "−")


def exact(value: float | str | list[float | str | None]) -> str:
    """A value or a range that the user gave, with all its digits."""
    if isinstance(value, list):
        ends = [exact(end) for end in value if end is not None]
        bound = "at most " if value[0] is None else "at least " if value[1] is None else ""
        return bound + " to ".join(ends)
    if isinstance(value, bool):
        return str(value).lower()
    return short(value) if isinstance(value, str) else f"{value:,.12g}".replace("-", "−")


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:z,.0%}"


def short(text: object, longest: int = _LONGEST_TEXT) -> str:
    """Cut to length, without the control characters that an SVG file may not hold."""
    whole = str(text)
    shown = whole[:longest]
    if not shown.isprintable():
        shown = "".join(letter if letter.isprintable() else " " for letter in shown)
    return shown + "…" if len(whole) > longest else shown


class Labels:
    """Cuts long names short, so that each can still be told from the others."""

    def __init__(self, names: Iterable[str], in_full: dict[str, str] | None = None) -> None:
        """Each name that is cut is noted in `in_full`, under its label."""
        self._names, self._in_full = names, {} if in_full is None else in_full

    def __call__(self, name: str) -> str:
        if len(name) <= _LONGEST_LABEL:
            return short(name)
        label = self._abridged.get(name) or short(name, _LONGEST_LABEL)
        self._in_full[label] = name
        return label

    @cached_property
    def _abridged(self) -> dict[str, str]:
        return _abridged(self._names, _LONGEST_LABEL)


def _abridged(names: Iterable[str], longest: int) -> dict[str, str]:
    """Each name cut to about this length, keeping the places where it parts from the others."""
    forks_of = {}
    groups = [(sorted({"", *names}), [0])]
    while groups:
        group, forks = groups.pop()
        if len(group) > 1:
            fork = len(commonprefix(group))  # noqa: RUF071
            branches = itertools.groupby(group, itemgetter(slice(fork, fork + 1)))
            groups += [(list(branch), [*forks, fork]) for _, branch in branches]
        elif len(name := group[0]) > longest:
            forks_of[name] = forks
    # Of a question that many columns share, the last part may be enough.
    ends = {name: _around(name, forks[-1:], longest) for name, forks in forks_of.items()}
    uses = Counter(ends.values())
    return {
        name: end
        if uses[end] == 1 and forks_of[name][-1] > longest / 2
        else _around(name, forks_of[name], longest)
        for name, end in ends.items()
    }


def _around(name: str, forks: list[int], longest: int) -> str:
    """A few letters from the word at each fork, and from the last as many as there is room for."""
    text, end = "", 0
    for fork in forks:
        word = _LAST_WORD.search(name, max(fork - 12, 0), fork)
        start = word.start() if word else fork
        text += "…" if start > end else ""
        start, end = max(start, end), max(end, fork + _LETTERS_AT_A_FORK)
        text += name[start:end]
    room = max(longest - len(text), 0)
    return short(text + name[end:], len(text) + room)


def printable(value: object) -> str:
    """With control characters spelled out, so that users' text cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))

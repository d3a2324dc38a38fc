"""What words mean as fuzzy numbers: a request's own terms, and the ready-made scales.

Step k of a ready-made scale of n is the triangle [k − 1, k, k + 1], kept within 1 to n.
"""

from collections.abc import Collection, Iterable, Mapping

from softmeans.errors import InvalidInputError
from softmeans.schemas.linguistic import FuzzyColumns, Terms
from softmeans.tables.notation import Term, Vocabulary, looks_fuzzy, parse_cell, parts_of, plain
from softmeans.tables.ratings import FAMILIES
from softmeans.wording import quoted


def _triangles(wording: str) -> dict[str, list[float]]:
    steps = wording.split(", ")
    return {
        word: [max(step - 1, 1), step, min(step + 1, len(steps))]
        for step, words in enumerate(steps, 1)
        for word in words.split("/")
    }


SCALES = {
    f"{family}{steps}": _triangles(wording)
    for family, wordings in FAMILIES.items()
    for steps, wording in zip((5, 7), wordings, strict=True)
}


def steps_of(scale: str) -> int:
    return int(scale[-1])


def nearest_scale(words: Iterable[str]) -> str | None:
    """The scale with the most of these words, the shorter of equals; None if it lacks over half."""
    distinct = set(map(plain, words))
    if not distinct:
        return None
    name = max(SCALES, key=lambda name: len(distinct & SCALES[name].keys()))
    return name if len(distinct) <= 2 * len(distinct & SCALES[name].keys()) else None


def scales_for(words: Mapping[str, Collection[str]]) -> dict[str, str]:
    """A scale for each column that has one. A survey's questions of one family share theirs."""
    found = {column: name for column in words if (name := nearest_scale(words[column]))}
    longest = {name[:-1]: name for name in sorted(found.values())}
    return {column: longest[name[:-1]] for column, name in found.items()}


def is_worded(levels: Collection[str]) -> bool:
    """Whether a category's levels all belong to one ready-made scale."""
    name = nearest_scale(levels)
    return name is not None and all(plain(level) in SCALES[name] for level in levels)


def spelled_out(terms: str | Terms) -> Terms:
    return dict(SCALES[terms]) if isinstance(terms, str) else terms


def shared_vocabulary(options: FuzzyColumns) -> Vocabulary:
    words = _vocabulary(options.terms, "terms")
    for word in words:
        if parse_cell(word) and not looks_fuzzy(word):
            raise InvalidInputError.at(
                "number_as_term",
                f"`terms` defines the number {quoted(word)}, which could occur in any column. "
                "Define it for its own columns, in `column_terms`.",
                field="terms",
            )
    return words


def words_for(name: str, column_terms: Mapping[str, str | Terms], shared: Vocabulary) -> Vocabulary:
    return _vocabulary(column_terms[name], "column_terms") if name in column_terms else shared


def _vocabulary(terms: str | Terms | None, field: str) -> Vocabulary:
    words: dict[str, Term] = {}
    for word, cell in spelled_out(terms or {}).items():
        parts = parts_of(cell)
        if words.setdefault(plain(word), Term(word, parts)).parts != parts:
            detail = f"`{field}` defines {quoted(word)} twice, whatever its letter case. Keep one."
            raise InvalidInputError.at("repeated_term", detail, field=field)
    return words

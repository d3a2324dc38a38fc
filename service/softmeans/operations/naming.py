"""Clusters in words: a sentence for each, and a short name that no other has."""

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from softmeans.encoding.layout import holds_years, title_column, whole_range
from softmeans.schemas.encoding import Feature
from softmeans.schemas.result import ColumnSummary
from softmeans.tables.table import Table
from softmeans.wording import Labels, counted, number, percent, short
from softmeans_algorithms.analysis.profiles import SMALLEST_EFFECT
from softmeans_algorithms.core.arrays import Codes
from softmeans_algorithms.core.points import Points, sample_rows

Name: TypeAlias = dict[str, str]
"""The phrases of a name, each under the column that it speaks of, or else under ""."""

_TRAITS_IN_A_SENTENCE = 3
_TRAITS_IN_A_NAME = 2
_ROUNDS_OF_CONTRAST = 3
_LONGEST_EXAMPLE = 40
_VERY = 1.5  # Standard deviations.
_SOMEWHAT = 0.5
_SAMPLED_ROWS = 2_000
# How many times the usual distance from the middle sets a ring apart, or a core.
_FAR_OUT = 1.2

_WORD = re.compile(r"[^\W\d_]{3,24}")
_LETTERS_READ = 300
_KEYWORDS = 3
_FEWEST_MENTIONS = 3


def subject_of(cluster: int, size: int, rows: int) -> str:
    return f"Cluster {cluster} ({counted(size, 'row')}, {percent(size / rows)})"


class Wording:
    """Says traits in the words that suit their columns."""

    def __init__(
        self, table: Table, features: list[Feature], traits: list[list[ColumnSummary]]
    ) -> None:
        self._table = table
        self._features = {feature.name: feature for feature in features}
        self._label = Labels(itertools.chain(table.names, self._features))
        self._effects = defaultdict(list)
        for trait in itertools.chain(*traits):
            self._effects[trait["column"]].append(trait["effect"])

    def predicate(self, traits: list[ColumnSummary], reach: float | None) -> str:
        """`traits` come strongest first, and `reach` is from `reaches`."""
        if reach is not None:
            place = "around" if reach > 1 else "near"
            return f"lies {place} the middle, {reach:.1f} times as far out as is usual"
        if not traits:
            return "is close to the average on every column"
        *others, last = [self._clause(trait) for trait in traits[:_TRAITS_IN_A_SENTENCE]]
        return f"has {', '.join(others)}{' and ' if others else ''}{last}"

    def name(self, traits: list[ColumnSummary], reach: float | None) -> Name:
        if reach is not None:
            return {
                "": "outer" if reach > _FAR_OUT else "inner" if reach < 1 / _FAR_OUT else "midway"
            }
        marked = [each for each in traits[1:_TRAITS_IN_A_NAME] if abs(each["effect"]) >= _SOMEWHAT]
        phrases = {each["column"]: self.phrase(each) for each in traits[:1] + marked}
        return phrases or {"": "near the average"}

    def curve_name(self, low: ColumnSummary, high: ColumnSummary) -> Name:
        """By where it stands highest and lowest against the other rows."""
        if low["effect"] > 0 or high["effect"] < 0:
            return {"": f"{'high' if low['effect'] > 0 else 'low'} throughout"}
        return {
            step["column"]: f"{word} at {self._label(step['column'])}"
            for word, step in (("high", high), ("low", low))
        }

    def phrase(self, trait: ColumnSummary) -> str:
        """Such as "high income" or "plan: gold"."""
        column, value = trait["column"], trait["value"]
        label, level, share = self._label(column), self._level(trait), value
        if (feature := self._features[column]).wraps:
            return f"{label} around {_on_the_circle(value)}"
        if feature.type in ("flag", "tag"):
            return label if trait["effect"] > 0 else f"not {label}"
        if (
            level is None
            and isinstance(value, float)
            and whole_range(self._table, column) == (0, 1)
        ):
            level, share = ("1", value) if trait["effect"] > 0 else ("0", 1 - value)
        if level is not None:
            return f"{label}: {'often ' if isinstance(share, float) and share < 0.5 else ''}{level}"
        effect = trait["effect"]
        is_outdone = any(other * effect > 2 * effect**2 for other in self._effects[column])
        is_middling = abs(effect) < (_SOMEWHAT if is_outdone else SMALLEST_EFFECT)
        return f"{'middling' if is_middling else self._direction(trait)} {label}"

    def figures(self, traits: list[ColumnSummary]) -> list[str]:
        """One column in several clusters, with the digits that it takes to tell them apart."""
        column, values = traits[0]["column"], [trait["value"] for trait in traits]
        if traits[0]["level"] is not None or self._features[column].wraps:
            return [self.phrase(trait) for trait in traits]
        numbers = [value for value in values if isinstance(value, float)]
        gap = max(numbers, default=0) - min(numbers, default=0)
        if 1e-5 < gap < 1e15:
            # So coarse that clusters which hardly differ here are still namesakes.
            places = -math.floor(math.log10(gap / 4))
            commas = "" if holds_years(self._table, column) else ","
            style = f"z{commas}.{max(places, 0) if commas else 0}f"
            values = [
                format(round(each, places), style) if isinstance(each, float) else each
                for each in values
            ]
        return [f"{self._label(column)} near {number(each, gap)}" for each in values]

    def _clause(self, trait: ColumnSummary) -> str:
        label, effect = self._label(trait["column"]), abs(trait["effect"])
        value: Any = trait["value"]  # A share, a number or text, as `overall` is.
        overall: Any = trait["overall"]
        among = f"the {counted(trait['rows'], 'row')} with a value" if "rows" in trait else None
        if (level := self._level(trait)) is not None:
            share = f"{percent(value)} of {among or 'its rows'}"
            return f"{label} “{level}” in {share} ({percent(overall)} overall)"
        if (feature := self._features[trait["column"]]).wraps:
            return self.phrase(trait) + (f" in {among}" if among else "")
        if feature.type in ("flag", "tag"):
            subject = (
                f"{self._label(feature.source)} “{short(feature.part.tag)}”"
                if feature.part
                else f"{label} ticked"
            )
            share = f"{percent(value)} of {among or 'its rows'}"
            return f"{subject} in {share} ({percent(overall)} overall)"
        gap = None if isinstance(value, str) else abs(value - overall)
        years = holds_years(self._table, trait["column"])
        value, overall = number(value, gap, years), number(overall, gap, years)
        degree = "very " if effect >= _VERY else "somewhat " if effect < _SOMEWHAT else ""
        figures = f" ({value}{f' in {among},' if among else ''} against {overall} overall)"
        return f"{degree}{self._direction(trait)} {label}{'' if value == overall else figures}"

    def _direction(self, trait: ColumnSummary) -> str:
        column = trait["column"]
        timed = self._features[column].type in ("date", "datetime")
        words = ("early", "late") if timed or holds_years(self._table, column) else ("low", "high")
        return words[trait["effect"] > 0]

    def _level(self, trait: ColumnSummary) -> str | None:
        level = trait["level"]
        return level and Labels(self._features[trait["column"]].levels)(level)


def _on_the_circle(value: float | str | None) -> str:
    return value[:5] if isinstance(value, str) else number(value)  # To the minute.


def reaches(points: Points, labels: Codes, traits: list[list[ColumnSummary]]) -> dict[int, float]:
    """For rings and their core, whose means are all alike: how far out each one's rows lie, as a
    multiple of the usual distance from the mean row."""
    plain = [at for at, own in enumerate(traits) if not own or abs(own[0]["effect"]) < _SOMEWHAT]
    if len(plain) < 2 or not points.dimensions:
        return {}
    rows = np.arange(0, points.rows, 1 + points.rows // _SAMPLED_ROWS)
    numbers = np.nan_to_num(points.take(rows).numbers(), copy=False)
    radii = np.linalg.norm(numbers - numbers.mean(axis=0), axis=1)
    own = {cluster: radii[labels[rows] == cluster] for cluster in plain}
    found = {
        cluster: each.mean() / (radii.mean() or 1) for cluster, each in own.items() if len(each)
    }
    return found if max(found.values(), default=0) > _FAR_OUT else {}


def sentence(cluster: int, size: int, rows: int, predicate: str) -> str:
    if not size:
        return f"Cluster {cluster} has no rows of its own."
    return f"{subject_of(cluster, size, rows)} {predicate}."


def likenesses(
    table: Table, labels: Codes, typical: list[list[int]], id_column: str | None
) -> tuple[list[Name], list[str]]:
    """Names and predicates for clusters of vectors, whose coordinates mean nothing to a reader:
    from the words that mark their rows' text, and from their most typical row."""
    title = title_column(table)
    keywords = _keywords(table, title, labels) if title else {}
    names, predicates = [], []
    for cluster, rows in enumerate(typical):
        cell = table.cell(column, rows[0]) if rows and (column := title or id_column) else None
        example = f"“{short(cell, _LONGEST_EXAMPLE)}”" if cell else f"row {rows[0] if rows else ''}"
        words = ", ".join(keywords.get(cluster, ()))
        names.append({"": words or f"like {example}"})
        predicates.append(f"has rows like {example}" + (words and f", which often say {words}"))
    return names, predicates


def _keywords(table: Table, title: str, labels: Codes) -> dict[int, list[str]]:
    """Words that at least twice as many of a cluster's rows have as of the other rows."""
    rows = sample_rows(table.rows, _SAMPLED_ROWS, np.random.default_rng(0))
    texts = table.text(title).gather(rows).fill_null("").str.head(_LETTERS_READ).str.to_lowercase()
    sampled = labels[rows].tolist()
    mentions: dict[int, Counter[str]] = defaultdict(Counter)
    for label, text in zip(sampled, texts, strict=True):
        mentions[label].update(set(_WORD.findall(text)))
    sizes, everywhere = Counter(sampled), Counter[str]()
    for own in mentions.values():
        everywhere.update(own)

    keywords = {}
    for label, own in mentions.items():
        scores = {}
        for word, count in own.items():
            here = count / sizes[label]
            elsewhere = (everywhere[word] - count + 1) / (len(rows) - sizes[label] + 1)
            if count >= _FEWEST_MENTIONS and here >= 2 * elsewhere:
                scores[word] = here * math.log(here / elsewhere)
        keywords[label] = sorted(scores, key=lambda word: (-scores[word], word))[:_KEYWORDS]
    return keywords


def distinct_names(
    names: list[Name],
    given: Mapping[int, str],
    wording: Wording,
    contrast: Callable[[list[int]], list[ColumnSummary]],
) -> list[str]:
    """Namesakes also get the column on which they differ most, which `contrast` finds.

    Names in `given` are kept. Any that still coincide end in their cluster's number.
    """
    # "high age" alone would also describe the cluster of "high age, low income".
    fuller = {
        phrase: at for at, name in enumerate(names) if len(name) > 1 for phrase in name.values()
    }
    for cluster, name in enumerate(names):
        if (whole := ", ".join(name.values())) in fuller:
            trait = contrast([cluster, fuller[whole]])[0]
            name.setdefault(trait["column"], wording.phrase(trait))
    for _ in range(_ROUNDS_OF_CONTRAST):
        for group in _namesakes([frozenset(name.values()) for name in names]):
            traits = contrast(group)
            phrases = [wording.phrase(trait) for trait in traits]
            if len(set(phrases)) < len(group):
                phrases = wording.figures(traits)
            if len(set(phrases)) == 1:
                continue
            for cluster, trait, phrase in zip(group, traits, phrases, strict=True):
                names[cluster][trait["column"]] = phrase
    texts = [given.get(at) or ", ".join(name.values()) for at, name in enumerate(names)]
    while groups := _namesakes(texts):
        for cluster in (cluster for group in groups for cluster in group):
            texts[cluster] += f" ({cluster})"
    return texts


def _namesakes(names: Sequence[object]) -> list[list[int]]:
    groups = defaultdict(list)
    for cluster, name in enumerate(names):
        groups[name].append(cluster)
    return [group for group in groups.values() if len(group) > 1]

"""The wordings of rating scales, by which a column's levels are put in order."""

import re
from collections.abc import Collection
from functools import lru_cache

from softmeans.tables.notation import plain


def _bipolar(against: str, towards: str, strongest: str, middle: str) -> tuple[str, str]:
    def degrees(word: str, *adverbs: str) -> str:
        return "/".join(f"{adverb} {word}" for adverb in adverbs)

    low, high = (degrees(word, *strongest.split()) for word in (against, towards))
    less, more = (degrees(word, "somewhat", "slightly") for word in (against, towards))
    middle = f"neutral/{middle}/neither {towards} nor {against}/neither {against} nor {towards}"
    return (
        f"{low}, {against}, {middle}, {towards}, {high}",
        f"{low}, {against}, {less}, {middle}, {more}, {towards}, {high}",
    )


# Each family's five steps, then its seven. Slashes part the words for one step.
FAMILIES = {
    "level": (
        "very low, low, medium/moderate, high, very high",
        "very low, low, medium low/fairly low, medium/moderate, medium high/fairly high, high, "
        "very high",
    ),
    "agreement": _bipolar("disagree", "agree", "strongly", "undecided"),
    "satisfaction": _bipolar("dissatisfied", "satisfied", "very extremely", "undecided"),
    "likelihood": _bipolar("unlikely", "likely", "very extremely", "undecided"),
    "importance": _bipolar("unimportant", "important", "very extremely", "undecided"),
    "quality": (
        "very poor/very bad, poor/bad, fair/average, good, very good",
        "very poor/very bad, poor/bad, medium poor, fair/average, good, very good, excellent",
    ),
    "frequency": (
        "never, rarely/seldom, sometimes, often/frequently, always",
        "never, rarely/seldom, occasionally, sometimes, often/frequently, usually, always",
    ),
}


# These give an order only. They are not among the scales that a linguistic request can name.
_OTHERS = (
    "not at all, slightly/a little, moderately/somewhat, very/quite a bit/very much, extremely",
    "completely disagree/totally disagree, disagree/mostly disagree, neutral/neither, "
    "agree/mostly agree, completely agree/totally agree",
    "never, rarely/seldom/hardly ever, sometimes, often/usually, very often/almost always, always",
    "stimme überhaupt nicht zu/stimme gar nicht zu, stimme nicht zu, stimme eher nicht zu, "
    "neutral/teils teils/weder noch, stimme eher zu, stimme zu, "
    "stimme voll zu/stimme voll und ganz zu/stimme völlig zu",
    "trifft gar nicht zu/trifft überhaupt nicht zu, trifft nicht zu, trifft eher nicht zu, "
    "neutral/teils teils, trifft eher zu, trifft zu, trifft voll zu/trifft völlig zu",
    "sehr unzufrieden, unzufrieden/eher unzufrieden, neutral/teils teils, "
    "zufrieden/eher zufrieden, sehr zufrieden",
    "nie, selten, manchmal/gelegentlich, oft/häufig, immer",
    "pas du tout d'accord, pas d'accord/plutôt pas d'accord, neutre/ni d'accord ni pas d'accord, "
    "d'accord/plutôt d'accord, tout à fait d'accord",
    "très insatisfait, insatisfait, neutre, satisfait, très satisfait",
    "jamais, rarement, parfois, souvent, toujours",
    "totalmente en desacuerdo/muy en desacuerdo, en desacuerdo, "
    "neutral/ni de acuerdo ni en desacuerdo, de acuerdo, totalmente de acuerdo/muy de acuerdo",
    "muy insatisfecho, insatisfecho, neutral, satisfecho, muy satisfecho",
    "nunca, rara vez/casi nunca/raramente, a veces/às vezes, "
    "a menudo/casi siempre/frecuentemente/frequentemente, siempre/sempre",
    "discordo totalmente, discordo/discordo parcialmente, neutro/nem concordo nem discordo, "
    "concordo/concordo parcialmente, concordo totalmente",
    "非常不同意/很不同意, 不同意, 一般/中立, 同意, 非常同意/很同意",
    "非常不满意/很不满意, 不满意, 一般, 满意, 非常满意/很满意",
)
_NO_ANSWER = re.compile(
    r"(i )?(do ?n[o']?t|can ?n?[o']?t) (know|say|remember)\b.*|dk|(not |un)sure|no (opinion|answer)"
    r"|(not |in)applicable|does not apply|(i )?(prefer|would rather|rather) not\b.*|refused"
    r"|wei(ß|ss) (ich )?nicht|keine angabe|(je )?ne sai[st] pas|nsp|sans opinion|non concerné"
    r"|no (lo )?s(é|e|abe)\b.*|ns nc|no aplica|não sei|não se aplica|不知道|不清楚|不适用"
)
_NUMBERED = re.compile(r"([0-9]{1,2}) ?[-–=:.)(]? ?([^0-9]+?)\)?|([^0-9]+) \(([0-9]{1,2})\)")
_FEWEST_STEPS = 3
MOST_LEVELS = 30

_SCALES = [
    [step.split("/") for step in wording.split(", ")]
    for wording in (*(each for pair in FAMILIES.values() for each in pair), *_OTHERS)
]
_STEPS = [
    {word.casefold(): at for at, words in enumerate(scale) for word in words} for scale in _SCALES
]
_KNOWN = {word for steps in _STEPS for word in steps}


def any_known(levels: Collection[str]) -> bool:
    """A quick first test, since few categories are ratings."""
    return any(
        level[:1].isdigit() or level[-1:] == ")" or _key(level) in _KNOWN for level in levels
    )


def is_no_answer(cell: str) -> bool:
    return bool(_NO_ANSWER.fullmatch(_key(cell)))


def order_of(levels: Collection[str]) -> tuple[str, ...] | None:
    """Every step of the scale that these levels are on, lowest first and spelled as they are."""
    numbered = [_NUMBERED.fullmatch(level) for level in levels]
    if all(numbered):
        steps = {int(each[1] or each[4]): each[0] for each in numbered if each}
        known = sum(_key(each[2] or each[3]) in _KNOWN for each in numbered if each)
        is_scale = len(steps) == len(levels) >= _FEWEST_STEPS and known >= 2
        return tuple(steps[step] for step in sorted(steps)) if is_scale else None
    keys = {level.casefold(): _key(level) for level in levels}
    if len(keys) < _FEWEST_STEPS or not _KNOWN.issuperset(keys.values()):
        return None
    for scale, places in zip(_SCALES, _STEPS, strict=True):
        found = {places.get(_key(level), -1): level for level in levels}
        if -1 not in found and len(found) == len(keys):
            case = str.lower if all(map(str.islower, levels)) else str.capitalize
            return tuple(found.get(at) or case(words[0]) for at, words in enumerate(scale))
    return None


@lru_cache(1024)  # A survey's questions share their levels.
def _key(level: str) -> str:
    return plain(re.sub("[-/,]", " ", level.replace("’", "'"))).rstrip(".")

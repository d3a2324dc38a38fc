"""Elbows: the counts after which one more cluster stops helping.

With W the k-means scatter, the elbow at c is log(W[c−1] / W[c]) / log(W[c] / W[c+1]). Logs make it
blind to how much coarser structure lies above c, so 50 clusters stand out as clearly as 3.
"""

import math

import numpy as np

from softmeans_algorithms.analysis.hierarchy import Hierarchy
from softmeans_algorithms.core.monitor import Monitor

_SHARPEST = 1000.0
# One stray row, however far, must not outshine the groups among the rest.
_STEEPEST_FALL = 3.0
_MOST_CONTENDERS = 4
_ROUNDING = 1e-12
# Up to this many distinct rows, each repeated, are clusters; more are values on a grid.
_FEW_PATTERNS = 10


def find_elbows(tree: Hierarchy, counts: range, monitor: Monitor) -> dict[int, float]:
    """The elbow at each count. Those that could win are measured again after k-means."""
    pieces, rounding = len(tree.scatter), _ROUNDING * tree.scatter.item(0) + 1e-300
    levels = np.log(tree.scatter + rounding).tolist()
    falls = {count: levels[count - 2] - levels[count - 1] for count in range(2, pieces + 1)}
    # Scatter plunges as the distinct rows run out, whatever their structure.
    patterned = pieces <= _FEW_PATTERNS and tree.points.rows >= 2 * pieces
    last = pieces // 2 if tree.scatter[-1] <= rounding and not patterned else pieces
    elbows = {
        count: _ratio(falls[count], falls.get(count + 1, 0.0)) if count <= last else 1.0
        for count in counts
    }

    def polished_fall(count: int) -> float:
        before, after = (tree.cut(each).scatter + rounding for each in (count - 1, count))
        return math.log(before / after)

    # Ward's last merges are greedy, so one fall may only be making up for an earlier mistake.
    for count in sharpest(elbows):
        monitor.report("choosing")
        if count <= last and count < pieces:
            following = max(polished_fall(count + 1), falls[count + 1])
            elbows[count] = _ratio(polished_fall(count), following)
    return elbows


def sharpest(elbows: dict[int, float]) -> list[int]:
    """The counts that could win."""
    found = contenders({count: elbow - 1 for count, elbow in elbows.items()}, share=0.25)
    # Scaling can stretch two clusters side by side into stripes, which blunts their elbow.
    return list(dict.fromkeys([*found, min(elbows)]))


def contenders(merits: dict[int, float], share: float) -> list[int]:
    """The count of most merit, then the few that have over `share` as much."""
    best, *others = sorted(merits, key=lambda count: -merits[count])[:_MOST_CONTENDERS]
    return [best, *(count for count in others if merits[count] > share * merits[best])]


def _ratio(fall: float, following: float) -> float:
    return min(min(max(fall, 0.0), _STEEPEST_FALL) / max(following, _ROUNDING), _SHARPEST)

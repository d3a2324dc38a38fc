"""Choosing the number of clusters."""

from dataclasses import dataclass, replace

import numpy as np

from algorithms.analysis.hierarchy import Hierarchy, hierarchy
from algorithms.analysis.structure import has_structure
from algorithms.analysis.validity import Validity, validity_of
from algorithms.core.arrays import Floats
from algorithms.core.descent import descend
from algorithms.core.fitting import Start, solve
from algorithms.core.monitor import Monitor
from algorithms.core.options import FitOptions
from algorithms.core.points import Points
from algorithms.core.results import Notice
from algorithms.core.space import Space
from algorithms.core.starts import TooFewRowsError

MOST_AUTOMATIC_CLUSTERS = 64
_ROWS_A_CLUSTER = 8
_SMALL_TABLE_CLUSTERS = 8
_LEAST_PIECES = 24
# Up to this many distinct rows, each much repeated, are clusters; more are values on a grid.
_FEW_PATTERNS = 10
_SHARPEST_ELBOW = 1000.0
_CONTENDERS = 3
# Random tables reach an elbow of about 4, so a sharper one needs no test against them.
_BEYOND_DOUBT = 6.0
_MODEST_COUNTS = 5
_ROUGH_TOLERANCE = 1e-3
_ROUGH_ITERATIONS = 50


@dataclass(frozen=True)
class Candidate(Validity):
    clusters: int
    elbow: float
    score: float


@dataclass(frozen=True)
class Selection:
    clusters: int
    centers: Floats  # To start the fit from.
    counts: range  # Those considered.
    elbows: list[float]  # One for each of the counts.
    candidates: list[Candidate]  # The counts that were also fitted, ascending.
    rows: int
    fuzzifier: float
    clear_structure: bool
    notices: tuple[Notice, ...]


def automatic_counts(rows: int) -> range:
    most = max(2, rows // _ROWS_A_CLUSTER, min(rows // 2, _SMALL_TABLE_CLUSTERS))
    return range(2, min(most, MOST_AUTOMATIC_CLUSTERS) + 1)


def choose_count(
    points: Points, counts: range | None, options: FitOptions, monitor: Monitor
) -> Selection:
    """Pick the count with the best (elbow − 1) × fuzzy silhouette. Counts start at 2 or more.

    Every count in a given range is fitted; by default only the contenders and their neighbours.
    Of the options, the fuzzifier and the seed are used.
    """
    rng, asked = np.random.default_rng(options.seed), counts or automatic_counts(points.rows)
    space, tree = _survey(Space(points), asked, rng, monitor)
    considered = range(asked[0], min(asked[-1], len(tree.scatter)) + 1)
    elbows = dict(zip(considered, _elbows(tree, space.points.rows, considered), strict=True))
    sharpest = sorted(considered, key=lambda count: -elbows[count])
    trials = _Trials(space, tree, elbows, sharpest[0], options, monitor)

    rivals = [each for each in sharpest if 2 * (elbows[each] - 1) >= elbows[sharpest[0]] - 1]
    trials.fit(sharpest if counts else rivals[:_CONTENDERS])
    chosen = max(trials.candidates.values(), key=lambda each: (each.score, -each.clusters)).clusters
    clear = (
        elbows[chosen] > _BEYOND_DOUBT
        or monitor.out_of_time
        or has_structure(space.points, tree.centers(chosen), rng, monitor)
    )
    if not clear:
        chosen = max(considered[:_MODEST_COUNTS], key=elbows.__getitem__)
    trials.fit([each for each in (chosen, chosen - 1, chosen + 1, chosen + 2) if each in elbows])
    return Selection(
        clusters=chosen,
        centers=trials.centers[chosen] if chosen in trials.centers else tree.centers(chosen),
        counts=considered,
        elbows=list(elbows.values()),
        candidates=[trials.candidates[count] for count in sorted(trials.candidates)],
        rows=space.points.rows,
        fuzzifier=trials.fuzzifier,
        clear_structure=clear,
        notices=() if clear else (_no_structure(chosen),),
    )


def _survey(
    space: Space, counts: range, rng: np.random.Generator, monitor: Monitor
) -> tuple[Space, Hierarchy]:
    pieces = min(space.points.rows, max(_LEAST_PIECES, counts[-1] * 3 // 2))
    # All the rows are tried last, since a sample may have missed rare ones.
    for rows in (space.sampled(counts[-1], rng), space):
        tree = hierarchy(rows.points, pieces, rng, monitor)
        if len(tree.scatter) >= counts[0]:
            return rows, tree
    raise TooFewRowsError(counts[0], len(tree.scatter))


def _elbows(tree: Hierarchy, rows: int, counts: range) -> list[float]:
    """By how many times the fall in log scatter up to each count exceeds the fall after it."""
    scatter, pieces = tree.scatter, len(tree.scatter)
    rounding = 1e-12 * scatter[0]
    falls = np.append(-np.diff(np.log(scatter + rounding)), 0)
    elbows = np.minimum(falls[:-1] / np.maximum(falls[1:], 1e-300), _SHARPEST_ELBOW)
    if scatter[-1] <= rounding and (pieces > _FEW_PATTERNS or rows < 2 * pieces):
        # Scatter plunges as the distinct rows run out, whatever their structure.
        elbows[max(pieces // 2 - 1, 0) :] = 1
    found: list[float] = elbows[counts[0] - 2 : counts[-1] - 1].tolist()
    return found


class _Trials:
    """Rough fits that start from the hierarchy, all at the fuzzifier that suits the first."""

    def __init__(
        self,
        space: Space,
        tree: Hierarchy,
        elbows: dict[int, float],
        first: int,
        options: FitOptions,
        monitor: Monitor,
    ) -> None:
        self._space, self._tree, self._elbows, self._monitor = space, tree, elbows, monitor
        self._options = replace(
            options, tolerance=_ROUGH_TOLERANCE, max_iterations=_ROUGH_ITERATIONS
        )
        solution = solve(space, Start(tree.centers(first), space, 1), self._options, monitor)
        self.fuzzifier = solution.fuzzifier
        self.centers = {first: solution.run.state}
        self.candidates = {first: self._judge(solution.run.state)}

    def fit(self, counts: list[int]) -> None:
        for count in counts:
            if count in self.candidates or self._monitor.out_of_time:
                continue
            start = self._tree.centers(count)
            run, merged = descend(
                self._space, start, self.fuzzifier, self._options, self._monitor, stage="choosing"
            )
            self.centers[count] = start if merged else run.state
            self.candidates[count] = self._judge(run.state)

    def _judge(self, centers: Floats) -> Candidate:
        assignment, _ = self._space.assign(centers, self.fuzzifier)
        indices = validity_of(self._space.points, centers, assignment, self.fuzzifier)
        elbow = self._elbows[len(centers)]
        score = (elbow - 1) * (indices.fuzzy_silhouette or 0.0)
        return Candidate(**vars(indices), clusters=len(centers), elbow=elbow, score=score)


def _no_structure(clusters: int) -> Notice:
    return Notice(
        "no_clear_structure",
        f"The data has no clear cluster structure: random data of the same spread divides about "
        f"as well. Treat the {clusters} clusters as a convenient split, not as natural groups.",
    )

"""Choosing the number of clusters."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from softmeans_algorithms.analysis.elbows import contenders, find_elbows, sharpest
from softmeans_algorithms.analysis.hierarchy import Cut, Hierarchy, hierarchy
from softmeans_algorithms.analysis.separation import CLEAR_SEPARATION
from softmeans_algorithms.analysis.structure import has_structure
from softmeans_algorithms.analysis.validity import Validity, validity
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.descent import descend
from softmeans_algorithms.core.fitting import Start, solve
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.core.starts import TooFewRowsError

MOST_AUTOMATIC_CLUSTERS = 64
_ROWS_A_CLUSTER = 8
_SMALL_TABLE_CLUSTERS = 8
_AMPLE_ROWS_A_CLUSTER = 256
# Random tables reach an elbow of about 4, so a sharper one needs no test against them.
_BEYOND_DOUBT = 6.0
_REAL_GAP = 4.2  # Halves of a uniform box are separated by 3.5.
MODEST_COUNTS = 5  # How many of the smallest counts suit data with no clear structure.
_NEIGHBOURHOOD = 3
_ROUGH_TOLERANCE = 1e-2
_ROUGH_ITERATIONS = 15


@dataclass(frozen=True)
class Candidate(Validity):
    clusters: int
    elbow: float
    separation: float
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

    @property
    def best(self) -> Candidate:
        return max(self.candidates, key=lambda candidate: candidate.score)


def automatic_counts(rows: int) -> range:
    most = max(2, rows // _ROWS_A_CLUSTER, min(rows // 2, _SMALL_TABLE_CLUSTERS))
    return range(2, min(most, MOST_AUTOMATIC_CLUSTERS) + 1)


def choose_count(
    points: Points, counts: range | None, options: FitOptions, monitor: Monitor
) -> Selection:
    """Pick the count with the best (elbow − 1) × (separation / 6)² × fuzzy silhouette.

    Every count in a given range is fitted; by default only the contenders and their neighbours.
    Of the options, the fuzzifier and the seed are used.
    """
    rng, asked = np.random.default_rng(options.seed), counts or automatic_counts(points.rows)
    space, tree = _survey(Space(points), asked, rng, monitor)
    considered = range(asked[0], min(asked[-1], len(tree.scatter)) + 1)
    elbows = find_elbows(tree, considered, monitor)

    def promising(counts: Sequence[int]) -> list[int]:
        # Silhouettes, which take a fit, differ too little to save a count with half the promise.
        return contenders({each: _promise(elbows[each], tree.cut(each)) for each in counts}, 0.5)

    rivals = promising(sharpest(elbows))
    trials = _Trials(space, tree, elbows, rivals[0], options, monitor)
    trials.fit([*rivals, *considered] if counts else rivals)
    chosen = max(trials.candidates.values(), key=lambda each: (each.score, -each.clusters)).clusters
    clear = (
        elbows[chosen] > _BEYOND_DOUBT
        or monitor.out_of_time
        or has_structure(space.points, tree.cut(chosen).centers, rng, monitor)
    )
    if not clear:
        chosen = promising(considered[:MODEST_COUNTS])[0]
    trials.fit(sorted(considered, key=lambda count: abs(count - chosen))[:_NEIGHBOURHOOD])
    return Selection(
        clusters=chosen,
        centers=trials.centers.get(chosen, tree.cut(chosen).centers),
        counts=considered,
        elbows=list(elbows.values()),
        candidates=[trials.candidates[count] for count in sorted(trials.candidates)],
        rows=space.points.rows,
        fuzzifier=trials.fuzzifier,
        clear_structure=clear,
        notices=() if clear else (_no_structure(chosen),),
    )


def choose_among(
    views: Iterable[Points], counts: range | None, options: FitOptions, monitor: Monitor
) -> Selection | None:
    """The best search among some rows and reshaped views of them; None if all have too few."""
    searches: list[Selection] = []
    for view in views:
        with suppress(TooFewRowsError):
            found = choose_count(view, counts, options, monitor)
            # Reshaping can flatter random data, but it opens no gaps in it.
            if not searches or found.best.separation > _REAL_GAP:
                searches.append(found)
    return max(searches, key=lambda each: (each.clear_structure, each.best.score), default=None)


def _survey(
    space: Space, counts: range, rng: np.random.Generator, monitor: Monitor
) -> tuple[Space, Hierarchy]:
    sample = space.sampled(counts[-1], rng)
    if sample.points.rows > _AMPLE_ROWS_A_CLUSTER * counts[-1]:
        sample = sample.sampled(counts[-1], rng)
    # All the rows are tried last, since a sample may have missed rare ones.
    for rows in (sample, space):
        tree = hierarchy(rows.points, counts[-1], rng, monitor)
        if len(tree.scatter) >= counts[0]:
            return rows, tree
    raise TooFewRowsError(counts[0], len(tree.scatter))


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
        solution = solve(space, Start(tree.cut(first).centers, space, 1), self._options, monitor)
        self.fuzzifier = solution.fuzzifier
        self.centers = {first: solution.run.state}
        self.candidates = {first: self._judge(solution.run.state)}

    def fit(self, counts: list[int]) -> None:
        for count in counts:
            if count in self.candidates or self._monitor.out_of_time:
                continue
            start = self._tree.cut(count).centers
            run, merged = descend(
                self._space, start, self.fuzzifier, self._options, self._monitor, stage="choosing"
            )
            self.centers[count] = start if merged else run.state
            self.candidates[count] = self._judge(run.state)

    def _judge(self, centers: Floats) -> Candidate:
        assignment, _ = self._space.assign(centers, self.fuzzifier)
        indices = validity(self._space.points, centers, assignment, self.fuzzifier)
        count = len(centers)
        elbow, cut = self._elbows[count], self._tree.cut(count)
        score = _promise(elbow, cut) * (indices.fuzzy_silhouette or 0.0)
        return Candidate(
            **vars(indices), clusters=count, elbow=elbow, separation=cut.separation, score=score
        )


def _promise(elbow: float, cut: Cut) -> float:
    return max(elbow - 1, 0) * (cut.separation / CLEAR_SEPARATION) ** 2


def _no_structure(clusters: int) -> Notice:
    return Notice(
        "no_clear_structure",
        f"The data has no clear cluster structure: random data of the same spread divides about "
        f"as well. Treat the {clusters} clusters as a convenient split, not as natural groups.",
    )

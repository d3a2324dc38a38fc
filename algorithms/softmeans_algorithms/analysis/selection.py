"""Chooses the number of clusters by elbow, separation and fuzzy silhouette.

With W the k-means scatter, the elbow at c is log(W[c−1] / W[c]) / log(W[c] / W[c+1]). Logs make it
blind to how much coarser structure lies above c, so 50 clusters stand out as clearly as 3.

The gap statistic (Tibshirani, Walther and Hastie, 2001) tests whether there are clusters at all.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from softmeans_algorithms.analysis.validity import Validity, validity
from softmeans_algorithms.analysis.ward import CLEAR_SEPARATION, Cut, Hierarchy, hierarchy
from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.fitting import Start, converge, solve
from softmeans_algorithms.core.kmeans import TooFewRowsError
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.core.space import Space, mean_center
from softmeans_algorithms.core.updates import HARD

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

_SHARPEST = 1000.0
# One stray row, however far, must not outshine the groups among the rest.
_STEEPEST_FALL = 3.0
_MOST_CONTENDERS = 4
_ROUNDING = 1e-12
# Up to this many distinct rows, each repeated, are clusters; more are values on a grid.
_FEW_PATTERNS = 10

_MOST_DRAWS = 4
# By chance alone, data beats random data by up to about _LUCK + _SAMPLING_ERROR / √rows: the first
# for the local optima of k-means. Both were set by simulating uniform and Gaussian tables.
_LUCK = 0.07
_SAMPLING_ERROR = 3.0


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
    space, tree = _sampled_hierarchy(Space(points), asked, rng, monitor)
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


def _sampled_hierarchy(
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
            run, merged = converge(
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


def find_elbows(tree: Hierarchy, counts: range, monitor: Monitor) -> dict[int, float]:
    """The elbow at each count. Those that could win are measured again after k-means."""
    leaves, rounding = len(tree.scatter), _ROUNDING * tree.scatter.item(0) + 1e-300
    levels = np.log(tree.scatter + rounding).tolist()
    falls = {count: levels[count - 2] - levels[count - 1] for count in range(2, leaves + 1)}
    # Scatter plunges as the distinct rows run out, whatever their structure.
    patterned = leaves <= _FEW_PATTERNS and tree.points.rows >= 2 * leaves
    last = leaves // 2 if tree.scatter[-1] <= rounding and not patterned else leaves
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
        if count <= last and count < leaves:
            following = max(polished_fall(count + 1), falls[count + 1])
            elbows[count] = _ratio(polished_fall(count), following)
    return elbows


def sharpest(elbows: dict[int, float]) -> list[int]:
    """The counts that could win."""
    found = contenders({count: elbow - 1 for count, elbow in elbows.items()}, share=0.25)
    # Scaling can draw two clusters side by side into stripes, which blunts their elbow.
    return list(dict.fromkeys([*found, min(elbows)]))


def contenders(merits: dict[int, float], share: float) -> list[int]:
    """The count of most merit, then the few that have over `share` as much."""
    best, *others = sorted(merits, key=lambda count: -merits[count])[:_MOST_CONTENDERS]
    return [best, *(count for count in others if merits[count] > share * merits[best])]


def _ratio(fall: float, following: float) -> float:
    return min(min(max(fall, 0.0), _STEEPEST_FALL) / max(following, _ROUNDING), _SHARPEST)


def has_structure(
    points: Points, centers: Floats, rng: np.random.Generator, monitor: Monitor
) -> bool:
    """Whether these k-means centers beat those of both a Gaussian cloud and a uniform box.

    This is the gap statistic at one count. The cloud has the covariance of the numbers and the box
    has their variances. In both, each category is shuffled and the blanks stay where they are.
    """
    found = _contrast(points, centers)

    weights = points.row_weights()
    weights = weights / weights.max()
    numbers = points.numbers() - mean_center(points)[0, : points.dimensions]
    blanks = np.isnan(numbers)
    # Weighted, and with the variance that the blanks lack made up, these have the covariance.
    filled = np.maximum(weights @ ~blanks, 1e-300) / points.rows
    numbers = np.where(blanks, 0, numbers) * np.sqrt(weights[:, None] / filled)
    shape = np.asarray(np.linalg.qr(numbers, mode="r"))
    margin = _chance_gap(shape, rows=weights.sum() ** 2 / (weights @ weights))

    def random_contrast(draw: Callable[[Floats, int, np.random.Generator], Floats]) -> float:
        rows = rng.choice(points.rows, points.rows, p=weights / weights.sum())
        codes = points.codes[:, rows] if len(points.weights) else points.codes
        random = Points.from_columns(
            np.where(blanks, np.nan, draw(shape, points.rows, rng)).T,
            has_blanks=points.has_blanks,
            codes=rng.permuted(codes, axis=1),
            level_counts=np.diff(points.level_starts),
            code_weights=points.code_weights,
        )
        tree = hierarchy(random, len(centers), rng, monitor)
        return _contrast(random, tree.cut(min(len(centers), len(tree.scatter))).centers)

    for draw in (_gaussian, _uniform):
        gaps = [found - random_contrast(draw)]
        while len(gaps) < _MOST_DRAWS and 0 < fmean(gaps) < 2 * margin:  # Too close to call.
            gaps.append(found - random_contrast(draw))
        if not fmean(gaps) > margin:
            return False
    return True


def _contrast(points: Points, centers: Floats) -> float:
    """The log of the scatter between clusters over the scatter within them."""
    space = Space(points)
    total, within = (space.step(each, HARD).objective for each in (mean_center(points), centers))
    if min(within, total - within) <= 0:
        return math.inf if within <= 0 else -math.inf
    return math.log((total - within) / within)


def _chance_gap(shape: Floats, rows: float) -> float:
    """Chance counts for most when the numbers lie along one line, with nothing to average it."""
    variances = np.linalg.svd(shape, compute_uv=False) ** 2
    along_a_line = variances[0] / variances.sum() if variances.any() else 1.0
    return (_LUCK + _SAMPLING_ERROR / math.sqrt(rows)) * (1 + float(along_a_line)) / 2


def _gaussian(shape: Floats, rows: int, rng: np.random.Generator) -> Floats:
    # The covariance is matched exactly, since chance differences in it would swamp a small gap.
    noise = rng.standard_normal((rows, len(shape)))
    cloud: Floats = np.linalg.qr(noise - noise.mean(axis=0)).Q @ shape
    return cloud


def _uniform(shape: Floats, rows: int, rng: np.random.Generator) -> Floats:
    noise = rng.random((rows, shape.shape[1]))
    noise -= noise.mean(axis=0)
    box: Floats = noise * np.sqrt((shape**2).sum(axis=0) / (noise**2).sum(axis=0))
    return box

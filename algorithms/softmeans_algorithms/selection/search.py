"""Chooses the number of clusters, by one principle: cut where few rows lie.

Where the density dips between groups, they are apart, and the answer is the most groups that are.
Where it dips nowhere, or those groups hold others that overlap, the answer is the split that
best keeps neighbours together.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median_low
from typing import ClassVar, NamedTuple

import numpy as np

from softmeans_algorithms.analysis.validity import Validity, validity
from softmeans_algorithms.analysis.ward import Hierarchy, hierarchy, separation
from softmeans_algorithms.core.arrays import Indices
from softmeans_algorithms.core.fitting import Start, converge, solve
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.slivers import USUAL_SHARE, LeastShare
from softmeans_algorithms.core.space import Space
from softmeans_algorithms.selection.isosplit import borders, groups_in_views
from softmeans_algorithms.selection.sample import Sample, group_means, nearest_center, renumbered
from softmeans_algorithms.selection.structure import has_structure

MOST_AUTOMATIC_CLUSTERS = 128
_ROWS_A_CLUSTER, _ROWS_FOR_MORE = 8, 16
_SMALL_TABLE_CLUSTERS = 8
_MOST_WITHOUT_STRUCTURE = 6
_CONTENDERS = 4
_ALTERNATIVES = 3

# At an elbow this sharp the groups vouch for each other, so that shallower dips will do.
_SHARP_ELBOW, _MEDIAN_DIP = 1.6, 3.0
_SEPARATE = math.sqrt(12)  # In deviations: how far apart the halves of a uniform box are.
_BEYOND_CHANCE = 5.0  # A median depth that no search of random rows reaches.
_CLEARLY_MORE = 0.05  # In cohesion.
_SHARPEST_ELBOW = 1000.0
_ROUGH = FitOptions(2, tolerance=1e-2, max_iterations=15)


@dataclass(frozen=True)
class Candidate(Validity):
    clusters: int
    elbow: float
    separation: float
    score: float
    shares: list[float]


class Selection(NamedTuple):
    clusters: int
    apart: bool
    counts: range  # Those considered.
    elbows: list[float]  # One for each of the counts.
    candidates: list[Candidate]  # The counts that were also fitted, ascending.
    alternatives: list[Candidate]
    rows: int
    fuzzifier: float


@dataclass
class Search:
    """What can be learned of some points. Each finding is made when it is first asked for."""

    points: Points
    monitor: Monitor
    least: LeastShare = field(default_factory=LeastShare)  # For a group to count.
    most: int = 0  # The largest count that will be asked about, where that is above the usual.

    any_shape: ClassVar[bool] = False  # Whether the fit can follow long and slanted groups.

    def __post_init__(self) -> None:
        self._structure: dict[int, bool] = {}
        self._cuts: dict[int, Indices] = {}

    @cached_property
    def sample(self) -> Sample:
        points = self.points
        if self.least.share < USUAL_SHARE:
            # A coreset favours far rows, so it holds small groups that an even sample would miss.
            coreset = (
                Space(points).sampled(MOST_AUTOMATIC_CLUSTERS // 2, np.random.default_rng(0)).points
            )
            points = points if coreset is points else coreset._replace(weights=np.empty(0))
        sample = Sample(points, _ROWS_A_CLUSTER * self.most, self.monitor)
        # One far row would drag the mean of any group that it was put in.
        strays = sample.strays(int(self.least.share * len(sample)))
        if not strays.any():
            return sample
        return Sample(sample.points.take(np.flatnonzero(~strays)), len(sample), self.monitor)

    @property
    def automatic_counts(self) -> range:
        return self._counts_for(self.points.rows)

    def _counts_for(self, rows: int) -> range:
        """Wide rows have a larger sample, and so may have more clusters."""
        most = max(2, rows // _ROWS_A_CLUSTER, min(rows // 2, _SMALL_TABLE_CLUSTERS))
        more = 0 if self.sample.basis is None else len(self.sample) // _ROWS_FOR_MORE
        return range(2, min(most, max(MOST_AUTOMATIC_CLUSTERS, more)) + 1)

    def is_clear(self, clusters: int) -> bool:
        """Whether random rows would divide into that many clusters less well than these do."""
        return self._beats_chance(clusters) or (self.any_shape and self.apart is not None)

    def _beats_chance(self, clusters: int) -> bool:
        if clusters not in self._structure:
            self._structure[clusters] = has_structure(self.points, clusters, self.monitor)
        return self._structure[clusters]

    @cached_property
    def apart(self) -> Indices | None:
        """The sample's groups, if any are apart: the most that were found in any view."""
        sharpest = sorted(self._elbows, key=lambda count: -self._elbows[count])[:_CONTENDERS]
        found = [self.kmeans(count) for count in sharpest if self._is_sharp(count)]
        found += groups_in_views(self.sample, self.monitor, any_shape=self.any_shape)
        found = [*map(self._without_slivers, found)]
        if not (most := max(labels.max() for labels in found)):
            return None
        tied = [(self._median_dip(each), each) for each in found if each.max() == most]
        depth, best = max(tied, key=lambda pair: pair[0])
        return best if depth > _BEYOND_CHANCE or self._beats_chance(most + 1) else None

    def _is_sharp(self, count: int) -> bool:
        return (
            self._refined_elbow(count) > _SHARP_ELBOW
            and separation(Points.from_rows(self.sample.rows), self._tree.cut(count).centers)
            > _SEPARATE
            and self._median_dip(self.kmeans(count)) > _MEDIAN_DIP
        )

    def _median_dip(self, labels: Indices) -> float:
        found = borders(self.sample.rows, labels, self.sample.neighbors.nodes)
        return median_low([each.depth for each in found] or [0])

    def kmeans(self, clusters: int) -> Indices:
        """The sample's labels. There may be fewer clusters, if the distinct rows run out."""
        if clusters not in self._cuts:
            self.monitor.report("choosing")
            centers = self._tree.cut(min(clusters, len(self._tree.scatter))).centers
            self._cuts[clusters] = renumbered(nearest_center(self.sample.exact, centers))
        return self._cuts[clusters]

    def count(self, counts: range) -> int:
        """The best of these counts."""
        possible = range(counts[0], max(counts[0], min(counts[-1], len(self._tree.scatter))) + 1)
        best = self._most_cohesive(possible)
        apart = 0 if self.apart is None else int(self.apart.max()) + 1
        if 0 < apart <= possible[-1] and not (best > apart and self._refines_apart(best)):
            return max(apart, possible[0])
        if self.is_clear(best):
            return best
        return self._most_cohesive(possible[: _MOST_WITHOUT_STRUCTURE - 1])

    def selection(self, counts: range, fuzzifier: float | None, *, fit_all: bool) -> Selection:
        """The best count and its alternatives, with the indices of a rough fit of each."""
        chosen = self.count(counts)
        counts = range(counts[0], max(chosen, min(counts[-1], len(self._tree.scatter))) + 1)
        sides = [
            self._ranked(side)
            for side in (range(counts[0], chosen), range(chosen + 1, counts.stop))
        ]
        others = [*(side[0] for side in sides if side), *self._ranked(counts)]
        others = list(dict.fromkeys(each for each in others if each != chosen))[:_ALTERNATIVES]

        space = Space(Points.from_rows(self.sample.exact))
        apart = self.apart if self.apart is not None and self.apart.max() + 1 == chosen else None
        rough = replace(_ROUGH, clusters=chosen, fuzzifier=fuzzifier)
        start = Start(group_means(self.sample.exact, self.kmeans(chosen)), space, 1)
        rough = replace(rough, fuzzifier=solve(space, start, rough, self.monitor).fuzzifier)
        candidates = {}
        for count in dict.fromkeys([chosen, *others, *(counts if fit_all else ())]):
            if count == chosen or not self.monitor.out_of_time:
                labels = apart if count == chosen and apart is not None else self.kmeans(count)
                candidates[count] = self._candidate(space, count, labels, rough)
        return Selection(
            clusters=chosen,
            apart=apart is not None,
            counts=counts,
            elbows=[self._elbows.get(count, 1.0) for count in counts],
            candidates=[candidates[count] for count in sorted(candidates)],
            alternatives=[candidates[count] for count in sorted(others) if count in candidates],
            rows=len(self.sample),
            fuzzifier=rough.fuzzifier or 0.0,
        )

    def _candidate(self, space: Space, count: int, labels: Indices, rough: FitOptions) -> Candidate:
        start, fuzzifier = group_means(self.sample.exact, labels), rough.fuzzifier or 0.0
        centers = converge(space, start, fuzzifier, rough, self.monitor, stage="choosing").run.state
        indices = validity(space.points, centers, space.assign(centers, fuzzifier)[0], fuzzifier)
        return Candidate(
            **vars(indices),
            clusters=count,
            elbow=self._elbows.get(count, 1.0),
            separation=self._tree.cut(min(count, len(self._tree.scatter))).separation,
            score=self.sample.cohesion(labels),
            shares=(np.bincount(labels, minlength=count) / len(labels)).tolist(),
        )

    def _refines_apart(self, count: int) -> bool:
        """Whether this finer split is clearly more cohesive, and of groups that are not plain.

        A plain cloud in few columns can always be cut into parts that keep neighbours together.
        """
        apart, finer, sample = self.apart, self.kmeans(count), self.sample
        if apart is None or sample.cohesion(finer) < sample.cohesion(apart) + _CLEARLY_MORE:
            return False
        groups = [np.flatnonzero(apart == group) for group in range(apart.max() + 1)]
        parts = [int(np.sum(np.bincount(finer[rows]) * count > len(rows) / 2)) for rows in groups]
        return max(parts) > 1 and all(
            own == 1 or has_structure(sample.points.take(rows), own, self.monitor)
            for rows, own in zip(groups, parts, strict=True)
        )

    def _most_cohesive(self, counts: range) -> int:
        def merit(count: int) -> tuple[bool, float]:
            labels = self.kmeans(count)
            return self._without_slivers(labels).max() + 1 == count, self.sample.cohesion(labels)

        return max(sorted({counts[0], *self._ranked(counts)[:_CONTENDERS]}), key=merit)

    def _ranked(self, counts: range) -> list[int]:
        """By the cohesion of Ward's clusters, which is quick to measure for every count."""
        return sorted(counts, key=lambda count: -self._ward_cohesions.get(count, -1))

    @cached_property
    def _ward_cohesions(self) -> dict[int, float]:
        leaves = nearest_center(self.sample.exact, self._tree.leaves.means)
        cohesions = self.sample.merged_cohesions(leaves, self._tree.owners)
        return dict(enumerate(cohesions.tolist(), 1))

    def _without_slivers(self, labels: Indices) -> Indices:
        """The rows of groups that are too small to count join the nearest of the others."""
        sizes = np.bincount(labels)
        # Only a search among hundreds allows for them: flags would cut any table that finely.
        is_of_hundreds = self._largest_count > MOST_AUTOMATIC_CLUSTERS
        share = self.least.among(len(sizes)) if is_of_hundreds else self.least.share
        kept = np.flatnonzero(sizes >= min(share * len(labels), sizes.max()))
        if len(kept) == len(sizes):
            return labels
        nearest = kept[
            nearest_center(self.sample.exact, group_means(self.sample.exact, labels)[kept])
        ]
        return renumbered(np.where(np.isin(labels, kept), labels, nearest))

    @property
    def _largest_count(self) -> int:
        return max(self.most, self._counts_for(len(self.sample))[-1])

    @cached_property
    def _tree(self) -> Hierarchy:
        points = Points.from_rows(self.sample.exact)
        return hierarchy(points, self._largest_count, np.random.default_rng(0), self.monitor)

    @cached_property
    def _elbows(self) -> dict[int, float]:
        """How many times more, in logs, the last cluster cut the scatter than one more would."""
        scatter = self._tree.scatter
        return {
            count: self._elbow(*scatter[count - 2 : count + 1])
            for count in range(2, min(self._largest_count + 1, len(scatter)))
        }

    def _refined_elbow(self, count: int) -> float:
        """Ward's merges are greedy, so one fall may only be making up for an earlier mistake."""
        self._elbows[count] = self._elbow(
            *(self._tree.cut(count + step).scatter for step in (-1, 0, 1))
        )
        return self._elbows[count]

    def _elbow(self, before: float, at: float, after: float) -> float:
        rounding = 1e-12 * self._tree.scatter[0] + 1e-300
        fall = math.log((before + rounding) / (at + rounding))
        following = math.log((at + rounding) / (after + rounding))
        return min(max(fall, 0.0) / max(following, 1e-12), _SHARPEST_ELBOW)

"""Linguistic fuzzy c-means on a table of intervals, fuzzy numbers and words."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from softmeans.encoding import (
    Encoded,
    FuzzyEncoded,
    apply_fuzzy_encoding,
    arc_ends,
    as_polar,
    encode,
    named_shares,
    spelled_out,
    unscaled,
)
from softmeans.limits import Limits
from softmeans.methods.base import (
    Cost,
    Fitted,
    Fitter,
    Method,
    NewRows,
    Scored,
)
from softmeans.methods.weighting import weighted_as_mixed
from softmeans.schemas.encoding import Feature
from softmeans.schemas.linguistic import (
    CenterCuts,
    LinguisticFields,
    LinguisticModel,
    LinguisticParameters,
    LinguisticRequest,
    LinguisticResult,
)
from softmeans.schemas.result import Bounds
from softmeans.tables.table import Table
from softmeans.work import Task
from softmeans_algorithms.core.arrays import Codes, Indices
from softmeans_algorithms.core.blocks import MOST_BLOCKS
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Assignment, Partition
from softmeans_algorithms.core.space import mean_center
from softmeans_algorithms.linguistic import anchored, iterated
from softmeans_algorithms.linguistic.bounds import FuzzyPartition
from softmeans_algorithms.linguistic.coordinates import Embedded, Metric, assign, embed
from softmeans_algorithms.linguistic.cuts import Cuts, FuzzyCenters, FuzzyRows


class _Variant(NamedTuple):
    fit: Callable[[Embedded, FitOptions, Monitor], FuzzyPartition]
    partition: Callable[[Embedded, FitOptions, Monitor], Partition]  # The crisp answer alone.
    score: Callable[[FuzzyRows, Metric, FuzzyCenters, float], tuple[Assignment, Cuts]]
    usual_interval_passes: int


_VARIANTS = {
    "anchored": _Variant(anchored.fit, anchored.fit_anchors, anchored.score, 1),
    "iterated": _Variant(
        iterated.fit, lambda *given: iterated.fit(*given).partition, iterated.score, 30
    ),
}
_SECONDS_A_BOUND = 4e-9  # For one row, column, cluster and level.
_COPIES_OF_THE_CUTS = 100  # Arrays, and the lists and text that they become.


class LinguisticFitter(Fitter[LinguisticRequest]):
    @property
    def _fuzzy(self) -> FuzzyEncoded:
        assert self.encoded.fuzzy is not None
        return self.encoded.fuzzy

    def encode(self, task: Task[LinguisticRequest], limits: Limits) -> Encoded:
        encoded = encode(task.table, task.request, categories=True, limits=limits)
        return weighted_as_mixed(encoded)

    def cost(self, clusters: int) -> Cost:
        data, passes = self._fuzzy.data, _VARIANTS[self.request.method].usual_interval_passes
        rows, columns, levels = data.rows.rows, data.rows.dimensions, len(data.metric.levels)
        crisp, coordinates = super().cost(clusters), data.points.dimensions
        seconds = passes * rows * (columns + 4) * clusters * levels * _SECONDS_A_BOUND
        # Rows that were dropped are put back into a second copy of the bounds.
        matrices = 2 * levels * (1 if self.encoded.kept is None else 2)
        floats = rows * (matrices * clusters + 2 * (columns + clusters) + 3 * coordinates)
        floats += clusters * columns * (_COPIES_OF_THE_CUTS * levels + 4 * MOST_BLOCKS)
        return Cost(crisp.seconds * coordinates / columns + seconds, crisp.memory + 8 * floats)

    def search_points(self) -> Points:
        return self._fuzzy.data.points

    def fit(self, options: FitOptions, monitor: Monitor) -> Fitted:
        request, fuzzy, data = self.request, self._fuzzy, self._fuzzy.data
        if request.initial_centers is not None:
            # Given centers are positions. They start with the data's average shape.
            centers = mean_center(data.points).repeat(options.clusters, axis=0)
            centers[:, data.crisp] = options.initial_centers
            options = replace(options, initial_centers=centers)
        found = _VARIANTS[request.method].fit(data, options, monitor)

        levels = list(data.metric.levels)
        lowest, highest = found.bounds.objective.T.tolist()
        partition = replace(found.partition, centers=found.positions)
        fields = LinguisticFields(
            alpha_levels=levels,
            fuzzy_centers=self._in_own_units(found.centers.cuts),
            center_bounds=self._in_own_units(found.bounds.centers),
            objective_bounds=Bounds(lower=lowest, upper=highest),
        )
        if self.encoded.encoding.categorical:
            fields["category_shares"] = named_shares(self.encoded.encoding, found.positions)
        return Fitted(
            partition,
            self._model(partition, found.centers.cuts, fields),
            LinguisticParameters(
                alpha_levels=levels, column_terms=fuzzy.column_terms, fuzzy_columns=fuzzy.groups
            ),
            fields,
            _membership_arrays(found.bounds.memberships),
            judged_in=(found.points, found.partition.centers),
            profiled=self._with_widths(),
        )

    def refit(self, rows: Indices, options: FitOptions, monitor: Monitor) -> Codes:
        partition = _VARIANTS[self.request.method].partition
        return partition(self._fuzzy.data.take(rows), options, monitor).assignment.labels

    def _in_own_units(self, cuts: Cuts) -> CenterCuts:
        """With a place for every feature, which is null for a category."""
        encoding, numeric = self.encoded.encoding, self.encoded.encoding.numeric
        ends = np.full((2, *cuts.lower.shape[:2], len(encoding.features)), None)
        is_number = [feature.type != "category" for feature in encoding.features]
        ends[..., is_number] = as_polar(
            numeric, unscaled(numeric, np.array(arc_ends(numeric, *cuts)))
        )
        return {"lower": ends[0].tolist(), "upper": ends[1].tolist()}

    def _model(self, partition: Partition, cuts: Cuts, fields: LinguisticFields) -> LinguisticModel:
        """Scales are spelled out, so that a model outlives any change to them."""
        request, column_terms = self.request, self._fuzzy.column_terms
        return LinguisticModel.model_construct(
            **self.shared_model_fields(partition),
            algorithm="linguistic",
            method=request.method,
            alpha_levels=fields["alpha_levels"],
            width_weight=request.width_weight,
            terms=request.terms and spelled_out(request.terms),
            column_terms={name: spelled_out(terms) for name, terms in column_terms.items()},
            fuzzy_columns=self._fuzzy.groups,
            scaled_fuzzy_centers=Bounds(lower=cuts.lower.tolist(), upper=cuts.upper.tolist()),
            fuzzy_centers=fields["fuzzy_centers"],
            center_bounds=fields["center_bounds"],
        )

    def _with_widths(self) -> Encoded:
        """The positions and widths that vary, since either can set a cluster apart."""
        encoded, data, varies = self.encoded, self._fuzzy.data, self._fuzzy.varies
        points, widths = data.points, data.widths()
        features = dict(zip(data.leading.tolist(), encoded.encoding.numeric, strict=True))
        for line in np.flatnonzero(widths > 0).tolist():
            name, factor = features[line - 1].name, float(points.factor[line] / widths[line])
            # On a ready-made scale, a word's width only says whether it is an end step.
            if not isinstance(self._fuzzy.column_terms.get(name), str):
                features[line] = Feature(name=f"width of {name}", type="number", factor=factor)
        lines = np.array([line for line in features if varies[line] or features[line].wraps] or [0])
        shown = {"features": [*map(features.get, lines.tolist()), *encoded.encoding.categorical]}
        return replace(
            encoded,
            points=points._replace(
                columns=lines, offset=points.offset[lines], factor=points.factor[lines]
            ),
            encoding=encoded.encoding.model_copy(update=shown),
        )


def _membership_arrays(bounds: Cuts) -> dict[str, np.ndarray]:
    return {"fuzzy_memberships.lower": bounds.lower, "fuzzy_memberships.upper": bounds.upper}


def read(model: LinguisticModel, table: Table, absent: Collection[str]) -> NewRows:
    rows, notices, blanks = apply_fuzzy_encoding(model, table, absent)
    return NewRows(embed(rows, model.metric).positions(), notices, blanks, rows)


def predict(model: LinguisticModel, rows: NewRows) -> Scored:
    assert rows.fuzzy is not None
    score = _VARIANTS[model.method].score
    assignment, bounds = score(rows.fuzzy, model.metric, model.fuzzy, model.fuzzifier)
    return Scored(assignment, _membership_arrays(bounds))


def distance_to(model: LinguisticModel, rows: NewRows, cluster: int) -> np.ndarray:
    assert rows.fuzzy is not None
    cuts, shares = model.fuzzy
    center = FuzzyCenters(Cuts(*(ends[:, [cluster]] for ends in cuts)), shares[[cluster]])
    return assign(rows.fuzzy, model.metric, center, model.fuzzifier).assignment.distances


METHOD = Method(
    name="linguistic",
    summary="Fuzzy c-means on intervals, fuzzy numbers and words",
    request_type=LinguisticRequest,
    result_type=LinguisticResult,
    model_type=LinguisticModel,
    fitter=LinguisticFitter,
    predict=predict,
    read=read,
    distance_to=distance_to,
    suits=frozenset({"fuzzy"}),
    example={
        "data": [
            [[2, 8], "poor"],
            [[1, 6], "very poor"],
            [[3, 5, 9], "about average"],
            [[18, 27], "good"],
            [{"mean": 24, "sd": 1.5}, "good"],
            [22, [7, 8, 9, 10]],
        ],
        "columns": ["temperature", "rating"],
        "terms": {
            "very poor": [0, 0, 2],
            "poor": [1, 3, 4],
            "about average": [4, 5, 6],
            "good": [6, 8, 10],
        },
        "clusters": 2,
    },
    # Past this many rows, the search for center bounds runs on threads.
    warm_ups=({"data": [[row % 7, row % 2] for row in range(4200)], "clusters": 2},),
)

"""Fuzzy c-means with viewpoints on a table: pins scaled for the fit, and reported as sent."""

from dataclasses import replace

import numpy as np

from softmeans.encoding import (
    Encoded,
    decode_centers,
    decode_value,
    encode_value,
    unscaled,
)
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.methods.base import Cost, Count, Fitted, Fitter, Method, NewRows, Scored
from softmeans.methods.references import shared_centers
from softmeans.schemas.fit import ClusterRange
from softmeans.schemas.model import ModelDocument
from softmeans.schemas.result import Bounds, CenterRows
from softmeans.schemas.viewpoints import (
    Coupling,
    Pin,
    Value,
    Viewpoint,
    ViewpointReport,
    ViewpointsFields,
    ViewpointsModel,
    ViewpointsRequest,
    ViewpointsResult,
)
from softmeans.tables.table import unknown_column
from softmeans.wording import counted, quoted
from softmeans.work import Task
from softmeans_algorithms import viewpoints
from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.viewpoints import Ends, Evidence, Pins

# With so many viewpoints that an open search might choose fewer, look this far beyond them.
_MOST_FREE_CLUSTERS = 20


class ViewpointsFitter(Fitter[ViewpointsRequest]):
    def __init__(self, task: Task[ViewpointsRequest], limits: Limits) -> None:
        super().__init__(task, limits)
        self.viewpoints = list(self.request.viewpoints)
        if coupling := self.request.viewpoints_from:
            model = task.references[coupling.job]
            self.viewpoints += _coupled_viewpoints(coupling, model, self.encoded)
        self._check_room(limits.max_clusters)
        self.pins = _scale_pins(self.viewpoints, self.encoded)

    def _check_room(self, max_clusters: int) -> None:
        asked, room = self.request.clusters, min(max_clusters, self.encoded.points.rows)
        if self.request.initial_centers:
            room = len(self.request.initial_centers)
        elif asked != "auto":
            room = min(room, asked.max) if isinstance(asked, ClusterRange) else asked
        if len(self.viewpoints) > room:
            raise InvalidInputError.at(
                "too_many_viewpoints",
                f"There are {len(self.viewpoints)} viewpoints, but room for only "
                f"{counted(room, 'cluster')}. Each takes one: raise `clusters`, or remove some.",
                field="viewpoints",
            )

    def cost(self, clusters: int) -> Cost:
        seconds, memory = super().cost(max(clusters, len(self.viewpoints)))
        runs = 2 if self.pins.has_intervals else 1
        return Cost(seconds * (runs + len(self.viewpoints) / 10), memory * runs**2)

    def choose_count(self, counts: range | None, options: FitOptions, monitor: Monitor) -> Count:
        least = len(self.viewpoints)
        if counts is not None:
            counts = range(max(counts.start, least), counts.stop)
        elif least > 2:
            counts = range(least, min(least + _MOST_FREE_CLUSTERS, self.encoded.points.rows) + 1)
        # The search's centers know nothing of the viewpoints, so they are no start.
        return super().choose_count(counts, options, monitor)._replace(centers=None)

    def fit(self, options: FitOptions, monitor: Monitor) -> Fitted:
        points = self.encoded.points
        if self.request.align_with is not None:
            numbering = viewpoints.around_pins(options.numbering, len(self.viewpoints))
            options = replace(options, numbering=numbering)
        found = viewpoints.fit(points, self.pins, options, monitor)
        evidence = viewpoints.weigh_evidence(points, self.pins, found, options, monitor)
        partition = found.partition
        fields = ViewpointsFields(
            viewpoints=[self._report(cluster, each) for cluster, each in enumerate(evidence)],
            center_bounds=None,
            membership_bounds=None,
        )
        if self.pins.has_intervals:
            lower, upper = found.centers.bounds()
            fields["center_bounds"] = {
                "lower": self._as_sent(lower, end=0),
                "upper": self._as_sent(upper, end=1),
            }
        doubts = [self._doubt(k, each) for k, each in enumerate(evidence) if not each.supported]
        model = ViewpointsModel.model_construct(
            **self.shared_model_fields(partition),
            algorithm="viewpoints",
            names=[viewpoint.name for viewpoint in self.viewpoints],
            radii=self.pins.radii.tolist(),
            run_centers=Bounds(
                lower=found.centers.lower.tolist(), upper=found.centers.upper.tolist()
            ),
        )
        return Fitted(
            replace(partition, notices=(*partition.notices, *doubts)),
            model,
            fields=fields,
            row_arrays=_bound_arrays(found.membership_bounds),
            centers=self._as_sent(partition.centers),
        )

    def refit(self, rows: Indices, options: FitOptions, monitor: Monitor) -> Codes:
        found = viewpoints.fit(self.encoded.points.take(rows), self.pins, options, monitor)
        return found.partition.assignment.labels

    def _as_sent(self, centers: Floats, end: int | None = None) -> CenterRows:
        """Unscale centers, with the user's own pinned values, which scaling would round."""
        encoding = self.encoded.encoding
        rows = decode_centers(encoding, centers)
        places = {name: place for place, name in enumerate(encoding.names)}
        for row, viewpoint in zip(rows, self.viewpoints, strict=False):
            for name, pin in viewpoint.values.items():
                if encoding.features[places[name]].type == "ordered":
                    continue  # Its level is exact already, and 1 may stand for the level "1".
                low, high = _ends_of(pin)
                if end is not None or low == high:
                    row[places[name]] = high if end else low
                elif not isinstance(low, str) and not isinstance(high, str):
                    row[places[name]] = low / 2 + high / 2
        return rows

    def _report(self, cluster: int, evidence: Evidence) -> ViewpointReport:
        freed = decode_centers(self.encoded.encoding, evidence.freed_center[np.newaxis])[0]
        return ViewpointReport(
            cluster=cluster,
            name=self.viewpoints[cluster].name,
            values=self.viewpoints[cluster].values,
            rows=evidence.rows,
            membership=evidence.membership,
            cost=evidence.cost,
            freed_center=freed,
            supported=evidence.supported,
        )

    def _doubt(self, cluster: int, evidence: Evidence) -> Notice:
        name = self.viewpoints[cluster].name
        return Notice(
            "unsupported_viewpoint",
            f"The data do not support viewpoint {quoted(name) if name else cluster}: it is nearest "
            f"to {counted(evidence.rows, 'row')}, and the objective is {evidence.cost:.0%} higher "
            f"than with it set free. `viewpoints[{cluster}].freed_center` shows where it would go.",
        )


def _bound_arrays(bounds: Ends | None) -> dict[str, np.ndarray]:
    ends = bounds._asdict() if bounds else {}
    return {f"membership_bounds.{end}": memberships for end, memberships in ends.items()}


def _ends_of(pin: Pin) -> tuple[Value, Value]:
    return (pin[0], pin[1]) if isinstance(pin, list) else (pin, pin)


def _scale_pins(viewpoints: list[Viewpoint], encoded: Encoded) -> Pins:
    features = encoded.encoding.features
    ends = np.full((2, len(viewpoints), len(features)), np.nan)
    seen: dict[bytes, int] = {}
    for index, viewpoint in enumerate(viewpoints):
        for name, pin in viewpoint.values.items():
            field = f"viewpoints[{index}].values"
            place = _place(name, encoded, field)
            low, high = (encode_value(features[place], end, field) for end in _ends_of(pin))
            if low > high:
                detail = f"`{field}` gives {pin} for {quoted(name)}. Put the low end first."
                raise InvalidInputError.at("reversed_interval", detail, field=field, column=name)
            ends[:, index, place] = low, high
        twin = seen.setdefault(ends[:, index].tobytes(), index)
        if twin != index:
            detail = f"Viewpoints {twin} and {index} are identical. Remove one, or tell them apart."
            raise InvalidInputError.at("identical_viewpoints", detail, field="viewpoints")
    return Pins((ends[0] + ends[1]) / 2, np.nan_to_num(ends[1] - ends[0]) / 2)


def _coupled_viewpoints(
    coupling: Coupling, model: ModelDocument, encoded: Encoded
) -> list[Viewpoint]:
    """A viewpoint at each of the model's centers, in this table's own units."""
    encoding = encoded.encoding
    centers = unscaled(encoding.numeric, shared_centers(model, encoding, "viewpoints_from"))
    shared = np.flatnonzero(~np.isnan(centers[0])).tolist()
    spreads = _spreads(coupling, encoded, shared)

    def pin(place: int, middle: float) -> Pin:
        feature, spread = encoding.features[place], float(spreads[place])
        ends = [decode_value(feature, middle + side * spread) for side in (-1, 1)]
        return ends if spread else ends[0]

    return [
        Viewpoint.model_construct(
            name=f"cluster {cluster}",
            values={encoding.features[place].name: pin(place, center[place]) for place in shared},
        )
        for cluster, center in enumerate(centers.tolist())
    ]


def _spreads(coupling: Coupling, encoded: Encoded, shared: list[int]) -> Floats:
    points, field = encoded.points, "viewpoints_from.spread"
    spreads = np.zeros(points.dimensions)
    if isinstance(coupling.spread, dict):
        for name, spread in coupling.spread.items():
            place = _place(name, encoded, field)
            if place not in shared:
                detail = f"`{field}` names {quoted(name)}, which the other job did not use."
                raise InvalidInputError.at("unknown_column", detail, field=field, column=name)
            spreads[place] = spread
    elif coupling.spread:
        for place in shared:
            spreads[place] = coupling.spread * np.nanstd(points.values[points.columns[place]])
    return spreads


def _place(name: str, encoded: Encoded, field: str) -> int:
    names = encoded.encoding.names
    if name in names:
        return names.index(name)
    for column in encoded.columns:
        if column.name == name:
            detail = f"`{field}` names {quoted(name)}, which the fit leaves out. {column.reason}"
            raise InvalidInputError.at("unused_column", detail, field=field, column=name)
    raise unknown_column(name, names, field)


def predict(model: ViewpointsModel, rows: NewRows) -> Scored:
    count = len(model.names)
    pins = Pins(model.centers[:count], np.reshape(model.radii, (count, model.encoding.width)))
    centers = Ends(np.array(model.run_centers["lower"]), np.array(model.run_centers["upper"]))
    assignment, bounds = viewpoints.assign(rows.points, pins, centers, model.fuzzifier)
    lower, upper = centers.bounds()
    lower[:count] -= pins.radii
    upper[:count] += pins.radii
    center_bounds = (lower, upper) if bounds else None
    return Scored(assignment, _bound_arrays(bounds), center_bounds, (*model.names,))


METHOD = Method(
    name="viewpoints",
    summary="Fuzzy c-means with some centers fixed by an expert",
    request_type=ViewpointsRequest,
    result_type=ViewpointsResult,
    model_type=ViewpointsModel,
    fitter=ViewpointsFitter,
    predict=predict,
    example={
        "data": [
            [28_000, 22],
            [31_000, 26],
            [36_000, 24],
            [55_000, 58],
            [61_000, 63],
            [52_000, 67],
            [112_000, 33],
            [126_000, 37],
            [121_000, 41],
        ],
        "columns": ["income", "age"],
        "clusters": 3,
        "viewpoints": [{"name": "premium", "values": {"income": 120_000, "age": [30, 40]}}],
    },
)

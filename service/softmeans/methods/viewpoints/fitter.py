"""Fits with viewpoints, and reports them as they were sent."""

from dataclasses import replace
from typing import Any

import numpy as np

from softmeans.encoding import decode_centers
from softmeans.errors import InvalidInputError
from softmeans.methods.base import Brief, Cost, Fitted, Fitter
from softmeans.methods.counting import Count
from softmeans.methods.viewpoints.pins import coupled_viewpoints, ends_of, scale_pins
from softmeans.schemas.fit import ClusterRange
from softmeans.schemas.viewpoints import ViewpointsRequest
from softmeans.wording import counted, quoted
from softmeans_algorithms import viewpoints
from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.viewpoints import Ends, Evidence

# With so many viewpoints that an open search might choose fewer, look this far beyond them.
_MOST_FREE_CLUSTERS = 20


class ViewpointsFitter(Fitter[ViewpointsRequest]):
    def __init__(self, brief: Brief[ViewpointsRequest]) -> None:
        super().__init__(brief)
        self.viewpoints = list(self.request.viewpoints)
        if coupling := self.request.viewpoints_from:
            model = brief.references[coupling.job]
            self.viewpoints += coupled_viewpoints(coupling, model, self.encoded)
        self._check_room(brief.limits.max_clusters)
        self.pins = scale_pins(self.viewpoints, self.encoded)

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
        fields: dict[str, Any] = {
            "centers": self._as_sent(partition.centers),
            "viewpoints": [self._report(cluster, each) for cluster, each in enumerate(evidence)],
            "center_bounds": None,
            "membership_bounds": None,
        }
        if self.pins.has_intervals:
            lower, upper = found.centers.bounds()
            fields["center_bounds"] = {
                "lower": self._as_sent(lower, end=0),
                "upper": self._as_sent(upper, end=1),
            }
        doubts = [self._doubt(k, each) for k, each in enumerate(evidence) if not each.supported]
        return Fitted(
            replace(partition, notices=(*partition.notices, *doubts)),
            fields=fields,
            row_arrays=bound_arrays(found.membership_bounds),
            model_fields={
                "names": [viewpoint.name for viewpoint in self.viewpoints],
                "radii": self.pins.radii.tolist(),
                "run_centers": {
                    end: each.tolist() for end, each in found.centers._asdict().items()
                },
            },
        )

    def refit(self, rows: Indices, options: FitOptions, monitor: Monitor) -> Codes:
        found = viewpoints.fit(self.encoded.points.take(rows), self.pins, options, monitor)
        return found.partition.assignment.labels

    def _as_sent(self, centers: Floats, end: int | None = None) -> list[list[Any]]:
        """Unscale centers, with the user's own pinned values, which scaling would round."""
        encoding = self.encoded.encoding
        rows = decode_centers(encoding, centers)
        places = {name: place for place, name in enumerate(encoding.names)}
        for row, viewpoint in zip(rows, self.viewpoints, strict=False):
            for name, pin in viewpoint.values.items():
                if encoding.features[places[name]].type == "ordered":
                    continue  # Its level is exact already, and 1 may stand for the level "1".
                low, high = ends_of(pin)
                if end is not None or low == high:
                    row[places[name]] = high if end else low
                elif not isinstance(low, str) and not isinstance(high, str):
                    row[places[name]] = low / 2 + high / 2
        return rows

    def _report(self, cluster: int, evidence: Evidence) -> dict[str, Any]:
        freed = decode_centers(self.encoded.encoding, evidence.freed_center[np.newaxis])[0]
        sent = vars(self.viewpoints[cluster])
        return {"cluster": cluster, **sent, **vars(evidence), "freed_center": freed}

    def _doubt(self, cluster: int, evidence: Evidence) -> Notice:
        name = self.viewpoints[cluster].name
        return Notice(
            "unsupported_viewpoint",
            f"The data do not support viewpoint {quoted(name) if name else cluster}: it is nearest "
            f"to {counted(evidence.rows, 'row')}, and the objective is {evidence.cost:.0%} higher "
            f"than with it set free. `viewpoints[{cluster}].freed_center` shows where it would go.",
        )


def bound_arrays(bounds: Ends | None) -> dict[str, np.ndarray]:
    ends = bounds._asdict() if bounds else {}
    return {f"membership_bounds.{end}": memberships for end, memberships in ends.items()}

"""Fuzzy c-means with viewpoints on a table: pins scaled for the fit, and reported as sent."""

import math
from dataclasses import replace

import numpy as np

from softmeans.encoding import Encoded, arc_ends, decode_centers, encode, named_shares, unscaled
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.methods.base import Cost, Count, Fitted, Fitter, Method, NewRows, Scored
from softmeans.methods.pins import coupled_viewpoints, ends_of, scale_pins
from softmeans.methods.weighting import standardised_without_outliers, weighted_as_mixed
from softmeans.schemas.fcm import FcmParameters
from softmeans.schemas.fit import ClusterRange
from softmeans.schemas.result import Bounds, CenterRows
from softmeans.schemas.viewpoints import (
    RuleOverlap,
    ViewpointReport,
    ViewpointsFields,
    ViewpointsModel,
    ViewpointsRequest,
    ViewpointsResult,
)
from softmeans.wording import counted, quoted
from softmeans.work import Task
from softmeans_algorithms import viewpoints
from softmeans_algorithms.core.arrays import Codes, Floats, Indices
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import NOISE_LABEL, Notice
from softmeans_algorithms.fcm.density import dense_sample
from softmeans_algorithms.viewpoints import Ends, Evidence, ViewpointFit
from softmeans_algorithms.viewpoints.evidence import LEAST_NEAR, typical_rows
from softmeans_algorithms.viewpoints.rules import Overlap, fit_overlap

# With so many viewpoints that an open search might choose fewer, look this far beyond them.
_MOST_FREE_CLUSTERS = 20
# Viewpoints on more columns than this describe whole centers, and single no column out to estimate.
_MOST_TARGETS = 4
_ROWS_FOR_AN_OVERLAP, _MOST_RULES = 2048, 64


class ViewpointsFitter(Fitter[ViewpointsRequest]):
    def __init__(self, task: Task[ViewpointsRequest], limits: Limits) -> None:
        super().__init__(task, limits)
        self.viewpoints = list(self.request.viewpoints)
        if coupling := self.request.viewpoints_from:
            model = task.references[coupling.job]
            self.viewpoints += coupled_viewpoints(coupling, model, self.encoded)
        self._check_room(limits.max_clusters)
        self.pins = scale_pins(self.viewpoints, self.encoded)

    def encode(self, task: Task[ViewpointsRequest], limits: Limits) -> Encoded:
        encoded = encode(task.table, task.request, categories=True, limits=limits)
        if task.request.noise:
            encoded = standardised_without_outliers(encoded)
        return weighted_as_mixed(encoded)

    def search_points(self) -> Points:
        points = self.encoded.points
        return dense_sample(points, _MOST_FREE_CLUSTERS) if self.request.noise else points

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
        return Cost(seconds * (1 + runs + len(self.viewpoints) / 10), memory * runs**2)

    def choose_count(self, counts: range | None, options: FitOptions, monitor: Monitor) -> Count:
        least = len(self.viewpoints)
        if counts is not None:
            counts = range(max(counts.start, least), counts.stop)
        elif least > 2:
            counts = range(least, min(least + _MOST_FREE_CLUSTERS, self.encoded.points.rows) + 1)
        return super().choose_count(
            counts and counts[: self.max_clusters - counts[0] + 1], options, monitor
        )

    @property
    def fixed_clusters(self) -> int:
        return max(super().fixed_clusters, len(self.viewpoints))

    def fit(self, options: FitOptions, monitor: Monitor) -> Fitted:
        points, encoding = self.encoded.points, self.encoded.encoding
        if self.request.align_with is not None:
            numbering = viewpoints.around_pins(options.numbering, len(self.viewpoints))
            options = replace(options, numbering=numbering)
        found = viewpoints.fit(points, self.pins, options, monitor, self.request.noise)
        evidence = viewpoints.weigh_evidence(points, self.pins, found, options, monitor)
        partition = found.partition
        fields = ViewpointsFields(
            viewpoints=[self._report(cluster, each) for cluster, each in enumerate(evidence)],
            center_bounds=None,
            membership_bounds=None,
        )
        if self.pins.has_intervals:
            lower, upper = arc_ends(self.encoded.encoding.numeric, *found.centers.bounds())
            fields["center_bounds"] = {
                "lower": self._as_sent(lower, end=0),
                "upper": self._as_sent(upper, end=1),
            }
        if found.noise:
            fields["noise_rows"] = int(np.count_nonzero(partition.assignment.labels == NOISE_LABEL))
        if encoding.categorical:
            fields["category_shares"] = named_shares(encoding, partition.centers)
        doubts = [self._doubt(k, each) for k, each in enumerate(evidence) if not each.supported]
        if partition.converged and any(each.cost is None for each in evidence):
            message = "The time limit came before every viewpoint was weighed. Raise time_limit."
            doubts.append(Notice("time_limit", message))
        model = ViewpointsModel.model_construct(
            **self.shared_model_fields(partition),
            algorithm="viewpoints",
            names=[viewpoint.name for viewpoint in self.viewpoints],
            radii=self.pins.radii.tolist(),
            run_centers=Bounds(
                lower=found.centers.lower.tolist(), upper=found.centers.upper.tolist()
            ),
            noise=found.noise or None,
            overlaps=self._overlaps(found, monitor),
        )
        return Fitted(
            replace(partition, notices=(*partition.notices, *doubts)),
            model,
            FcmParameters(noise=found.noise or False),
            fields,
            row_arrays=_bound_arrays(found.membership_bounds),
            centers=self._as_sent(partition.centers),
        )

    def refit(self, rows: Indices, options: FitOptions, monitor: Monitor) -> Codes:
        points = self.encoded.points.take(rows)
        found = viewpoints.fit(points, self.pins, options, monitor, self.request.noise)
        return found.partition.assignment.labels

    def _overlaps(self, found: ViewpointFit, monitor: Monitor) -> dict[str, RuleOverlap]:
        """For each pinned number, the overlap at which the other columns estimate it best."""
        points, numeric = self.encoded.points, self.encoded.encoding.numeric
        centers, fuzzifier = found.partition.centers, found.partition.fuzzifier
        targets = np.flatnonzero(self.pins.pinned[:, : len(numeric)].any(axis=0)).tolist()
        is_too_large = len(targets) > _MOST_TARGETS or len(centers) > _MOST_RULES
        if self.request.fuzzifier != "auto" or is_too_large:
            return {}
        overlaps, rng = {}, np.random.default_rng(self.request.seed)
        for at in (at for at in targets if not numeric[at].wraps):
            filled = np.flatnonzero(~np.isnan(points.values[points.columns[at]]))
            rows = typical_rows(points, filled, _ROWS_FOR_AN_OVERLAP, rng)
            if monitor.out_of_time or not len(rows):
                continue
            sample = points.take(rows)._replace(has_blanks=True)
            actual = (sample.values[at] - sample.offset[at]) * sample.factor[at]
            sample.values[at] = np.nan
            scored, _ = viewpoints.assign(
                sample, self.pins.radii, found.centers, fuzzifier, found.noise
            )
            values, actual = (
                unscaled([numeric[at]], each[:, None])[:, 0] for each in (centers[:, at], actual)
            )
            sharpness, weights = fit_overlap(scored.memberships, values, actual, fuzzifier)
            overlaps[numeric[at].name] = RuleOverlap(sharpness=sharpness, weights=weights.tolist())
        return overlaps

    def _as_sent(self, centers: Floats, end: int | None = None) -> CenterRows:
        """Unscale centers, with the user's own pinned values, which scaling would round."""
        encoding = self.encoded.encoding
        rows = decode_centers(encoding, centers)
        places = {name: place for place, name in enumerate(encoding.names)}
        for row, viewpoint in zip(rows, self.viewpoints, strict=False):
            for name, pin in viewpoint.values.items():
                at, (low, high) = places[name], ends_of(pin)
                if encoding.features[at].levels:
                    continue  # Its level is exact already, and 1 may stand for the level "1".
                if low is not None and high is not None and (end is not None or low == high):
                    row[at] = high if end else low
                elif isinstance(row[at], float):
                    # An open range may hold its center at its end, and an interval at its middle.
                    sent = [each for each in (low, high) if isinstance(each, float)]
                    exact = sum(each / len(sent) for each in sent)
                    row[at] = exact if math.isclose(row[at], exact, abs_tol=1e-300) else row[at]
        return rows

    def _report(self, cluster: int, evidence: Evidence) -> ViewpointReport:
        encoding, freed = self.encoded.encoding, evidence.freed_center
        return ViewpointReport(
            cluster=cluster,
            name=self.viewpoints[cluster].name,
            values=self.viewpoints[cluster].values,
            rows=evidence.rows,
            membership=evidence.membership,
            near=evidence.near,
            cost=evidence.cost,
            freed_center=None if freed is None else decode_centers(encoding, freed[None])[0],
            supported=evidence.supported,
        )

    def _doubt(self, cluster: int, evidence: Evidence) -> Notice:
        name, encoding = self.viewpoints[cluster].name, self.encoded.encoding
        column = (encoding.numeric + encoding.categorical)[evidence.column].name
        findings = [f"it is nearest to {counted(evidence.rows, 'row')}"]
        if evidence.rows and evidence.near < LEAST_NEAR:
            findings.append(f"{evidence.near:.0%} of them are in or near it on {quoted(column)}")
        if evidence.cost is not None and round(evidence.cost, 2):
            findings.append(f"the objective is {evidence.cost:.0%} higher than with it set free")
        return Notice(
            "unsupported_viewpoint",
            f"The data do not support viewpoint {quoted(name) if name else cluster}: "
            f"{', and '.join(findings)}. See `viewpoints[{cluster}]`.",
        )


def _bound_arrays(bounds: Ends | None) -> dict[str, np.ndarray]:
    ends = bounds._asdict() if bounds else {}
    return {f"membership_bounds.{end}": memberships for end, memberships in ends.items()}


def predict(model: ViewpointsModel, rows: NewRows) -> Scored:
    radii = np.reshape(model.radii, (len(model.names), model.encoding.width))
    centers = Ends(np.array(model.run_centers["lower"]), np.array(model.run_centers["upper"]))
    noise = model.noise or 0.0
    assignment, bounds = viewpoints.assign(rows.points, radii, centers, model.fuzzifier, noise)
    lower, upper = centers.bounds()
    lower[: len(radii)] -= radii
    upper[: len(radii)] += radii
    # Beside noise, bounds on the memberships are not yet bounds on shares that sum to 1.
    plain = Overlap(1.0, np.ones(model.clusters))
    overlaps = dict.fromkeys(model.encoding.names if noise else (), plain) | {
        name: Overlap(each["sharpness"], np.array(each["weights"]))
        for name, each in model.overlaps.items()
    }
    center_bounds = (lower, upper) if bounds else None
    return Scored(assignment, _bound_arrays(bounds), center_bounds, (*model.names,), overlaps)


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

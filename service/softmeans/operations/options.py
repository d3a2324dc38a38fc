"""From a request's shared fields to the options of a fit."""

from collections.abc import Mapping

from softmeans.encoding import Encoded, encode_centers
from softmeans.errors import InvalidInputError
from softmeans.limits import Limits
from softmeans.methods.references import shared_centers
from softmeans.schemas.encoding import Encoding
from softmeans.schemas.fit import ClusterRange, FitRequest, FuzzifiedRequest
from softmeans.schemas.model import ModelDocument
from softmeans.wording import counted
from softmeans_algorithms.analysis.selection import automatic_counts
from softmeans_algorithms.core.options import (
    FitOptions,
    Numbering,
    aligned_with,
    as_fitted,
    ascending,
)


def cluster_counts(request: FitRequest, encoded: Encoded, limits: Limits) -> int | range | None:
    """The number of clusters, or the numbers to choose from; None leaves that open."""
    asked, rows = request.clusters, encoded.points.rows
    if request.initial_centers is not None:
        given = len(request.initial_centers)
        if asked not in ("auto", given):
            detail = (
                f"`initial_centers` has {given} centers: set `clusters` to {given}, or omit it."
            )
            raise InvalidInputError.at("wrong_center_count", detail, field="initial_centers")
        asked = given
    if isinstance(asked, ClusterRange):
        fewest, most = asked.min, asked.max
    else:
        fewest = most = 2 if asked == "auto" else asked
    if fewest > rows:
        raise InvalidInputError.at(
            "too_many_clusters",
            f"`clusters` needs at least {fewest} distinct rows, but the data has "
            f"{counted(rows, 'row')} of {counted(len(encoded.columns), 'column')}. Rows are "
            "observations: if yours are the columns, transpose the data.",
            field="clusters",
        )
    if most > limits.max_clusters:
        detail = f"`clusters` is {most}; this server's limit is {limits.max_clusters}."
        raise InvalidInputError.at("too_many_clusters", detail, field="clusters")
    if isinstance(asked, ClusterRange):
        return range(fewest, min(most, rows) + 1)
    if asked != "auto":
        return asked
    too_open = automatic_counts(rows)[-1] > limits.max_clusters
    return range(fewest, limits.max_clusters + 1) if too_open else None


def fit_options(
    request: FitRequest, clusters: int, encoding: Encoding, references: Mapping[str, ModelDocument]
) -> FitOptions:
    fuzzifier = request.fuzzifier if isinstance(request, FuzzifiedRequest) else "auto"
    initial = request.initial_centers
    return FitOptions(
        clusters=clusters,
        fuzzifier=None if fuzzifier == "auto" else fuzzifier,
        initial_centers=None if initial is None else encode_centers(encoding, initial),
        restarts=None if request.restarts == "auto" else request.restarts,
        seed=request.seed,
        max_iterations=request.max_iterations,
        tolerance=request.tolerance,
        numbering=_numbering(request, encoding, references),
    )


def _numbering(
    request: FitRequest, encoding: Encoding, references: Mapping[str, ModelDocument]
) -> Numbering:
    if request.align_with is None:
        return ascending if request.initial_centers is None else as_fitted
    reference = shared_centers(references[request.align_with], encoding, "align_with")
    return aligned_with(reference)

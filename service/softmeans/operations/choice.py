"""Choosing the algorithm from a table's columns, and for numbers the geometry from its rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from softmeans.encoding import choose_columns, is_worded
from softmeans.errors import Fault, InvalidInputError
from softmeans.limits import Limits
from softmeans.methods.base import Fitter
from softmeans.methods.registry import METHODS
from softmeans.schemas.columns import ColumnOptions
from softmeans.schemas.fit import ClusterRange, FitRequest
from softmeans.schemas.rows import RowSource
from softmeans.schemas.upload import ReadOptions
from softmeans.schemas.validation import validated
from softmeans.tables.table import Table
from softmeans.wording import listed
from softmeans.work import Task
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.selection.geometry import ShapeSearch

_LEAST_FUZZY_SHARE = 0.2
_GEOMETRIES = {
    "sphere": "Round clusters are used",
    "shared": "Ellipsoids of one shared shape are used",
    "gaussian": "Ellipsoids of their own shape and size are used",
    "graph": "Clusters of connected neighbours are used",
}


def split_options(options: dict[str, Any]) -> tuple[ReadOptions, dict[str, Any]]:
    """Those that say how to read the file, and the rest."""
    reading = {name: value for name, value in options.items() if name in ReadOptions.model_fields}
    fitting = {name: value for name, value in options.items() if name not in reading}
    return validated(ReadOptions, reading), fitting


def request_for(table: Table, options: dict[str, Any]) -> tuple[str, FitRequest, str | None]:
    """The algorithm, its request, and why it was chosen if `options` does not name it."""
    for name in RowSource.model_fields:
        if name in options:
            detail = f"The rows come from the file, so `{name}` has no use here. Remove it."
            raise InvalidInputError.at("invalid_request", detail, field=name)
    fields = dict(options)
    algorithm = fields.pop("algorithm", "auto")
    if algorithm == "auto":
        # The choice depends on the columns, so their options are validated ahead of the rest.
        shared = {name: fields.pop(name) for name in ColumnOptions.model_fields if name in fields}
        columns = validated(ColumnOptions, shared)
        algorithm, reason = choose_algorithm(table, columns, fields)
        request = validated(METHODS[algorithm].request_type, fields)
        checked = {name: getattr(columns, name) for name in shared}
        return algorithm, request.model_copy(update=checked), reason
    if not isinstance(algorithm, str) or algorithm not in METHODS:
        detail = f"`algorithm` should be one of {', '.join(METHODS)} or auto."
        raise InvalidInputError.at("invalid_request", detail, field="algorithm")
    return algorithm, validated(METHODS[algorithm].request_type, fields), None


def choose_algorithm(
    table: Table, columns: ColumnOptions, options: dict[str, Any]
) -> tuple[str, str]:
    """The algorithm's name and why: the one that suits the columns, if it has all the options."""
    owners = _owners(options)
    able = [name for name in METHODS if all(name in names for names in owners.values())]
    if not able:
        raise _conflict(owners)
    if len(able) > 1:
        kind, reason = _kind_of_table(table, _ungrouped(table, columns))
        for name in able:
            if kind in METHODS[name].suits:
                return name, reason
    telling = min(owners, key=lambda option: len(owners[option]))
    return able[0], f"The request sets `{telling}`, which is an option of {able[0]}."


def _owners(options: Iterable[str]) -> dict[str, list[str]]:
    """The algorithms that take each option. One that none takes is left for validation."""
    owners = {
        option: [name for name, each in METHODS.items() if option in each.request_type.model_fields]
        for option in options
    }
    return {option: names for option, names in owners.items() if 0 < len(names) < len(METHODS)}


def _ungrouped(table: Table, shared: ColumnOptions) -> ColumnOptions:
    """The options with each fuzzy group's name spelled out as its columns."""

    def spelled_out(names: list[str]) -> list[str]:
        groups = (table.fuzzy_groups.get(name) if name not in table else None for name in names)
        return [each for name, group in zip(names, groups, strict=True) for each in group or [name]]

    features = shared.features and spelled_out(shared.features)
    return shared.model_copy(update={"features": features, "exclude": spelled_out(shared.exclude)})


def _kind_of_table(table: Table, options: ColumnOptions) -> tuple[str, str]:
    picks = choose_columns(table, options, categories=True).picks
    untyped = {pick.column.name for pick in picks} - set(options.column_types)
    cells = [pick.column.name for pick in picks if pick.has_fuzzy_cells]
    groups = {stem: each for stem, each in table.fuzzy_groups.items() if untyped.issuperset(each)}
    categories = [pick.column.name for pick in picks if pick.type == "category"]
    features = len(picks) - sum(len(members) - 1 for members in groups.values())
    rated = {pick.column.name: pick.column.order or pick.column.levels for pick in picks}
    worded = [name for name, levels in rated.items() if name in untyped and is_worded(levels)]
    # One stray range or rating is no reason to give up weighing a mixed table's numbers.
    has_say = (
        set(worded) >= set(categories) or len(groups) + len(worded) >= _LEAST_FUZZY_SHARE * features
    )
    if cells or (groups and has_say):
        return "fuzzy", f"The table has intervals or fuzzy numbers: {listed([*cells, *groups])}."
    if worded and has_say:
        return "fuzzy", f"The words in {listed(worded)} are those of a rating scale."
    if not categories:
        return "number", "Every column used is a number, a date or ordered levels."
    if len(categories) == len(picks):
        return "category", "Every column used is a category."
    return "category", f"The table has categories beside its numbers: {listed(categories)}."


def with_geometry(
    task: Task, fitter: Fitter[Any], counts: int | range | None, limits: Limits
) -> tuple[Task, Fitter[Any]]:
    """Look at a sample of an fcm task's rows, and give it the geometry that they support."""
    request, monitor = task.request, Monitor()
    if request.time_limit is not None:
        monitor.limit_time(request.time_limit / 2)
    search = fitter.search(monitor)
    assert isinstance(search, ShapeSearch)
    among = range(counts, counts + 1) if isinstance(counts, int) else counts
    shape, clusters, why = search.geometry(among or fitter.open_counts(monitor))
    reason = f"{task.reason} {_GEOMETRIES[shape]}, because {why}."
    if shape != "graph":
        fitter.request = request.model_copy(update={"shape": shape})
        return replace(task, request=fitter.request, reason=reason), fitter
    reason += " The model of such clusters holds the fitted rows, so share it as you would them."
    method = METHODS["spectral"]
    options = {name: getattr(request, name) for name in request.model_fields_set}
    if not isinstance(counts, int):
        options["clusters"] = ClusterRange(min=clusters, max=clusters)
    spectral = method.request_type.model_construct(**options)
    task = replace(task, algorithm=method.name, request=spectral, reason=reason)
    return task, method.fitter(task, limits)


def _conflict(owners: dict[str, list[str]]) -> InvalidInputError:
    faults = [
        Fault(f"`{option}` is an option of {', '.join(names)}.", field=option)
        for option, names in owners.items()
    ]
    told = " ".join(fault.detail for fault in faults)
    detail = f"No algorithm takes all of these options. {told} Keep those of one."
    return InvalidInputError("conflicting_options", detail, faults)

"""Choosing the algorithm for a table, when its options name none."""

from collections.abc import Iterable
from typing import Any

from softmeans.encoding import Pick, choose_columns, is_worded
from softmeans.errors import Fault, InvalidInputError
from softmeans.methods.registry import METHODS
from softmeans.schemas.columns import ColumnOptions
from softmeans.schemas.fit import FitRequest
from softmeans.schemas.rows import RowSource
from softmeans.schemas.upload import ReadOptions
from softmeans.schemas.validation import validated
from softmeans.tables.table import Table
from softmeans.wording import listed

# In fewer rows, a measurement may well take only two values.
_FEWEST_FLAGGED_ROWS = 20
# Among many more columns, a flag holds too little of the variance to split a cluster.
_LEAST_FLAG_SHARE = 0.1
_LEAST_FUZZY_SHARE = 0.2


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
        searching = not isinstance(options.get("clusters"), int)
        kind, reason = _kind_of_table(table, _ungrouped(table, columns), searching)
        for name in able:
            if kind in METHODS[name].suits:
                return name, reason
    telling = min(owners, key=lambda option: len(owners[option]))
    return able[0], f"`{telling}` is an option of {able[0]}."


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


def _kind_of_table(table: Table, options: ColumnOptions, searching: bool) -> tuple[str, str]:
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
    # At equal weights, each flag would double the count by splitting every cluster in two.
    flags = [pick.column.name for pick in picks if _is_flag(table, pick)]
    if searching and not categories and _LEAST_FLAG_SHARE <= len(flags) / len(picks) < 1:
        return "category", f"The table has two-valued flags beside its numbers: {listed(flags)}."
    if not categories:
        return "number", "Every column used is a number, a date or ordered levels."
    if len(categories) == len(picks):
        return "category", "Every column used is a category."
    return "category", f"The table has categories beside its numbers: {listed(categories)}."


def _is_flag(table: Table, pick: Pick) -> bool:
    if pick.type in ("flag", "tag"):
        return True
    if pick.type != "number" or not pick.column.is_numeric or table.rows < _FEWEST_FLAGGED_ROWS:
        return False
    slot, found = pick.column.slot, table.statistics
    return bool(found.high[slot] - found.low[slot] == 1 and not found.fractions[slot])


def _conflict(owners: dict[str, list[str]]) -> InvalidInputError:
    faults = [
        Fault(f"`{option}` is an option of {', '.join(names)}.", field=option)
        for option, names in owners.items()
    ]
    told = " ".join(fault.detail for fault in faults)
    detail = f"No algorithm takes all of these options. {told} Keep those of one."
    return InvalidInputError("conflicting_options", detail, faults)

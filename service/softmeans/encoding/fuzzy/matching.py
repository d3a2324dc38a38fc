"""Reading new rows as a linguistic fit read its own."""

from collections.abc import Collection, Mapping

import numpy as np

from softmeans.encoding.choice import Pick
from softmeans.encoding.encoder import unseen_notices
from softmeans.encoding.fuzzy.collect import Cells, Source, collect
from softmeans.encoding.fuzzy.folding import members
from softmeans.encoding.fuzzy.scaling import standardise_fuzzy_rows
from softmeans.encoding.fuzzy.words import has_strays, reading_notices, shared_vocabulary, words_for
from softmeans.encoding.matching import match_columns
from softmeans.schemas.encoding import Feature
from softmeans.schemas.linguistic import Group, LinguisticModel
from softmeans.tables.building.groups import groups_by_name
from softmeans.tables.notation import Words, looks_fuzzy
from softmeans.tables.table import Column, Table
from softmeans_algorithms.core.arrays import Flags
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.core.results import Notice
from softmeans_algorithms.linguistic.coordinates import embed
from softmeans_algorithms.linguistic.cuts import FuzzyRows


def apply_fuzzy_encoding(
    model: LinguisticModel, table: Table, absent: Collection[str]
) -> tuple[FuzzyRows, tuple[Notice, ...], Mapping[str, Flags]]:
    """What was a group of columns may now come as cells, and the reverse."""
    features, shared = model.encoding.features, shared_vocabulary(model)
    groups = _groups(model, table, absent)
    columns = match_columns(table, _flat(model.encoding.names, groups), _flat(absent, groups))

    def source(feature: Feature) -> Source:
        name = feature.name
        if name in absent:
            return None
        if name in groups:
            return _renamed(groups[name], columns)
        words = words_for(name, model.column_terms, shared)
        if feature.type == "number" and (
            name in model.column_terms or _is_fuzzy(columns[name], words)
        ):
            return Cells(columns[name].name, words)
        return Pick(columns[name], feature.type, tuple(feature.levels))

    collected = collect(table, {feature.name: source(feature) for feature in features})
    gathered, rows = collected.gathered, collected.rows()
    if model.encoding.scale == "rows":
        rows = standardise_fuzzy_rows(rows, model.metric)
    rows = rows._replace(
        offset=np.array([feature.offset for feature in features]),
        factor=np.array([feature.factor for feature in features]),
    )
    notices = (
        *reading_notices(table, columns),
        *gathered.notices,
        *unseen_notices(table, gathered),
    )
    return rows, notices, gathered.blanks


def fuzzy_positions(model: LinguisticModel, table: Table) -> Points:
    """The crisp position of every cell, in the space of the model's `scaled_centers`."""
    return embed(apply_fuzzy_encoding(model, table, ())[0], model.metric).positions()


def _groups(model: LinguisticModel, table: Table, absent: Collection[str]) -> dict[str, Group]:
    """The features that come as several columns."""
    names = model.encoding.names
    if not table.named:
        present = [name for name in names if name not in absent]
        sizes = (len(_flat(each, model.fuzzy_columns)) for each in (names, present))
        return model.fuzzy_columns if len(table.columns) in sizes else {}
    found, groups = groups_by_name(table.names), {}
    for name in names:
        own = model.fuzzy_columns.get(name)
        if own and all(member in table for member in members(own)):
            groups[name] = own
        elif name not in table and (group := list(found.get(name, ())) or own):
            groups[name] = group
    return groups


def _flat(names: Collection[str], groups: Mapping[str, Group]) -> list[str]:
    return [
        each for name in names for each in (members(groups[name]) if name in groups else [name])
    ]


def _renamed(group: Group, columns: Mapping[str, Column]) -> Group:
    names = [columns[member].name for member in members(group)]
    return names if isinstance(group, list) else {"mean": names[0], "sd": names[1]}


def _is_fuzzy(column: Column, words: Words) -> bool:
    if column.is_numeric:
        return has_strays(column)
    # Short of any sign of fuzzy cells, a category can only be yes and no, declared a number.
    return bool(words) or not column.levels or any(map(looks_fuzzy, column.levels))

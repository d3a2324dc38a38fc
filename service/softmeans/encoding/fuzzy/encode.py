"""From a table to the fuzzy rows that the linguistic method fits."""

from dataclasses import dataclass

import numpy as np

from softmeans.encoding.blanks import rows_to_keep
from softmeans.encoding.encoder import Encoded, check_levels, check_scalable, feature_of
from softmeans.encoding.fuzzy.collect import Cells, Collected, collect
from softmeans.encoding.fuzzy.folding import choose_fuzzy_columns
from softmeans.encoding.fuzzy.scales import scales_for, steps_of
from softmeans.encoding.fuzzy.scaling import fit_fuzzy_scaling, standardise_fuzzy_rows
from softmeans.encoding.fuzzy.words import reading_notices, shared_vocabulary, words_for, words_in
from softmeans.encoding.scaling import check_reach
from softmeans.encoding.weights import read_weights
from softmeans.errors import InvalidInputError
from softmeans.schemas.encoding import Encoding
from softmeans.schemas.linguistic import Group, LinguisticRequest, Terms
from softmeans.tables.statistics import Statistics, summarise
from softmeans.tables.table import Table
from softmeans.wording import quoted
from softmeans_algorithms.core.arrays import Flags
from softmeans_algorithms.linguistic.coordinates import Embedded, Metric, embed
from softmeans_algorithms.linguistic.cuts import FuzzyRows

_USUAL_LEVELS = 5
# Widths that vary by less than this share of the column's spread differ by rounding alone.
_LEAST_VARIATION = 1e-6


@dataclass(frozen=True)
class FuzzyEncoded:
    encoded: Encoded  # Of the positions alone.
    data: Embedded
    varies: Flags  # For each coordinate of `data`.
    groups: dict[str, Group]
    column_terms: dict[str, str | Terms]  # With the ready-made scales that were chosen.


def encode_fuzzy(table: Table, request: LinguisticRequest) -> FuzzyEncoded:
    words = shared_vocabulary(request)
    folded = choose_fuzzy_columns(table, request, words)
    choice, groups = folded.choice, folded.groups
    picks = {pick.column.name: pick for pick in choice.picks}
    parsed = [name for name, pick in picks.items() if pick.has_fuzzy_cells and name not in groups]
    undefined = [name for name in parsed if name not in request.column_terms and not request.terms]
    guessed = scales_for({name: words_in(table, table.column(name)) for name in undefined})
    column_terms: dict[str, str | Terms] = {
        **guessed,
        **{name: request.column_terms[name] for name in parsed if name in request.column_terms},
    }
    cells = {name: Cells(name, words_for(name, column_terms, words)) for name in parsed}
    collected = collect(table, {**picks, **groups, **cells})
    check_levels(table, request, collected.gathered)
    _check_guessed_scales(collected, list(picks), guessed)

    gathered = collected.gathered
    kept, blank_notices = rows_to_keep(gathered.blanks, request.missing)
    if kept is not None:
        collected = collected._replace(gathered=gathered.only_complete(kept))
    weights = np.require(read_weights(table, request.weight_column, kept), requirements="W")
    rows = collected.rows(weights)
    metric = Metric(_levels(request, rows), request.width_weight)
    data = embed(standardise_fuzzy_rows(rows, metric) if request.scale == "rows" else rows, metric)

    statistics = summarise(data.points.values, weights=weights)
    check_scalable(list(picks), Statistics(*(each[data.leading] for each in statistics)), request)
    offset, factor, scaling_notices = fit_fuzzy_scaling(request.scale, data, statistics)
    data = data.scaled(offset, factor)
    names = list(picks)
    check_reach(
        [names[at] for at in data.owners], data.points.offset, data.points.factor, statistics
    )
    features = list(map(feature_of, choice.picks, offset.tolist(), factor.tolist()))
    notices = [*reading_notices(table, parsed), *choice.notices, *gathered.notices]
    encoded = Encoded(
        data.positions(),
        Encoding(scale=request.scale, missing=request.missing, features=features),
        kept,
        choice.columns,
        choice.id_column,
        (*notices, *blank_notices, *scaling_notices),
    )
    spreads = np.hypot.reduceat(statistics.deviation, data.leading)[data.owners]
    varies = statistics.deviation > _LEAST_VARIATION * spreads
    return FuzzyEncoded(encoded, data, varies, groups, column_terms)


def _levels(request: LinguisticRequest, rows: FuzzyRows) -> tuple[float, ...]:
    asked = request.alpha_levels
    if isinstance(asked, list):
        return tuple(asked)
    count = (_USUAL_LEVELS if rows.has_slopes else 2) if asked == "auto" else asked
    return tuple(step / (count - 1) for step in range(count))


def _check_guessed_scales(collected: Collected, names: list[str], guessed: dict[str, str]) -> None:
    """Beside numbers such as 250, "high" cannot mean 4 out of 5."""
    rows = collected.rows()
    parts = dict(zip(names, rows.parts.tolist(), strict=True))
    for name, scale in guessed.items():
        lowest, highest = rows.values[parts[name][0]], rows.values[parts[name][3]]
        steps = steps_of(scale)
        if (outside := (lowest < 1) | (highest > steps)).any():
            row = int(outside.argmax())
            raise InvalidInputError.at(
                "unknown_term",
                f"Row {row}, column {quoted(name)} lies outside 1 to {steps}, so its words "
                f"cannot be those of the ready-made scale {quoted(scale)}. Define them in `terms`.",
                field="terms",
                row=row,
                column=name,
            )

"""Each cluster's share of the columns that add up, such as revenue."""

import math
import re

import numpy as np

from softmeans.schemas.result import Total
from softmeans.tables.table import Table
from softmeans.work import DROPPED_LABEL
from softmeans_algorithms.core.arrays import Codes, Floats

_MOST_COLUMNS_READ = 200
_MOST_TOTALS = 6

# Only its name tells that revenue adds up and age does not.
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|%")
_AMOUNTS = re.compile(
    r"(revenue|sale|spend|spending|spent|turnover|profit|amount|amt|cost|expense|charge|fee"
    r"|payment|paid|donation|monetary|balance|deposit|claim|purchase|order|transaction|visit"
    r"|session|click|view|download|booking|quantity|qty|unit|sold|population|ltv|clv|mrr|gmv)s?"
)
_RATIOS = re.compile(
    r"avg|average|mean|median|min|max|std|per|rate|ratio|share|pct|percent|percentage|%|index"
    r"|score|rank|rating|price|growth|change|density|log|day|days|since|last|first|year|month"
    r"|hour|time|duration|length|date|age|size|type|code|number|no|is|has"
)


def _adds_up(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name[:200])]
    return any(map(_AMOUNTS.fullmatch, words)) and not any(map(_RATIOS.fullmatch, words))


def totals(table: Table, labels: Codes, weights: Floats, clusters: int) -> list[list[Total]]:
    """`labels`, and `weights` unless it is empty, have an entry for each of the table's rows."""
    names = [
        column.name
        for column in table.columns[:_MOST_COLUMNS_READ]
        if column.type == "number" and column.storage == "numbers" and _adds_up(column.name)
    ]
    found: list[list[Total]] = [[] for _ in range(clusters)]
    for name in names[:_MOST_TOTALS]:
        values = table.answers(name)
        if len(weights):
            if np.array_equal(values[labels >= 0], weights[labels >= 0]):
                continue  # The weights themselves, which would be squared.
            values = values * weights
        if table.column(name).report().missing or len(weights):
            values = np.where(np.isnan(values), 0, values)
        # The first bin holds the dropped rows, and the second the noise.
        sums = np.bincount(labels - DROPPED_LABEL, values, clusters + 2)[1:].tolist()
        if min(sums) >= 0 and 0 < (whole := sum(sums)) < math.inf:
            for own, total in zip(found, sums[1:], strict=True):
                own.append(Total(column=name, total=total, share=total / whole))
    return found

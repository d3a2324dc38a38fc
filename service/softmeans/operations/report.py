"""A finished fit's report."""

from softmeans.json_text import as_json
from softmeans.methods.registry import METHODS
from softmeans.operations.models import load_model
from softmeans.tables.table import Table
from softmeans.work import Outcome


def render_report(outcome: Outcome, table: Table) -> str:
    # Matplotlib takes a good part of a second to import, which no restart should pay.
    from softmeans.report.page import render

    model = load_model(as_json(outcome.model))
    return render(outcome, model, table, METHODS[model.algorithm].positions(model, table))

"""A finished fit's report."""

from service.json_text import as_json
from service.methods.registry import METHODS
from service.operations.models import load_model
from service.tables.table import Table
from service.work import Outcome


def render_report(outcome: Outcome, table: Table) -> str:
    # Matplotlib takes a good part of a second to import, which no restart should pay.
    from service.report.page import render

    model = load_model(as_json(outcome.model))
    return render(outcome, model, table, METHODS[model.algorithm].positions(model, table))

"""A finished fit as one self-contained HTML page."""

from service.tables.table import Table
from service.work import Outcome


def render_report(outcome: Outcome, table: Table) -> str:
    # Matplotlib takes a good part of a second to import, which no restart should pay.
    from service.report.page import render

    return render(outcome, table)

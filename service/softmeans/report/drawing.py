"""The look that all plots share, and how one gets into the page."""

import base64
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from softmeans.report.colors import MUTED, RULE

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # The browser draws the text, in any script.
    "svg.hashsalt": "softmeans",
    "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "grid.color": RULE,
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
}
_PAGE_FONTS = b"system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
_DOTS_AN_INCH = 190

# Matplotlib's settings are global, and it is not thread-safe.
_turn = threading.Lock()


@contextmanager
def drawing() -> Iterator[None]:
    """Plots must be made and turned into images within this."""
    with _turn, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_plot(width: float, height: float, *, left: float = 0.7, bottom: float = 0.5) -> Axes:
    """Sizes are in inches. Fixed margins spare the second drawing that a layout engine needs."""
    edge = 0.18
    box = (left / width, bottom / height, 1 - (left + edge) / width, 1 - (bottom + edge) / height)
    return Figure((width, height)).add_axes(box)


def image_of(plot: Axes) -> str:
    """A `data:` URL. Inside an image, no text can act as markup."""
    buffer = io.BytesIO()
    figure = plot.get_figure(root=True)
    assert figure is not None
    unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(buffer, format="svg", dpi=_DOTS_AN_INCH, transparent=True, metadata=unsigned)
    svg = buffer.getvalue().replace(b"'DejaVu Sans', sans-serif", _PAGE_FONTS)
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()

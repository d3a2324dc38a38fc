"""A finished fit as one self-contained HTML page."""

import base64
import hashlib
from importlib.resources import files

STYLE = (files(__name__) / "templates" / "report.css").read_text("utf-8")

STYLE_SOURCE = f"'sha256-{base64.b64encode(hashlib.sha256(STYLE.encode()).digest()).decode()}'"
"""How a content security policy allows that style sheet, and no other."""

# A report shows users' text. Should any of it ever get through as markup, it can do nothing.
POLICY = f"default-src 'none'; style-src {STYLE_SOURCE}; img-src data:"
